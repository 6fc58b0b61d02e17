//! Gives each node the cordon that the pools want. A node that can't be written to backs off alone.

use std::collections::{BTreeMap, HashSet};

use berth_admission::enroll::is_member;
use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use berth_admission::policy::Kind;
use berth_diagnosis::health::drained;
use berth_drain::cordon_owner::{DesiredCordon, HoldingPool};
use jiff::Timestamp;

use super::declared_state::DeclaredPool;
use super::report::PoolsReport;
use crate::cluster::events::Notice;
use crate::cluster::{Cluster, ClusterError, nodes, read};
use crate::runner::backoff::Backoff;

#[derive(Default)]
pub(super) struct Cordons {
    backoff: Backoff,
    /// By node, why its last write failed.
    pub errors: BTreeMap<String, String>,
}

/// `surging` are the nodes with a surge that is yet to be closed. They keep their cordons until it is.
fn desired<'p>(
    node: &Node,
    declared: &'p [DeclaredPool<'_>],
    surging: &HashSet<String>,
) -> DesiredCordon<'p> {
    let mut desired = DesiredCordon::default();
    for one in declared {
        let wants_it = one.pool.holds_nodes() && is_member(one.pool, node);
        // A pool's last node is the only sign that it was relabelled and not deleted, until the condition says so.
        let is_evidence = one.is_draining()
            && one.members.is_empty()
            && drained::had_nodes(&one.item.status, one.item.generation);
        if wants_it && one.is_carried_out {
            desired.holding.push(HoldingPool {
                name: &one.pool.name,
                uid: &one.item.uid,
                is_draining: one.is_draining(),
            });
        } else if !wants_it && !is_evidence && !surging.contains(&node.name) {
            desired.releasing.push(&one.pool.name);
        }
    }
    desired
}

/// A watch can fall silent, so the pools are read afresh before a node is written for them.
async fn confirm(cluster: &Cluster, declared: &[DeclaredPool<'_>]) -> Result<(), ClusterError> {
    let live = read::stored(cluster, Kind::Pool).await?;
    let live = live.iter().filter(|item| item.pool().is_some());
    let live: HashSet<_> = live.map(|item| (&item.uid, item.generation)).collect();
    if live
        != declared
            .iter()
            .map(|one| (&one.item.uid, one.item.generation))
            .collect()
    {
        return Err(ClusterError::CacheBehind("berthpools"));
    }
    Ok(())
}

impl Cordons {
    pub async fn keep(
        &mut self,
        cluster: &Cluster,
        nodes: &[Node],
        declared: &[DeclaredPool<'_>],
        surging: &HashSet<String>,
        report: &mut PoolsReport,
    ) -> Result<(), ClusterError> {
        let now = Timestamp::now();
        let mut due: Vec<_> = nodes
            .iter()
            .map(|node| (node, desired(node, declared, surging)))
            .collect();
        due.retain(|(node, desired)| desired.changes(node, now));
        self.errors
            .retain(|name, _| due.iter().any(|(node, _)| node.name == *name));
        due.retain(|(node, _)| self.backoff.allows(&node.name));
        if !due.is_empty() {
            confirm(cluster, declared).await?;
        }
        let due: BTreeMap<_, _> = due
            .into_iter()
            .map(|(node, desired)| (node.name.clone(), desired))
            .collect();
        let edits = |name: &str, view: &NodeView<'_>| due[name].patch(view, now);
        for (name, result) in nodes::edit_each(cluster, due.keys().cloned().collect(), edits).await
        {
            if let Err(error) = &result {
                self.backoff.failed(&name);
                let earlier = self.errors.insert(name.clone(), error.to_string());
                report.add_node_error(&name, error, earlier.is_none());
                continue;
            }
            self.errors.remove(&name);
            self.backoff.forget(&name);
            let notice = match due[&name].holding.first() {
                Some(pool) => Notice::normal(
                    "Held",
                    &format!("Kept cordoned by the state of pool {}", pool.name),
                ),
                None => Notice::normal("Released", "No pool's state holds it any more"),
            };
            if matches!(result, Ok(true)) {
                report.nodes.push((name, notice));
            }
        }
        if let Some(pause) = self.backoff.next_in() {
            report.look_again_in(pause);
        }
        Ok(())
    }
}

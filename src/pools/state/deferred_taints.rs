//! Adds a deferred NoExecute taint once it would evict no pod, and no new pod can be scheduled there.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use berth_admission::enroll::{self, EnrollmentTime};
use berth_admission::model::daemon_set::DaemonSet;
use berth_admission::model::effect::NO_SCHEDULE;
use berth_admission::model::node::NodeView;
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Node, Patch, Taint, Wait};
use berth_admission::policy::{PolicySet, Pool};
use tokio::time::Instant;

use super::report::PoolsReport;
use crate::cluster::events::Notice;
use crate::cluster::nodes::FreshNode;
use crate::cluster::{Cluster, ClusterError, pods, read};
use crate::runner::backoff::Backoff;
use crate::snapshot::cached::CachedSnapshot;

/// For the scheduler to hear that a node is closed, and to finish a binding that it had begun.
const BINDING_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct DeferredTaints {
    /// By node, since when it has been closed to new pods and lacked a NoExecute taint.
    closed: HashMap<String, Instant>,
    backoff: Backoff,
}

impl DeferredTaints {
    pub async fn add_due(
        &mut self,
        model: &CachedSnapshot,
        nodes: &[Node],
        set: &PolicySet,
        report: &mut PoolsReport,
    ) -> Result<(), ClusterError> {
        let mut waiting = Vec::new();
        for pool in set.pools().filter(|pool| pool.spec.enroll.is_some()) {
            let members = nodes.iter().filter(|node| enroll::enrolls(pool, node));
            let lacking = members.map(|node| (node, pool, due(node, pool, set)));
            waiting.extend(lacking.filter(|(.., taints)| !taints.is_empty()));
        }
        let names: HashSet<&str> = waiting
            .iter()
            .map(|(node, ..)| node.name.as_str())
            .collect();
        self.closed.retain(|name, _| names.contains(name.as_str()));
        if waiting.is_empty() {
            return Ok(());
        }
        report.depends_on_pods = true;
        let cached = model.cache.pods().current()?;
        let mut by_node: HashMap<&str, Vec<&str>> = HashMap::new();
        for pod in cached
            .values()
            .flat_map(|pod| pod.as_ref())
            .filter(|pod| names.contains(&*pod.node))
        {
            by_node.entry(&pod.node).or_default().push(&pod.json);
        }
        let daemon_sets = model.cache.daemon_sets().readable()?;
        for (node, pool, taints) in waiting {
            let name = &node.name;
            let closed_for = self
                .closed
                .entry(name.clone())
                .or_insert_with(Instant::now)
                .elapsed();
            let mut pods = by_node.get(name.as_str()).into_iter().flatten();
            let is_occupied =
                pods.any(|json| pods::view(json, |pod| would_evict(&taints, pod)).unwrap_or(true));
            if is_occupied
                || shuts_out(pool, node, &taints, &daemon_sets)
                || !self.backoff.allows(name)
            {
                continue;
            }
            if closed_for < BINDING_TIME {
                report.look_again_in(BINDING_TIME - closed_for);
                continue;
            }
            match add(model.cluster(), node, pool, set).await {
                Ok(true) => {
                    let note = format!("Added the deferred taints of pool {}", pool.name);
                    report
                        .nodes
                        .push((name.clone(), Notice::normal("Tainted", &note)));
                }
                Ok(false) => {
                    self.backoff.failed(name);
                }
                Err(error) => report.add_node_error(name, &error, self.backoff.failed(name) == 1),
            }
        }
        if let Some(pause) = self.backoff.next_in() {
            report.look_again_in(pause);
        }
        Ok(())
    }
}

fn would_evict(taints: &[Taint], pod: PodRef<'_>) -> bool {
    let evicts = |taint: &Taint| taint.evicts_after(&pod.spec.tolerations) != Wait::Forever;
    pod.is_alive() && taints.iter().any(evicts)
}

fn shuts_out(pool: &Pool, node: &Node, taints: &[Taint], daemon_sets: &[DaemonSet]) -> bool {
    let is_new = |_: &Node, taint: &Taint| taints.contains(taint);
    !enroll::shut_out(pool, &[node], daemon_sets, is_new).is_empty()
}

/// The taints that the node lacks. Empty unless they all evict, and the node is closed to all that they would.
fn due(node: &Node, pool: &Pool, set: &PolicySet) -> Vec<Taint> {
    let moment = EnrollmentTime::Request {
        pool: &pool.name,
        evicted: true,
    };
    let added = enroll::plan(node, set, moment).add;
    let is_closed = |taint: &Taint| {
        node.cordoned
            || node.taints.contains(&Taint {
                effect: NO_SCHEDULE.into(),
                ..taint.clone()
            })
    };
    if added.iter().all(|taint| taint.evicts() && is_closed(taint)) {
        added
    } else {
        Vec::new()
    }
}

/// Checks all again by fresh reads, and says whether it added any. `seen` is the node in the cache.
async fn add(
    cluster: &Cluster,
    seen: &Node,
    pool: &Pool,
    set: &PolicySet,
) -> Result<bool, ClusterError> {
    let taints = due(seen, pool, set);
    let node = FreshNode::read(cluster, &seen.name).await?;
    let would_go = |pod: PodRef<'_>| would_evict(&taints, pod).then_some(());
    if !pods::on_nodes(cluster, std::slice::from_ref(seen), &would_go)
        .await?
        .is_empty()
        || shuts_out(pool, seen, &taints, &read::daemon_sets(cluster).await?)
        || read::pools(cluster).await?.pool(&pool.name) != Some(pool)
    {
        return Ok(false);
    }
    let edits = |view: &NodeView<'_>| {
        let now = Node::from(view);
        if due(&now, pool, set) != taints {
            return Patch::default();
        }
        enroll::plan(
            &now,
            set,
            EnrollmentTime::Request {
                pool: &pool.name,
                evicted: true,
            },
        )
        .patch(view)
    };
    node.write(cluster, &edits).await
}

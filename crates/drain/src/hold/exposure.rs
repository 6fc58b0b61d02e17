//! What a plain drain of one node would do to a workload, and whether a hold would cure that.

use std::collections::BTreeMap;

use berth_admission::model::Node;
use berth_scheduler::{ClusterSnapshot, NodeId, PodId, WorkloadHealth};

use super::rule::check_surge;
use crate::disruption_budget::{DisruptionBudget, guarding};
use crate::pod::DrainPod;
use crate::wait_reasons::{Blocker, NoSurge};

#[derive(Debug, PartialEq)]
pub enum Harm {
    Downtime,
    Hang(Blocker),
}

#[derive(Debug, PartialEq)]
pub struct Exposure {
    pub harm: Harm,
    /// None if its workload is up without the pod, so that the eviction would not be held.
    pub surge: Option<Result<(), NoSurge>>,
}

/// `pods` are those of one workload. None if no drain would harm it.
pub fn exposure(
    pods: &[PodId],
    health: WorkloadHealth,
    snapshot: &mut ClusterSnapshot,
    budgets: &[DisruptionBudget],
) -> Option<Exposure> {
    let mut by_node: BTreeMap<NodeId, Vec<PodId>> = BTreeMap::new();
    for id in pods.iter().filter(|id| snapshot.serves(**id)) {
        by_node
            .entry(snapshot.pod(*id).node_id()?)
            .or_default()
            .push(*id);
    }
    let (node_id, together) = by_node.into_iter().max_by_key(|(_, pods)| pods.len())?;
    let goes_down = health.ready.saturating_sub(together.len()) < health.min_ready;
    let pod = DrainPod::of_model(together[0], snapshot);
    let harm = match guarding(budgets, &pod)[..] {
        _ if pod.next.is_none() => return None,
        [budget] if budget.never_allows(&pod) => Harm::Hang(Blocker::StrictBudget(budget.name())),
        [budget] if budget.desired_healthy() >= health.min_ready => return None,
        [] | [_] => goes_down.then_some(Harm::Downtime)?,
        ref several => Harm::Hang(Blocker::SeveralBudgets(
            several.iter().map(|budget| budget.name()).collect(),
        )),
    };
    let surge = goes_down.then(|| {
        snapshot.simulate(|snapshot| {
            snapshot.edit_node(node_id, Node::cordon);
            check_surge(
                together[0],
                &snapshot.node_info(node_id).node.clone(),
                snapshot,
                budgets,
            )
        })
    });
    Some(Exposure { harm, surge })
}

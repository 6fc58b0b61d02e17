//! Preemption: which pods of lower priority must leave one node.

use std::cmp::Reverse;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::filters::Filters;
use crate::node_info::{NodeId, PodId};
use crate::scheduling_requirements::SchedulingRequirements;

/// The scheduler too stops looking after so many nodes.
const CANDIDATES: usize = 100;

/// The pods that must leave the node for `pod` to fit there. None if that can't be done.
pub fn victims(
    snapshot: &ClusterSnapshot,
    filters: &Filters<'_>,
    pod: &SchedulingRequirements,
    node_id: NodeId,
) -> Option<Vec<PodId>> {
    if !pod.may_preempt || pod.node_name.is_some() {
        return None;
    }
    let rank = |id: &PodId| snapshot.pod(*id).requirements.rank();
    let mut lower = snapshot.node_info(node_id).pods().to_vec();
    lower.retain(|id| rank(id) < pod.rank());
    if lower.is_empty() || filters.first_failure(node_id, &lower).is_some() {
        return None;
    }
    // All are taken off, and then the most important are put back for as long as it still fits.
    let started = |id: &PodId| snapshot.pod(*id).started.unwrap_or(jiff::Timestamp::MAX);
    lower.sort_by_key(|id| (Reverse(rank(id)), started(id), *id));
    let mut victims = lower.clone();
    for spared in lower {
        let mut fewer = victims.clone();
        fewer.retain(|id| *id != spared);
        if filters.first_failure(node_id, &fewer).is_none() {
            victims = fewer;
        }
    }
    Some(victims)
}

/// The node whose victims have the lowest priority. Budgets, which Berth doesn't read, decide among
/// equals, so it takes the one whose victims have the fewest siblings left.
pub(super) fn best(
    snapshot: &ClusterSnapshot,
    filters: &Filters<'_>,
    pod: &SchedulingRequirements,
) -> Option<(NodeId, Vec<PodId>)> {
    if pod.rank() <= snapshot.lowest_rank {
        return None;
    }
    let loss = |victims: &[PodId]| {
        let ranks = victims
            .iter()
            .map(|id| snapshot.pod(*id).requirements.rank());
        let pods_left = victims.iter().map(|id| {
            let mut pods = snapshot.pods_of(&snapshot.pod(*id).workload);
            pods.retain(|sibling| snapshot.serves(*sibling) && !victims.contains(sibling));
            pods.len()
        });
        (ranks.max(), pods_left.min(), victims.len())
    };
    snapshot
        .emptiest_first()
        .filter_map(|node_id| Some((node_id, victims(snapshot, filters, pod, node_id)?)))
        .take(CANDIDATES)
        .min_by_key(|(_, victims)| loss(victims))
}

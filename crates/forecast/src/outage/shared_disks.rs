//! Replacements that need one volume, which attaches to one node. The scheduler may part them.

use std::collections::BTreeMap;

use berth_scheduler::{ClusterSnapshot, PodId, PodInfo, SchedulingResult, UnknownReason};

use super::recovery_blocker::RecoveryBlocker;
use super::simulation::PodOutcome;

pub(super) type DiskConflicts = BTreeMap<PodId, UnknownReason>;

/// The pods among `lost` that may never get their volume. `snapshot` has the dead nodes.
pub(super) fn find(snapshot: &ClusterSnapshot, lost: impl Iterator<Item = PodId>) -> DiskConflicts {
    let mut conflicts = DiskConflicts::new();
    let mut note = |id, claim: &str, other: &PodInfo| {
        conflicts.insert(
            id,
            UnknownReason::SharedDisk {
                claim: claim.into(),
                other: other.workload.to_string(),
            },
        );
    };
    let mut sharers: BTreeMap<[&str; 2], Vec<_>> = BTreeMap::new();
    for id in lost {
        let pod = snapshot.pod(id);
        let Some(next) = &pod.next else { continue };
        if !snapshot.is_on_a_dead_node(id) && pod.node_id().is_some() {
            if let Some((claim, holder)) = snapshot.disk_in_use_elsewhere(id) {
                note(id, claim, holder);
            }
            continue;
        }
        for claim in snapshot
            .objects
            .storage
            .single_node_claims(&next.requirements)
        {
            sharers
                .entry([&pod.requirements.namespace, claim])
                .or_default()
                .push((id, pod, &next.requirements));
        }
    }
    for ([_, claim], pods) in sharers {
        // In a failure that is going on, a replacement may have its node already.
        let new_node = |old: &PodInfo| {
            let own = snapshot
                .pods_of(&old.workload)
                .into_iter()
                .filter(|id| !snapshot.is_on_a_dead_node(*id));
            let mut own = own
                .map(|id| snapshot.pod(id))
                .filter(|pod| pod.requirements.claims.iter().any(|own| own == claim));
            own.find_map(PodInfo::node_id)
        };
        let (first_id, first, first_next) = pods[0];
        for (id, pod, next) in &pods[1..] {
            let are_together = match (new_node(first), new_node(pod)) {
                (Some(one), Some(other)) => one == other,
                _ => snapshot.stay_together(first_next, next),
            };
            if !are_together {
                note(*id, claim, first);
                // Among the pods of one workload, it is all one which gets it.
                if pod.workload != first.workload {
                    note(first_id, claim, pod);
                }
            }
        }
    }
    conflicts
}

pub(super) fn apply(conflicts: &DiskConflicts, pod_outcomes: &mut [PodOutcome]) {
    for pod_outcome in pod_outcomes
        .iter_mut()
        .filter(|pod_outcome| pod_outcome.result.is_ok())
    {
        if let Some(reason) = conflicts.get(&pod_outcome.removal.id) {
            pod_outcome.result = Err(RecoveryBlocker::NotScheduled(SchedulingResult::Unknown(
                reason.clone(),
            )));
        }
    }
}

//! Pods that no cordon keeps off a node, so that they may come back after their eviction.

use std::time::Duration;

use berth_scheduler::{ClusterSnapshot, Filters, PodId, WorkloadName};

use crate::context::DrainContext;
use crate::pod::DrainPod;
use crate::step_clock::StepClock;

/// For each pod of the workload.
const MOST_EVICTIONS: usize = 3;
/// How long an owner that Berth can't read gets to make a replacement.
const REPLACEMENT_TIME: Duration = Duration::from_secs(30);

pub(super) fn keeps_returning(
    pod: &DrainPod,
    snapshot: &ClusterSnapshot,
    context: &DrainContext<'_>,
) -> bool {
    if !pod.may_return() {
        return false;
    }
    let key = pod.workload.to_string();
    let counts = context
        .records
        .values()
        .filter_map(|record| record.evictions.get(&key));
    let evictions = counts.fold(0usize, |sum, count| sum.saturating_add(*count));
    evictions >= MOST_EVICTIONS * snapshot.pods_of(&pod.workload).len().max(1)
}

/// Whether the workload has a pod to make, or one without a node that a drained node would take.
pub(super) fn may_return(
    workload: &WorkloadName,
    snapshot: &ClusterSnapshot,
    context: &DrainContext<'_>,
    clock: &StepClock,
) -> bool {
    let pods = snapshot.pods_of(workload);
    let is_short = match snapshot.objects.workloads.get(workload) {
        Some(owner) => pods.len() < owner.replicas && owner.failure.is_none(),
        None => {
            context.recorded_replicas(workload) > Some(pods.len())
                && !clock.has_passed(context.recent.last_removal(workload), REPLACEMENT_TIME)
        }
    };
    let could_be_bound = |id: &PodId| {
        let pod = snapshot.pod(*id);
        pod.node_id().is_none() && {
            let filters = Filters::prepare(snapshot, &pod.requirements);
            let mut drained = context
                .records
                .keys()
                .filter_map(|name| snapshot.node_named(name));
            drained.any(|node_id| filters.first_failure(node_id, &[]).is_none())
        }
    };
    is_short || pods.iter().any(could_be_bound)
}

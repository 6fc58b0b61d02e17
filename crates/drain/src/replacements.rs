//! What becomes of the replacements of the pods that are evicted.

use std::collections::HashMap;

use berth_scheduler::{
    AdmissionRefusal, ClusterSnapshot, PodId, Recovery, SchedulingResult, UnknownReason, Workload,
    WorkloadName,
};

use crate::context::{DrainContext, DrainView};
use crate::pod::DrainPod;
use crate::surge;

/// Gives each pod that would be replaced its `recovery`, with all of them evicted together.
/// `snapshot` has the nodes as the replacements will find them, and is left as it was.
pub(super) fn predict(pods: &mut [DrainPod], snapshot: &mut ClusterSnapshot) {
    let unknown_reason = UnknownReason::Unread(
        "the pod can't be read, or came while the cluster was being read".into(),
    );
    let mut leaving: HashMap<PodId, &mut DrainPod> = HashMap::new();
    for pod in pods {
        // A surged pod has its replacement already.
        if !pod.is_at_stake() || pod.is_daemon || pod.mirror || pod.is_surged() {
            continue;
        }
        if let Some(id) = pod.id {
            leaving.insert(id, pod);
        } else if pod.has_controller {
            pod.recovery = Some(Recovery::Recreated(SchedulingResult::Unknown(
                unknown_reason.clone(),
            )));
        }
    }
    let ids: Vec<PodId> = leaving.keys().copied().collect();
    for (id, recovery) in snapshot.simulate(|snapshot| snapshot.replace_together(&ids)) {
        if let Some(pod) = leaving.remove(&id) {
            pod.recovery = Some(recovery);
        }
    }
}

/// Takes in what a dry run, or the pod's owner, says of admission. That may go by the user, or be out
/// of date, so it holds only a pod that no surge can put to the test.
pub(super) fn weigh_admission(
    pod: &mut DrainPod,
    view: &mut DrainView,
    context: &DrainContext<'_>,
) {
    if context.options.force
        || matches!(pod.scheduling(), None | Some(SchedulingResult::Refused(_)))
    {
        return;
    }
    let refused_pods = &view.dry_runs.refused_pods;
    let tried = pod
        .template_owner
        .as_ref()
        .and_then(|owner| refused_pods.get(owner));
    let owner = view.snapshot.objects.workloads.get(&pod.workload);
    let Some(why) = tried
        .map(String::as_str)
        .or(owner.and_then(Workload::refusal))
    else {
        return;
    };
    let refusal = AdmissionRefusal::Reported(why.into());
    if surge::check(pod, view, context).is_ok() {
        pod.doubted_admission = true;
    } else {
        pod.recovery = Some(Recovery::Recreated(SchedulingResult::Refused(refusal)));
    }
}

/// The evicted pods whose replacements have no place, as `namespace/name`. `pending` counts each
/// workload's pods that have no node now.
pub fn stranded(evicted: &[DrainPod], mut pending: HashMap<WorkloadName, usize>) -> Vec<String> {
    let mut pods: Vec<&DrainPod> = evicted
        .iter()
        .filter(|pod| pod.recovery.is_some())
        .collect();
    pods.sort_by_key(|pod| !pod.has_nowhere_to_go());
    let mut found = Vec::new();
    for pod in pods {
        if let Some(count) = pending.get_mut(&pod.workload).filter(|count| **count > 0) {
            *count -= 1;
            found.push(pod.title());
        } else if pod.has_nowhere_to_go() && !pod.is_replaced_at_once() {
            found.push(pod.title());
        }
    }
    found
}

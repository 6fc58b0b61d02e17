//! The findings that `status` lists apart, as warnings.

use berth_admission::model::pod::PodRef;
use berth_admission::shell;
use berth_drain::surge::record::SurgeCause;
use berth_drain::{DrainPod, surge};
use berth_scheduler::needs::WorkloadNeeds;
use berth_scheduler::{ClusterSnapshot, WorkloadName};

use super::Finding;

pub const NODES: &str = "nodes";
pub const DOWN: &str = "down";
pub const BUNCHED: &str = "bunched";
pub const DRAIN: &str = "drain";
pub const NEXT_POD: &str = "nextPod";
pub const NO_POLICY: &str = "noPolicy";
pub const SURGED: &str = "surged";
pub const INVALID_ANNOTATION: &str = "invalidAnnotation";

pub fn no_policy_warning() -> Finding {
    Finding {
        kind: NO_POLICY,
        subject: "BerthPolicy".into(),
        message: "there is none, so Berth changes no pod".into(),
    }
}

/// None unless the pod is surged, or says that it is.
pub fn surge_warning(pod: PodRef<'_>) -> Option<Finding> {
    pod.metadata.annotation(surge::ANNOTATION)?;
    let pod = Some(DrainPod::of(pod)).filter(|pod| pod.is_at_stake() && !pod.has_undone_surge())?;
    let cause = pod
        .surge
        .as_ref()
        .and_then(|record| record.cause)
        .filter(|_| pod.has_surge_cause());
    let cleanup = shell::inline("berth cleanup");
    let message = if cause.is_some() && !pod.is_surged() {
        "Berth has lowered its deletion cost, so that its ReplicaSet drops it for a pod that has come back. If it stays, the controller undoes that".into()
    } else if cause == Some(SurgeCause::SilentNode) {
        format!(
            "it is surged, as its node {} went silent, and the controller gives it back once that has returned. With no controller, run {cleanup}",
            pod.node
        )
    } else if cause == Some(SurgeCause::Eviction) {
        format!(
            "it is surged, as a drain has tried to evict it, and the controller evicts it once its replacement is available. With no controller, run {cleanup}"
        )
    } else if pod.is_surged() {
        format!(
            "it is surged, so no rollout of {} replaces it. If no drain is running, the controller ends that, \
             and so does {}",
            pod.workload,
            shell::inline(format_args!(
                "berth pool drain -l kubernetes.io/hostname={}",
                shell::quoted(&pod.node)
            ))
        )
    } else {
        format!(
            "it has the annotation {}, but is in no surge of a Deployment, so Berth leaves it alone. \
             Delete the pod if nothing needs it, or else remove the annotation",
            surge::ANNOTATION
        )
    };
    Some(Finding {
        kind: SURGED,
        subject: format!("Pod {}", pod.title()),
        message,
    })
}

/// Of the workloads that `is_shown` accepts, and of their namespaces.
pub fn annotation_warnings(
    snapshot: &ClusterSnapshot,
    is_shown: impl Fn(&WorkloadName) -> bool,
) -> Vec<Finding> {
    let mut found: Vec<Finding> = Vec::new();
    let mut report = |subject: String, message: String| {
        if !found
            .iter()
            .any(|known| known.subject == subject && known.message == message)
        {
            found.push(Finding {
                kind: INVALID_ANNOTATION,
                subject,
                message,
            });
        }
    };
    for (_, pod) in snapshot.pods().filter(|(_, pod)| is_shown(&pod.workload)) {
        let needs = snapshot.needs_of(pod);
        if let Some(error) = needs.invalid_min_ready() {
            report(
                pod.workload.to_string(),
                format!("{error}; it counts as all the replicas"),
            );
        }
        if let Some(error) = needs.invalid_max_outage() {
            report(pod.workload.to_string(), error.to_string());
        }
        let namespace = &pod.workload.namespace;
        let needs = snapshot.objects.namespace_needs.get(namespace);
        if let Some(error) = needs.and_then(WorkloadNeeds::invalid_max_outage) {
            report(format!("Namespace {namespace}"), error.to_string());
        }
    }
    found
}

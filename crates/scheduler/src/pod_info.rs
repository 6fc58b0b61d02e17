//! What the scheduler model keeps of a pod that exists and has not ended.

use std::sync::Arc;

use berth_admission::decide::Rules;
use berth_admission::model::metadata::{HASH_LABEL, ROLLOUT_HASH_LABEL};
use berth_admission::model::owners::{ARGO, Replaces};
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Labelled, Pod};
use jiff::Timestamp;

use crate::job_failure_policy::INDEX_FAILURES_ANNOTATION;
use crate::needs::WorkloadNeeds;
use crate::node_info::NodeId;
use crate::pod_requests;
use crate::pod_view::SchedulerView;
use crate::probe_report;
use crate::replacement::Replacement;
use crate::scheduling_requirements::SchedulingRequirements;
use crate::workload::Workloads;
use crate::workload_name::WorkloadName;

/// The deletion time of a pod that only a simulation has evicted.
pub(super) const SIMULATED_DELETION: Timestamp = Timestamp::UNIX_EPOCH;

#[derive(Clone, Debug, Default)]
pub struct PodInfo {
    pub name: String,
    pub uid: String,
    pub workload: Arc<WorkloadName>,
    pub requirements: Arc<SchedulingRequirements>,
    /// None for a pod that belongs to its node, or has no controller.
    pub next: Option<Arc<Replacement>>,
    /// As a daemon pod or a mirror pod does.
    pub belongs_to_node: bool,
    pub ready: bool,
    pub ready_since: Option<Timestamp>,
    /// Whether it runs to an end, as a Job's pod does.
    pub runs_once: bool,
    /// Whether a surge has taken it from its ReplicaSet, and given it to its Deployment.
    pub is_detached: bool,
    /// What its own annotations say, if anything.
    pub(super) needs: Option<Arc<WorkloadNeeds>>,
    /// In an indexed Job, how often its index has failed.
    pub(super) index_failures: u32,
    /// The scheduler's words, if it has found no node for it.
    pub unschedulable: Option<Box<str>>,
    pub unschedulable_since: Option<Timestamp>,
    pub(super) started: Option<Timestamp>,
    /// When it got its node, unless a kubelet has started it since.
    pub bound_at: Option<Timestamp>,
    /// On a pod of Berth's controller: how many nodes don't answer its probes.
    pub unanswered_probes: Option<u32>,
    /// When its grace period ends, if it is being deleted.
    pub deletion: Option<Timestamp>,
    /// Its node, or the one that the scheduler is clearing for it.
    pub(super) node_name: String,
    pub(super) node_id: Option<NodeId>,
    pub(super) is_gone: bool,
}

impl PodInfo {
    /// None if it has ended. `rules` is None if they can't be read.
    pub fn parse(
        json: &str,
        controllers: &Workloads,
        rules: Option<&Rules>,
    ) -> serde_json::Result<Option<Self>> {
        let whole: Pod<'_> = serde_json::from_str(json)?;
        let pod = whole.parts()?;
        if pod.status().is_finished() {
            return Ok(None);
        }
        let view: SchedulerView<'_> = serde_json::from_str(json)?;
        let mut pod_info = Self::of(pod, &view);
        if pod.metadata.controller().is_some() && !pod_info.belongs_to_node {
            let controller = controllers.get(&pod_info.workload);
            let mut next = Replacement::of_running(whole, &view.spec, controller, rules)?;
            if next.requirements == pod_info.requirements {
                next.requirements = pod_info.requirements.clone();
            }
            pod_info.next = Some(Arc::new(next));
        }
        Ok(Some(pod_info))
    }

    fn of(pod: PodRef<'_>, view: &SchedulerView<'_>) -> Self {
        let metadata = pod.metadata;
        let status = pod.status();
        let mut requirements = SchedulingRequirements::of(pod, &view.spec);
        requirements.requests = pod_requests::held(view, status.resize_is_infeasible());
        for volume in view.spec.volumes.iter() {
            if volume.ephemeral.is_some() {
                let claim = format!("{}-{}", metadata.name, volume.name);
                requirements.claims.push(claim);
            }
        }
        let node_name = match &*pod.spec.node_name {
            "" => &view.status.nominated_node_name,
            bound => bound,
        };
        let needs = WorkloadNeeds::of(metadata);
        let index_failures = metadata.annotation(INDEX_FAILURES_ANNOTATION);
        let workload = WorkloadName::of_pod(metadata);
        Self {
            ready_since: status.ready_since(),
            runs_once: workload.kind == "Job"
                || matches!(&*view.spec.restart_policy, "Never" | "OnFailure"),
            belongs_to_node: pod.is_daemon()
                || metadata.is_mirror()
                || workload.replaces() == Some(Replaces::OnItsNode),
            is_detached: metadata.is_owned_by_deployment(),
            needs: (!needs.is_empty()).then(|| needs.into()),
            index_failures: index_failures
                .and_then(|text| text.parse().ok())
                .unwrap_or(0),
            name: metadata.name.to_string(),
            uid: metadata.uid.to_string(),
            workload: Arc::new(workload),

            requirements: Arc::new(requirements),
            next: None,

            ready: status.is_ready(),
            started: view.status.start_time.parse().ok(),
            bound_at: status
                .bound_at()
                .filter(|_| view.status.start_time.is_empty()),
            unanswered_probes: metadata
                .annotation(probe_report::ANNOTATION)
                .and_then(|text| probe_report::read(&text)),
            unschedulable: status.unschedulable().map(Box::from),
            unschedulable_since: status.unschedulable_since(),
            deletion: metadata.deletion_timestamp.parse().ok(),
            node_name: node_name.into(),
            node_id: None,
            is_gone: false,
        }
    }

    /// A list gives a workload's pods one after another, and most are alike.
    pub fn share_with(&mut self, earlier: &Self) {
        if self.workload != earlier.workload {
            return;
        }
        self.workload = earlier.workload.clone();
        if self.requirements == earlier.requirements {
            self.requirements = earlier.requirements.clone();
        }
        if self.next == earlier.next {
            self.next = earlier.next.clone();
        }
    }

    /// In the cluster, whatever a simulation has done to it.
    pub fn is_terminating(&self) -> bool {
        self.deletion.is_some_and(|time| time != SIMULATED_DELETION)
    }

    /// The ReplicaSet, StatefulSet or Job whose template its replacement is made from.
    pub fn template_owner(&self) -> Option<WorkloadName> {
        let WorkloadName {
            namespace,
            kind,
            name,
            group,
        } = &*self.workload;
        let hash_label = match (group.as_str(), kind.as_str()) {
            ("", "ReplicaSet" | "StatefulSet" | "Job") => return Some((*self.workload).clone()),
            ("", "Deployment") => HASH_LABEL,
            (ARGO, "Rollout") => ROLLOUT_HASH_LABEL,
            _ => return None,
        };
        let hash = self.requirements.labels.label(hash_label)?;
        Some(WorkloadName::new(
            "ReplicaSet",
            namespace,
            &format!("{name}-{hash}"),
        ))
    }

    pub fn node_id(&self) -> Option<NodeId> {
        self.node_id
    }

    /// As `namespace/name`.
    pub fn title(&self) -> String {
        format!("{}/{}", self.requirements.namespace, self.name)
    }
}

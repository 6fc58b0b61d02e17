//! What a drain keeps of a pod.

use std::sync::Arc;

use berth_admission::model::pod::PodRef;
use berth_admission::model::{Labels, Toleration, taint};
use berth_scheduler::ClusterSnapshot;
use berth_scheduler::needs::WorkloadNeeds;
use berth_scheduler::{PodId, Recovery, Replacement, SchedulingResult, WorkloadName};
use jiff::Timestamp;
use serde_json::Value;

use crate::surge;
use crate::surge::record::SurgeRecord;

#[derive(Clone, Debug, Default)]
pub struct DrainPod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub node: String,
    pub labels: Labels,
    pub tolerations: Vec<Toleration<'static>>,
    pub has_controller: bool,
    pub workload: WorkloadName,
    /// Its own controller, if that has a template to try.
    pub template_owner: Option<WorkloadName>,
    /// Of a DaemonSet in any API group, or by its pin and annotation.
    pub is_daemon: bool,
    /// Its DaemonSet, if that is Kubernetes' own kind, as `namespace/name`.
    pub daemon_set: Option<String>,
    pub surge: Option<SurgeRecord>,
    /// What its own annotations say.
    pub needs: WorkloadNeeds,
    pub mirror: bool,
    pub empty_dir: bool,
    pub pending: bool,
    pub finished: bool,
    pub ready: bool,
    /// When its grace period ends, if it is being deleted.
    pub deletion: Option<Timestamp>,
    /// Whether its Deployment is its controller, as after a surge has begun.
    pub is_detached: bool,
    /// Whether it would come back. None if it has no controller, or the model was not asked.
    pub recovery: Option<Recovery>,
    /// Whether admission may refuse its replacement, and a surge can put that to the test.
    pub(super) doubted_admission: bool,
    /// Whether a surge gets it past a budget that allows no eviction.
    pub(super) surges_past_budget: bool,
    /// Why little more than its name is known, if so.
    pub(super) unreadable: Option<String>,
    /// The same pod in the step's model, unless that could not read it.
    pub(super) id: Option<PodId>,
    pub(super) next: Option<Arc<Replacement>>,
}

impl DrainPod {
    pub fn of(pod: PodRef<'_>) -> Self {
        let metadata = pod.metadata;
        let status = pod.status();
        let daemon_set = metadata
            .controller()
            .filter(|owner| owner.kind == "DaemonSet" && owner.api_version == "apps/v1");
        Self {
            namespace: metadata.namespace.to_string(),
            name: metadata.name.to_string(),
            uid: metadata.uid.to_string(),
            node: pod.spec.node_name.to_string(),
            labels: Labels::from(&metadata.labels),
            tolerations: pod
                .spec
                .tolerations
                .iter()
                .map(Toleration::to_static)
                .collect(),
            has_controller: metadata.controller().is_some(),
            daemon_set: daemon_set.map(|owner| format!("{}/{}", metadata.namespace, owner.name)),
            workload: WorkloadName::of_pod(metadata),
            template_owner: None,
            is_daemon: pod.is_daemon(),
            surge: metadata
                .annotation(surge::ANNOTATION)
                .and_then(|text| SurgeRecord::parse(&text)),
            needs: WorkloadNeeds::of(metadata),
            mirror: metadata.is_mirror(),
            empty_dir: pod.spec.has_empty_dir(),
            pending: status.phase == "Pending",
            finished: status.is_finished(),
            ready: status.is_ready(),
            deletion: metadata.deletion_timestamp.parse().ok(),
            is_detached: metadata.is_owned_by_deployment(),
            recovery: None,
            doubted_admission: false,
            surges_past_budget: false,
            unreadable: None,
            id: None,
            next: None,
        }
    }

    /// As much of a pod as the model knows, which is enough to ask whether it can surge.
    pub(super) fn of_model(id: PodId, snapshot: &ClusterSnapshot) -> Self {
        let pod = snapshot.pod(id);
        Self {
            namespace: pod.requirements.namespace.clone(),
            name: pod.name.clone(),
            labels: pod.requirements.labels.clone(),
            workload: (*pod.workload).clone(),
            ready: pod.ready,
            id: Some(id),
            next: pod.next.clone(),
            ..Self::default()
        }
    }

    pub fn unreadable(pod: &Value, cause: &serde_json::Error) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let metadata = &pod["metadata"];
        Self {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            node: text(&pod["spec"]["nodeName"]),
            deletion: text(&metadata["deletionTimestamp"]).parse().ok(),
            unreadable: Some(cause.to_string()),
            ..Self::default()
        }
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn tolerates_cordon(&self) -> bool {
        taint::tolerates_cordon(&self.tolerations)
    }

    /// Whether no cordon keeps its replacement off its node.
    pub fn may_return(&self) -> bool {
        let named = self
            .next
            .as_ref()
            .and_then(|next| next.requirements.node_name.as_ref());
        self.has_controller && (self.tolerates_cordon() || named == Some(&self.node))
    }

    /// The surge in which it waits for its replacement. Anyone can write the annotation, so the
    /// owner must bear it out.
    pub fn open_surge(&self) -> Option<&SurgeRecord> {
        let record = self.surge.as_ref()?;
        (self.is_detached && record.is_open()).then_some(record)
    }

    pub fn is_surged(&self) -> bool {
        self.open_surge().is_some()
    }

    /// Whether it has a record that only its cause's rules remove, as a surged pod or as a spare.
    pub fn has_surge_cause(&self) -> bool {
        self.surge.as_ref().is_some_and(|record| {
            record.cause.is_some() && (self.is_surged() || record.spare.is_some())
        })
    }

    pub fn has_undone_surge(&self) -> bool {
        self.surge
            .as_ref()
            .is_some_and(|record| record.undone.is_some())
    }

    pub fn scheduling(&self) -> Option<&SchedulingResult> {
        self.recovery.as_ref()?.scheduling()
    }

    pub fn has_nowhere_to_go(&self) -> bool {
        self.recovery.as_ref().is_some_and(Recovery::is_no)
    }

    /// Whether a replacement exists as soon as it has gone. Other controllers may take their time.
    pub fn is_replaced_at_once(&self) -> bool {
        self.workload.group.is_empty()
            && (self.workload.replaces_at_once() || self.workload.replaces_when_gone())
            && !matches!(self.scheduling(), None | Some(SchedulingResult::Refused(_)))
    }

    /// Nothing more is lost with a pod that has ended or is already leaving.
    pub fn is_at_stake(&self) -> bool {
        !self.finished && self.deletion.is_none()
    }

    /// The Eviction API asks no budget about the others.
    pub fn is_under_budgets(&self) -> bool {
        !self.pending && self.is_at_stake()
    }
}

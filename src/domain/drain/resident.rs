//! What a drain keeps of a pod.

use jiff::Timestamp;

use super::surge_record::{self, SurgeRecord};
use crate::domain::fit::{Landing, WorkloadName};
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Labels, Toleration, taint};

#[derive(Clone, Debug, Default)]
pub struct Resident {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub node: String,
    pub labels: Labels,
    pub tolerations: Vec<Toleration<'static>>,
    pub has_controller: bool,
    pub workload: WorkloadName,
    /// Of a DaemonSet in any API group, or by its pin and annotation.
    pub is_daemon: bool,
    /// Its DaemonSet, if that is Kubernetes' own kind, as `namespace/name`.
    pub daemon_set: Option<String>,
    pub surge: Option<SurgeRecord>,
    pub mirror: bool,
    pub empty_dir: bool,
    pub pending: bool,
    pub finished: bool,
    pub ready: bool,
    /// When its grace period ends, if it is being deleted.
    pub deletion: Option<Timestamp>,
    /// Where its replacement would land. None if it would have none, or the model was not asked.
    pub landing: Option<Landing>,
}

impl Resident {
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
            is_daemon: pod.is_daemon(),
            surge: metadata
                .annotation(surge_record::ANNOTATION)
                .and_then(|text| SurgeRecord::parse(&text)),
            mirror: metadata.is_mirror(),
            empty_dir: pod.spec.has_empty_dir(),
            pending: status.phase == "Pending",
            finished: status.is_finished(),
            ready: status.is_ready(),
            deletion: metadata.deletion_timestamp.parse().ok(),
            landing: None,
        }
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn tolerates_cordon(&self) -> bool {
        taint::tolerates_cordon(&self.tolerations)
    }

    /// Whether it has been let go, and waits for its replacement.
    pub fn is_surged(&self) -> bool {
        self.surge
            .as_ref()
            .is_some_and(|record| record.undone.is_none())
    }

    pub fn has_nowhere_to_go(&self) -> bool {
        self.landing.as_ref().is_some_and(Landing::is_no)
    }

    /// Whether a replacement exists as soon as it has gone. Other controllers may take their time.
    pub fn is_replaced_at_once(&self) -> bool {
        matches!(
            &*self.workload.kind,
            "Deployment" | "ReplicaSet" | "StatefulSet"
        ) && !matches!(self.landing, Some(Landing::Refused(_)))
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

//! What a drain keeps of a pod.

use jiff::Timestamp;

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
    /// Its DaemonSet, as `namespace/name`.
    pub daemon_set: Option<String>,
    pub mirror: bool,
    pub empty_dir: bool,
    pub pending: bool,
    pub finished: bool,
    pub ready: bool,
    /// When its grace period ends, if it is being deleted.
    pub deletion: Option<Timestamp>,
    /// Why its replacement would find no node.
    pub stranded: Option<String>,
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
            mirror: metadata.is_mirror(),
            empty_dir: pod.spec.has_empty_dir(),
            pending: status.phase == "Pending",
            finished: status.is_finished(),
            ready: status.is_ready(),
            deletion: metadata.deletion_timestamp.parse().ok(),
            stranded: None,
        }
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn tolerates_cordon(&self) -> bool {
        taint::tolerates_cordon(&self.tolerations)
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

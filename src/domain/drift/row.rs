//! One workload's pods, summed up.

use serde::Serialize;

use crate::domain::decide::Note;
use crate::domain::model::Wait;

/// How a pod stands to the policy. A workload has the last standing that any of its pods has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    OutOfScope,
    /// A DaemonSet's pod, or a mirror pod.
    Exempt,
    InSync,
    Outdated,
    Missed,
    /// Today's policy would not admit it.
    Refused,
}

impl Standing {
    pub fn is_in_sync(self) -> bool {
        self <= Self::InSync
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRow {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub in_sync: bool,
    pub state: Standing,
    pub pods: usize,
    pub pods_out_of_sync: usize,
    /// The longest among its pods.
    pub not_ready_seconds: Wait,
    pub unreachable_seconds: Wait,
    pub pool: Option<String>,
    pub needs_restart: bool,
    /// What it would take to bring one of its pods into line.
    pub changes: Vec<String>,
    pub notes: Vec<Note>,
    /// The selector from Berth for which a Pending pod finds no node.
    #[serde(skip)]
    pub unmet_selector: Option<String>,
}

impl WorkloadRow {
    pub(super) fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            in_sync: true,
            state: Standing::OutOfScope,
            pods: 0,
            pods_out_of_sync: 0,
            not_ready_seconds: Wait::Seconds(0),
            unreachable_seconds: Wait::Seconds(0),
            pool: None,
            needs_restart: false,
            changes: Vec::new(),
            notes: Vec::new(),
            unmet_selector: None,
        }
    }

    pub fn longest_wait(&self) -> Wait {
        self.not_ready_seconds.max(self.unreachable_seconds)
    }

    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }
}

//! One workload's pods, summed up.

use std::collections::BTreeSet;

use berth_admission::decide::{Decision, Note};
use berth_admission::model::affinity::Preference;
use berth_admission::model::selector::Requirement;
use berth_admission::model::{Labels, PerFailure, Wait};
use berth_admission::reserve::Violation;
use berth_scheduler::{SchedulingResult, WorkloadName};
use serde::Serialize;

/// Whether a pod is in sync with the policy. A workload has the last state that any of its pods has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub enum SyncState {
    #[default]
    OutOfScope,
    /// A DaemonSet's pod, or a mirror pod.
    Exempt,
    InSync,
    /// The policies can't be read.
    Unknown,
    Outdated,
    Missed,
    /// Today's policy would not admit it.
    Refused,
}

impl SyncState {
    pub fn is_in_sync(self) -> bool {
        self <= Self::InSync
    }
}

#[derive(Clone, Debug, Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRow {
    #[serde(flatten)]
    pub workload: WorkloadName,
    pub in_sync: bool,
    pub state: SyncState,
    pub pods: usize,
    /// How many pods its owner wants.
    pub replicas: usize,
    pub pods_ready: usize,
    /// It has fewer ready pods than its `min-ready`.
    pub down: bool,
    pub pods_out_of_sync: usize,
    /// The longest among its pods.
    pub not_ready_seconds: Wait,
    pub unreachable_seconds: Wait,
    /// What the policy gives its pods, if anything.
    pub replace_after_seconds: Option<i64>,
    pub hold_eviction_seconds: Option<i64>,
    pub pool: Option<String>,
    /// The policies that its pods name in `berth.dev/applied`.
    pub applied_by: BTreeSet<String>,
    /// Only where the policies can't be read: how a dry run of its next pod differs from its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_pod_changes: Option<Vec<String>>,
    pub needs_restart: bool,
    /// What it would take to bring one of its pods in sync.
    pub changes: Vec<String>,

    /// What `sync` can do without a restart.
    #[serde(skip)]
    pub changes_in_place: Vec<String>,
    pub notes: Vec<Note>,
    /// Those that Berth placed, and for which the scheduler has found no node.
    pub pods_pending: usize,
    /// None where nothing would replace its pods, or the model was not asked.
    pub next_pod: Option<SchedulingResult>,
    /// What placed the first of those that are pending, and the scheduler's words.
    #[serde(skip)]
    pub why_pending: String,
    /// The worst answer once all of its pods move, after those of the workloads before it.
    #[serde(skip)]
    pub all_moved: Option<SchedulingResult>,
    /// What a pod of it that is out of sync would get.
    #[serde(skip)]
    pub due_waits: Option<PerFailure<Wait>>,
    /// The reservations that stand against its next pod, under either mode.
    #[serde(skip)]
    pub violations: Vec<Violation>,
    /// Whether a restart would move none of its pods.
    #[serde(skip)]
    pub runs_where_it_should: bool,
    /// Where today's policy puts the pods that need a restart.
    #[serde(skip)]
    pub due: TargetNodes,
}

/// The nodes that Berth requires or prefers for a pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetNodes {
    selector: Labels,
    required: Vec<Requirement>,
    preferred: Vec<Preference>,
}

impl TargetNodes {
    pub(super) fn of(decision: &Decision<'_>) -> Self {
        let Some(record) = decision.applied.placement.first() else {
            return Self::default();
        };
        Self {
            selector: record.node_selector.clone(),
            required: record.required.clone(),
            preferred: record.all_preferences().collect(),
        }
    }
}

impl WorkloadRow {
    pub(super) fn new(workload: WorkloadName) -> Self {
        Self {
            workload,
            in_sync: true,
            ..Self::default()
        }
    }

    pub(super) fn set_violations(&mut self, violations: Vec<Violation>) {
        if violations.iter().any(Violation::refuses) {
            self.state = SyncState::Refused;
            self.in_sync = false;
        }
        self.violations = violations;
    }

    pub fn longest_wait(&self) -> Wait {
        self.not_ready_seconds.max(self.unreachable_seconds)
    }

    /// Whether a pod of it has no place, or its next would have none.
    pub fn unschedulable(&self) -> bool {
        self.pods_pending > 0 || self.next_pod.as_ref().is_some_and(SchedulingResult::is_no)
    }

    pub fn title(&self) -> String {
        self.workload.to_string()
    }
}

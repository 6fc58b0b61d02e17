//! What a step does to a pod, and how that can end.

use std::collections::BTreeSet;

use crate::basis::Basis;
use crate::downtime::ExpectedDowntime;
use crate::guard::AvailabilityGuard;
use crate::pod::DrainPod;
use crate::wait_reasons::{ActionError, WaitReason};

#[derive(Clone, Debug)]
pub struct PodAction {
    pub pod: DrainPod,
    pub kind: ActionKind,
    /// What must have been read afresh for the step that decided it.
    pub basis: BTreeSet<Basis>,
    /// Whether the pod's Job has no retry left afterwards.
    pub uses_last_retry: bool,
    /// The versions of the pod's PodDisruptionBudgets. A refusal stands until they change.
    pub(super) budget_versions: Vec<String>,
    pub(super) budget_refusal: Option<WaitReason>,
}

#[derive(Clone, Debug)]
pub enum ActionKind {
    Evict {
        guard: Option<AvailabilityGuard>,
        /// Whether to delete the pod if its eviction is refused.
        may_delete: bool,
        /// Set if this takes its workload below its `min-ready`.
        downtime: Option<ExpectedDowntime>,
        /// Whether it goes because it has been held for as long as it may be.
        after_hold: bool,
    },
    /// It is surged, and its Deployment is at 0.
    DeleteSurged,
    BeginSurge {
        /// The uids of the Deployment's pods that are available now.
        known: Vec<String>,
        /// For a command, until when it holds the surge.
        until: Option<i64>,
    },
    RenewSurge {
        until: i64,
    },
    UndoSurge(UndoReason),
    /// Removes the note of a surge that was undone.
    ForgetSurge,
}

/// Each `generation` is that of `DrainContext`.
#[derive(Clone, Debug, PartialEq)]
pub enum UndoReason {
    Cancelled,
    NeverReady { generation: i64 },
    NoNode { generation: i64 },
    Refused { generation: i64, why: String },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Evicted,
    Deleted,
    /// Someone else was quicker.
    AlreadyGone,
}

/// The removal, if the action was one.
pub type ActionResult = Result<Option<Removal>, ActionError>;

impl PodAction {
    /// An eviction that has one is marked first.
    pub fn guard(&self) -> Option<&AvailabilityGuard> {
        match &self.kind {
            ActionKind::Evict { guard, .. } => guard.as_ref(),
            _ => None,
        }
    }

    /// The node on whose room it counts.
    pub fn room(&self) -> Option<&String> {
        self.basis.iter().find_map(Basis::room)
    }

    /// Why the pod is still there after this action.
    pub fn reason_after(&self, result: &ActionResult) -> WaitReason {
        match (result, &self.budget_refusal) {
            (Ok(Some(_)), _) => WaitReason::Terminating,
            (Ok(None), _) => WaitReason::Surging,
            (Err(ActionError::RefusedByBudget(_)), Some(reason)) => reason.clone(),
            (Err(error), _) => WaitReason::Error(error.clone()),
        }
    }
}

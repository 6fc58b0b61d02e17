//! The reasons of Berth's conditions. Each name is promised.

use berth_admission::policy::Condition;

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum ConditionReason {
    Accepted,
    Invalid,
    Available,
    PoolNotFound,
    PoolEmpty,
    NoReadyNodes,
    NoUsableNodes,
    KeysPresent,
    KeyMissing,
    NodesFound,
    NoNodes,
    Enrolled,
    InProgress,
    TaintsWithheld,
    Conflict,
    WriteRefused,
    NotPermitted,
    Drained,
    Cordoned,
    NoRoom,
    Blocked,
    TimedOut,
    WouldEmptyCluster,
    NoController,
    Enforced,
    Audit,
    Rejected,
    Running,
}

impl ConditionReason {
    /// Whether a condition with this reason is True.
    pub(super) fn holds(self) -> bool {
        use ConditionReason::*;
        [
            Accepted,
            Available,
            KeysPresent,
            NodesFound,
            Enrolled,
            Drained,
            Enforced,
            Running,
        ]
        .contains(&self)
    }

    /// A stored condition keeps its reason as text, since a newer Berth may have written it.
    pub fn is_of(self, condition: &Condition) -> bool {
        condition.reason == self.to_string()
    }
}

//! The conditions that are the controller's. The webhook writes one only to say that there is no controller.

use berth_admission::policy::{Condition, Pool, PoolStatus};

use super::ConditionReason;
use super::conditions::condition;

/// What a pool can ask of the controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ControllerCondition {
    Drain,
    Reserve,
}

impl ControllerCondition {
    pub const BOTH: [Self; 2] = [Self::Drain, Self::Reserve];

    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::Drain => "Drained",
            Self::Reserve => "Reserved",
        }
    }

    pub fn is_asked_by(self, pool: &Pool) -> bool {
        match self {
            Self::Drain => pool.holds_nodes(),
            Self::Reserve => pool.spec.reserved_for.is_some(),
        }
    }

    pub fn find(self, status: &PoolStatus) -> Option<&Condition> {
        let mut conditions = status.common.conditions.iter();
        conditions.find(|condition| condition.kind == self.kind())
    }

    fn report(self, status: &PoolStatus) -> Option<&Condition> {
        self.find(status)
            .filter(|found| !ConditionReason::NoController.is_of(found))
    }

    /// What the controller has written for this condition type.
    pub fn part_of(self, status: &PoolStatus) -> PoolStatus {
        let mut part = PoolStatus::default();
        part.common.conditions.extend(self.report(status).cloned());
        part.pods_remaining = status.pods_remaining.filter(|_| self == Self::Drain);
        part
    }

    /// Whether a controller has reported on this generation of the pool.
    pub fn is_attended(self, status: &PoolStatus, generation: i64) -> bool {
        self.report(status)
            .is_some_and(|found| found.observed_generation >= generation)
    }

    pub fn is_given_up(self, status: &PoolStatus) -> bool {
        self.find(status)
            .is_some_and(|found| ConditionReason::NoController.is_of(found))
    }

    pub fn no_controller(self) -> Condition {
        let (what, job) = match self {
            Self::Drain => ("state", "drain"),
            Self::Reserve => ("reservation", "reserve"),
        };
        let message = format!(
            "no controller keeps this pool's {what}; set the chart's controller.enabled, with the job {job}"
        );
        condition(self.kind(), ConditionReason::NoController, &message)
    }

    pub(super) fn status(self, reason: ConditionReason, message: &str) -> PoolStatus {
        let mut status = PoolStatus::default();
        status
            .common
            .conditions
            .push(condition(self.kind(), reason, message));
        status
    }
}

/// The webhook's part of a status, and the controller's conditions.
pub fn split(status: &PoolStatus) -> (PoolStatus, Vec<Condition>) {
    let reports = ControllerCondition::BOTH
        .into_iter()
        .filter_map(|condition_type| condition_type.report(status));
    let controllers: Vec<Condition> = reports.cloned().collect();
    let mut webhooks = PoolStatus {
        pods_remaining: None,
        ..status.clone()
    };
    let conditions = &mut webhooks.common.conditions;
    conditions.retain(|condition| !controllers.contains(condition));
    // The API server keeps them in the order of their first writing.
    let order = [
        "Ready",
        "PoolsAvailable",
        "SpreadKeysPresent",
        "JobsRunning",
        "HasNodes",
        "Enrolled",
        "Drained",
        "Reserved",
    ];
    conditions.sort_by_key(|condition| order.iter().position(|kind| *kind == condition.kind));
    (webhooks, controllers)
}

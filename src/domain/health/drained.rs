//! The condition `Drained`. It is the controller's, and the webhook writes it only to say that there is none.

use std::collections::BTreeMap;

use super::conditions::condition;
use crate::domain::drain::{Cause, Listed};
use crate::domain::policy::{Condition, PoolStatus};
use crate::domain::wording::listed;

pub const KIND: &str = "Drained";
const NO_CONTROLLER: &str = "NoController";
pub const NO_CONTROLLER_MESSAGE: &str =
    "no controller keeps this pool's state; set the chart's controller.enabled, with the job drain";

pub fn find(status: &PoolStatus) -> Option<&Condition> {
    status
        .common
        .conditions
        .iter()
        .find(|condition| condition.kind == KIND)
}

fn is_the_controllers(condition: &Condition) -> bool {
    condition.kind == KIND && condition.reason != NO_CONTROLLER
}

/// The webhook's part of a status, and the controller's.
pub fn split(status: &PoolStatus) -> (PoolStatus, PoolStatus) {
    let (mut webhooks, mut controllers) = (status.clone(), PoolStatus::default());
    controllers.pods_remaining = webhooks.pods_remaining.take();
    let conditions = &mut webhooks.common.conditions;
    controllers
        .common
        .conditions
        .extend(conditions.extract_if(.., |condition| is_the_controllers(condition)));
    // The API server keeps them in the order of their first writing.
    conditions.sort_by_key(|condition| {
        (
            condition.kind != "Ready",
            condition.kind == KIND,
            condition.kind == "Enrolled",
        )
    });
    (webhooks, controllers)
}

/// Whether a controller has reported on this generation of the pool.
pub fn is_attended(status: &PoolStatus, generation: i64) -> bool {
    find(status)
        .is_some_and(|found| is_the_controllers(found) && found.observed_generation >= generation)
}

pub fn is_given_up(status: &PoolStatus) -> bool {
    find(status).is_some_and(|found| found.reason == NO_CONTROLLER)
}

pub fn no_controller() -> Condition {
    condition(KIND, false, NO_CONTROLLER, NO_CONTROLLER_MESSAGE)
}

fn status(holds: bool, reason: &str, message: &str, pods_remaining: Option<usize>) -> PoolStatus {
    let mut status = PoolStatus {
        pods_remaining,
        ..PoolStatus::default()
    };
    status
        .common
        .conditions
        .push(condition(KIND, holds, reason, message));
    status
}

pub fn only_cordoned() -> PoolStatus {
    status(
        false,
        "Cordoned",
        "its nodes are cordoned, and their pods stay",
        None,
    )
}

pub fn would_empty_the_cluster() -> PoolStatus {
    let message = "no schedulable node would be left outside the control plane, so its state is not carried out; add one";
    status(false, "WouldEmptyCluster", message, None)
}

/// `attached` are the nodes that still have volumes of pods that have left.
pub fn of_drain(remaining: &[Listed<Cause>], attached: &[String], is_overdue: bool) -> PoolStatus {
    if remaining.is_empty() && attached.is_empty() {
        return status(true, "Drained", "no pod that must leave remains", Some(0));
    }
    let mut groups: BTreeMap<&Cause, Vec<&str>> = BTreeMap::new();
    for entry in remaining {
        groups.entry(&entry.reason).or_default().push(&entry.pod);
    }
    let mut parts: Vec<String> = groups
        .iter()
        .map(|(cause, pods)| format!("{}: {cause}", listed(pods)))
        .collect();
    if !attached.is_empty() {
        parts.push(format!(
            "volumes are still attached to {}",
            listed(attached)
        ));
    }
    let reason = match groups.keys().next() {
        _ if is_overdue => "TimedOut",
        _ if groups.keys().any(|cause| cause.is_under_way()) => "InProgress",
        Some(Cause::Blocked(_)) => "Blocked",
        Some(Cause::NoRoom(_)) => "NoRoom",
        _ => "InProgress",
    };
    status(false, reason, &parts.join(". "), Some(remaining.len()))
}

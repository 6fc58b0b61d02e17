//! The condition `Drained`.

use std::collections::BTreeMap;

use super::Duty;
use crate::domain::drain::{Cause, Listed};
use crate::domain::policy::PoolStatus;
use crate::domain::wording::listed;

fn status(holds: bool, reason: &str, message: &str, pods_remaining: Option<usize>) -> PoolStatus {
    PoolStatus {
        pods_remaining,
        ..Duty::Drain.status(holds, reason, message)
    }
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

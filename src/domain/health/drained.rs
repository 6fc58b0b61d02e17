//! The condition `Drained`.

use std::collections::BTreeMap;

use super::Duty;
use crate::domain::drain::{Cause, Listed};
use crate::domain::policy::{Condition, PoolStatus};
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

/// A misspelt selector matches nothing, and whoever waits for `Drained` would then delete full nodes.
/// So a pool with no nodes is drained only if it had some under this generation.
pub fn without_nodes(current: &PoolStatus, generation: i64) -> PoolStatus {
    let had_nodes = Duty::Drain.find(current).is_some_and(|found| {
        found.observed_generation == generation
            && ["InProgress", "NoRoom", "Blocked", "TimedOut", "Drained"].contains(&&*found.reason)
    });
    if had_nodes {
        return of_drain(&[], &[], false);
    }
    let message = "no node matches this pool, so nothing was drained; check its nodeSelector, or delete the pool if its nodes are gone";
    status(false, "NoNodes", message, None)
}

/// Whether a pool that is to be drained has stopped short, and waits for a person.
pub fn is_stuck(condition: &Condition) -> bool {
    !matches!(&*condition.reason, "Drained" | "InProgress" | "Cordoned")
}

fn worded(cause: &Cause, pods: &[&str]) -> String {
    let each = if pods.len() > 1 { "each of " } else { "" };
    let remedy = match cause {
        Cause::StrictBudget {
            may_surge: true, ..
        } => " (drain.surge may get past it, and drain.deleteAfterSeconds overrides)",
        Cause::StrictBudget { .. } => " (drain.deleteAfterSeconds overrides)",
        Cause::NoRoom(_) => " (drain.whenNoRoom: Evict overrides)",
        _ => "",
    };
    format!("{each}{}: {cause}{remedy}", listed(pods))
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
        .map(|(cause, pods)| worded(cause, pods))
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
        Some(Cause::Blocked(_) | Cause::StrictBudget { .. }) => "Blocked",
        Some(Cause::NoRoom(_)) => "NoRoom",
        _ => "InProgress",
    };
    status(false, reason, &parts.join(". "), Some(remaining.len()))
}

//! The condition `Drained`.

use std::collections::{BTreeMap, BTreeSet};

use berth_admission::model::Node;
use berth_admission::policy::{Condition, PoolStatus};
use berth_admission::wording::{clipped, counted, listed};
use berth_drain::{ActionError, DrainStep, ListedPod, NoSurge, WaitReason};

use super::{ConditionReason as Reason, ControllerCondition};

/// Of pods or nodes that share a cause, in one message.
const MOST_GROUPS: usize = 20;

const NONE_REMAINS: &str = "no pod that must leave remains";

fn status(reason: Reason, message: &str, pods_remaining: Option<usize>) -> PoolStatus {
    PoolStatus {
        pods_remaining,
        ..ControllerCondition::Drain.status(reason, message)
    }
}

/// What to say of each of `nodes` that has an error. `errors` are by node.
pub fn errors_of(nodes: &[&Node], errors: &BTreeMap<String, String>) -> Vec<String> {
    let mut groups: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        if let Some(error) = errors.get(&node.name) {
            groups.entry(error).or_default().push(&node.name);
        }
    }
    let worded = |(error, nodes)| {
        format!(
            "node {} can't be written to: {}",
            listed(nodes),
            clipped(error, 500)
        )
    };
    groups.into_iter().take(MOST_GROUPS).map(worded).collect()
}

/// What to say of the surged pods whose eviction or return is refused.
pub fn refused_surges<'a>(open: impl Iterator<Item = &'a ListedPod<WaitReason>>) -> Vec<String> {
    let refused =
        open.filter(|entry| matches!(entry.reason, WaitReason::Error(ActionError::Denied(_))));
    refused
        .take(MOST_GROUPS)
        .map(|entry| worded(&entry.reason, &[&entry.pod]))
        .collect()
}

fn blocked(problems: &[String]) -> PoolStatus {
    status(Reason::Blocked, &problems.join(". "), None)
}

/// An active pool has no such condition, unless it can't let go of its nodes.
pub fn active(problems: &[String]) -> PoolStatus {
    if problems.is_empty() {
        PoolStatus::default()
    } else {
        blocked(problems)
    }
}

/// The drain's last step failed as a whole.
pub fn failing(error: &str, current: &PoolStatus) -> PoolStatus {
    let message = format!("the controller can't go on for now: {error}");
    status(Reason::InProgress, &message, current.pods_remaining)
}

pub fn only_cordoned(problems: &[String]) -> PoolStatus {
    if !problems.is_empty() {
        return blocked(problems);
    }
    status(
        Reason::Cordoned,
        "its nodes are cordoned, and their pods stay",
        None,
    )
}

pub fn cordoning(nodes: &[&str]) -> PoolStatus {
    status(
        Reason::InProgress,
        &format!("cordoning {}", listed(nodes)),
        None,
    )
}

pub fn would_empty_the_cluster() -> PoolStatus {
    let message = "no schedulable node would be left outside the control plane, so its state is not carried out; add one";
    status(Reason::WouldEmptyCluster, message, None)
}

/// Whether the drain of this generation has found nodes to work on.
pub fn had_nodes(current: &PoolStatus, generation: i64) -> bool {
    ControllerCondition::Drain
        .find(current)
        .is_some_and(|found| {
            found.observed_generation == generation
                && [
                    Reason::InProgress,
                    Reason::NoRoom,
                    Reason::Blocked,
                    Reason::TimedOut,
                    Reason::Drained,
                ]
                .iter()
                .any(|reason| reason.is_of(found))
        })
}

/// A misspelt selector matches nothing, and whoever waits for `Drained` would then delete full nodes.
/// So a pool with no nodes is drained only if it had some under this generation, and they were deleted.
/// `is_relabelled` if one of them still exists.
pub fn without_nodes(current: &PoolStatus, generation: i64, is_relabelled: bool) -> PoolStatus {
    if had_nodes(current, generation) && !is_relabelled {
        return status(Reason::Drained, NONE_REMAINS, Some(0));
    }
    let message = "no node matches this pool, so nothing was drained; check its nodeSelector, or delete the pool if its nodes are gone";
    status(Reason::NoNodes, message, None)
}

/// Whether a pool that is to be drained has stopped short, and waits for a person.
pub fn is_stuck(condition: &Condition) -> bool {
    ![Reason::Drained, Reason::InProgress, Reason::Cordoned]
        .iter()
        .any(|reason| reason.is_of(condition))
}

fn remedy(reason: &WaitReason) -> Option<String> {
    let remedy = match reason {
        WaitReason::Blocked(blocker) => return Some(format!("{} overrides", blocker.field())),
        WaitReason::StrictBudget {
            no_surge: NoSurge::NotAskedFor,
            ..
        } => "drain.surge may get past it, and drain.deleteAfterSeconds overrides",
        WaitReason::StrictBudget { .. } => "drain.deleteAfterSeconds overrides",
        WaitReason::WouldBeDown {
            no_surge: NoSurge::NotAskedFor,
            ..
        } => "drain.surge may keep it up, and drain.downtime: Avoid overrides",
        WaitReason::WouldBeDown { .. } => "drain.downtime: Avoid overrides",
        WaitReason::SharedVolume { .. } => "drain.downtime: Allow overrides",
        WaitReason::LastOfWebhook { .. } => "give it a second replica; drain.force overrides",
        WaitReason::AwaitsNode(_) | WaitReason::FitUnknown { .. } => {
            "drain.whenNoRoom: Evict overrides"
        }
        WaitReason::NeverReady | WaitReason::SurgeRefused(_) => {
            "fix its Deployment, or edit the pool to try again"
        }
        WaitReason::NoRoom(_) => {
            "no pod is Pending for it, so no autoscaler will add a node; drain.whenNoRoom: Evict overrides"
        }
        WaitReason::NotRecreated(_) => "it waits until that changes, and drain.force overrides",
        _ => return None,
    };
    Some(remedy.into())
}

fn worded(reason: &WaitReason, pods: &[&str]) -> String {
    let each = if pods.len() > 1 { "for each of " } else { "" };
    let remedy = remedy(reason)
        .map(|remedy| format!(" ({remedy})"))
        .unwrap_or_default();
    format!(
        "{each}{}: {}{remedy}",
        listed(pods),
        clipped(&reason.to_string(), 1000)
    )
}

pub struct DrainProgress<'a> {
    pub step: &'a DrainStep,
    /// In words, for the members that could not be cordoned.
    pub node_errors: &'a [String],
    /// The workloads that the drain has taken below their `min-ready`.
    pub taken_down: &'a BTreeSet<String>,
    pub is_overdue: bool,
}

pub fn of_drain(progress: &DrainProgress<'_>) -> PoolStatus {
    let DrainProgress {
        step,
        node_errors,
        taken_down,
        is_overdue,
    } = *progress;
    let mut groups: BTreeMap<&WaitReason, Vec<&str>> = BTreeMap::new();
    for entry in &step.waiting {
        groups.entry(&entry.reason).or_default().push(&entry.pod);
    }
    let mut parts = node_errors.to_vec();
    parts.extend(
        groups
            .iter()
            .take(MOST_GROUPS)
            .map(|(reason, pods)| worded(reason, pods)),
    );
    let unnamed: usize = groups.values().skip(MOST_GROUPS).map(Vec::len).sum();
    if unnamed > 0 {
        parts.push(format!(
            "{} wait for other reasons",
            counted(unnamed, "more pod")
        ));
    }
    if !step.may_return.is_empty() {
        parts.push(format!(
            "the next pod of {} may be scheduled here, since no cordon keeps it off",
            listed(&step.may_return)
        ));
    }
    if !step.attached.is_empty() {
        parts.push(format!(
            "volumes are still attached to {}",
            listed(&step.attached)
        ));
    }
    let is_drained = parts.is_empty();
    if is_drained {
        parts.push(NONE_REMAINS.into());
    }
    let expected = step.preview.downtime.iter();
    let expected = expected.filter(|entry| !taken_down.contains(&entry.workload.to_string()));
    parts.extend(
        expected
            .take(MOST_GROUPS)
            .map(|entry| format!("Downtime ahead: {entry}")),
    );
    if !taken_down.is_empty() {
        parts.push(format!(
            "These fell below their min-ready during the drain: {}",
            listed(taken_down)
        ));
    }
    let any = |is_so: fn(&WaitReason) -> bool| groups.keys().copied().any(is_so);
    let reason = if is_drained {
        Reason::Drained
    } else if is_overdue {
        Reason::TimedOut
    } else if any(WaitReason::is_under_way) {
        Reason::InProgress
    } else if any(WaitReason::needs_a_person) || !node_errors.is_empty() {
        Reason::Blocked
    } else if any(WaitReason::is_for_want_of_a_node) {
        Reason::NoRoom
    } else {
        Reason::InProgress
    };
    status(reason, &parts.join(". "), Some(step.waiting.len()))
}

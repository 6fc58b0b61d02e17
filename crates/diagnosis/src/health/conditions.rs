//! The conditions of policies and pools.

use std::collections::BTreeSet;

use berth_admission::decide::NodeFacts;
use berth_admission::policy::{
    Condition, Policy, PolicySet, Pool, PoolStatus, ResourceStatus, Settings,
};
use berth_admission::shell;
use berth_admission::wording::{clipped, counted, listed};
use jiff::Timestamp;

use super::{ConditionReason as Reason, PoolCounts};

pub(super) fn condition(kind: &str, reason: Reason, message: &str) -> Condition {
    Condition {
        kind: kind.into(),
        status: if reason.holds() { "True" } else { "False" }.into(),
        reason: reason.to_string(),
        message: clipped(message, 2000).into(),
        ..Condition::default()
    }
}

fn with(conditions: Vec<Condition>) -> PoolStatus {
    PoolStatus {
        common: ResourceStatus {
            conditions,
            observed_generation: None,
        },
        ..PoolStatus::default()
    }
}

/// Ready says only that the resource was accepted, since `helm --wait` fails on `Ready=False`.
fn accepted() -> Condition {
    condition(
        "Ready",
        Reason::Accepted,
        "the resource is valid and in use",
    )
}

pub fn of_invalid(problems: &str) -> PoolStatus {
    with(vec![condition("Ready", Reason::Invalid, problems)])
}

pub fn of_policy(
    policy: &Policy,
    set: &PolicySet,
    counts: Option<&PoolCounts>,
    nodes: Option<&NodeFacts>,
) -> PoolStatus {
    let pools: BTreeSet<&str> = policy
        .spec
        .all_settings()
        .filter_map(Settings::pool_name)
        .collect();
    let mut conditions = vec![accepted()];
    if !pools.is_empty() {
        conditions.push(pools_available(&pools, set, counts));
    }
    if let Some(nodes) = nodes
        && policy
            .spec
            .spreads()
            .any(|spread| spread.topology_keys.is_some())
    {
        conditions.push(spread_keys(&nodes.missing_keys(policy)));
    }
    with(conditions)
}

const JOBS_RUNNING: &str = "JobsRunning";

pub fn stored_jobs_running(status: &PoolStatus) -> Option<&Condition> {
    let mut conditions = status.common.conditions.iter();
    conditions.find(|found| found.kind == JOBS_RUNNING)
}

/// None if the policy needs no job. While `running` is unknown, what is `stored` stands.
pub fn jobs_running(
    policy: &Policy,
    running: Option<&[String]>,
    stored: &PoolStatus,
) -> Option<Condition> {
    let needed = Some(policy.spec.needed_jobs()).filter(|jobs| !jobs.is_empty())?;
    let Some(running) = running else {
        return stored_jobs_running(stored).cloned();
    };
    let missing = listed(
        needed
            .iter()
            .filter(|job| !running.iter().any(|name| name == *job)),
    );
    Some(if missing.is_empty() {
        condition(
            JOBS_RUNNING,
            Reason::Running,
            &format!("the controller runs {}", listed(needed)),
        )
    } else {
        let message = format!(
            "no controller runs {missing}, which its settings need; see that the chart's controller.enabled and controller.jobs switch it on, and that the controller's pods run"
        );
        condition(JOBS_RUNNING, Reason::NoController, &message)
    })
}

/// Whether a policy's condition says that no controller runs `job`.
pub fn lacks_job(status: &PoolStatus, job: &str) -> bool {
    stored_jobs_running(status)
        .is_some_and(|found| found.status == "False" && found.message.contains(job))
}

fn spread_keys(missing: &[String]) -> Condition {
    const KIND: &str = "SpreadKeysPresent";
    if !missing.is_empty() {
        return condition(KIND, Reason::KeyMissing, &missing.join("; "));
    }
    let message = "the nodes have each of the topologyKeys";
    condition(KIND, Reason::KeysPresent, message)
}

fn pools_available(
    pools: &BTreeSet<&str>,
    set: &PolicySet,
    counts: Option<&PoolCounts>,
) -> Condition {
    const KIND: &str = "PoolsAvailable";
    let missing = listed(pools.iter().filter(|name| set.pool(name).is_none()));
    if !missing.is_empty() {
        let message =
            format!("no valid BerthPool is named {missing}, so that placement is left undone");
        return condition(KIND, Reason::PoolNotFound, &message);
    }
    let census = |name: &str| counts?.census(name);
    let empty = listed(
        pools
            .iter()
            .filter(|name| census(name).is_some_and(|census| census.nodes == 0)),
    );
    if !empty.is_empty() {
        let message =
            format!("the pool {empty} has no nodes, so pods that require it stay Pending");
        return condition(KIND, Reason::PoolEmpty, &message);
    }
    let down = listed(
        pools
            .iter()
            .filter(|name| census(name).is_some_and(|census| census.ready == 0)),
    );
    if !down.is_empty() {
        let message =
            format!("the pool {down} has no ready node, so pods that require it stay Pending");
        return condition(KIND, Reason::NoReadyNodes, &message);
    }
    if let Some(message) = pools.iter().find_map(|name| counts?.why_unusable(name)) {
        return condition(KIND, Reason::NoUsableNodes, &message);
    }
    condition(
        KIND,
        Reason::Available,
        "every pool that the policy names exists",
    )
}

/// `may_write_nodes` is None until it is known.
pub fn of_pool(
    pool: &Pool,
    counts: Option<&PoolCounts>,
    may_write_nodes: Option<bool>,
) -> PoolStatus {
    let census = counts.and_then(|counts| counts.census(&pool.name));
    let mut conditions = vec![accepted()];
    if let Some(census) = census {
        conditions.push(has_nodes(census.nodes));
    }
    if pool.spec.enroll.is_some() {
        match (may_write_nodes, counts) {
            (Some(false), _) => {
                let message =
                    "Berth has no right to write nodes; set the chart's enroll.enabled to true";
                conditions.push(condition("Enrolled", Reason::NotPermitted, message));
            }
            (Some(true), Some(counts)) => conditions.push(enrolled(&pool.name, counts)),
            _ => {}
        }
    }
    PoolStatus {
        nodes: census.map(|census| census.nodes),
        ready: census.map(|census| census.ready),
        cordoned: census.map(|census| census.cordoned),
        untainted: census.map(|census| census.untainted),
        ..with(conditions)
    }
}

fn has_nodes(nodes: usize) -> Condition {
    if nodes == 0 {
        return condition(
            "HasNodes",
            Reason::NoNodes,
            "no node matches nodeSelector or enroll",
        );
    }
    let message = format!("the pool has {}", counted(nodes, "node"));
    condition("HasNodes", Reason::NodesFound, &message)
}

fn enrolled(pool: &str, counts: &PoolCounts) -> Condition {
    const KIND: &str = "Enrolled";
    let conflicts = counts.conflicts(pool);
    let mut deferred_taints = counts.deferred_taints(pool);
    if !deferred_taints.is_empty() {
        let enroll = shell::inline(format_args!("berth pool enroll {pool}"));
        deferred_taints.push(format!("run {enroll}"));
    }
    let refusals = counts.refusals(pool);
    if !refusals.is_empty() {
        condition(KIND, Reason::WriteRefused, &refusals.join("; "))
    } else if !conflicts.is_empty() {
        condition(
            KIND,
            Reason::Conflict,
            &[conflicts, deferred_taints].concat().join("; "),
        )
    } else if !deferred_taints.is_empty() {
        condition(KIND, Reason::TaintsWithheld, &deferred_taints.join("; "))
    } else if counts.is_behind(pool) {
        condition(
            KIND,
            Reason::InProgress,
            "some nodes have yet to be written to",
        )
    } else {
        let message = "every node that enroll selects has the pool's labels and taints";
        condition(KIND, Reason::Enrolled, message)
    }
}

/// `wanted` with its generation and times filled in, unless `current` already says the same.
pub fn update(
    current: &PoolStatus,
    mut wanted: PoolStatus,
    generation: i64,
    now: Timestamp,
) -> Option<PoolStatus> {
    for condition in &mut wanted.common.conditions {
        let mut earlier = current.common.conditions.iter();
        let same = earlier.find(|old| old.kind == condition.kind && old.status == condition.status);
        condition.observed_generation = generation;
        condition.last_transition_time = match same {
            Some(old) => old.last_transition_time.clone(),
            None => format!("{now:.0}"),
        };
    }
    (wanted != *current).then_some(wanted)
}

//! What the status of each policy and pool should say.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::domain::enroll::{self, Census, Moment};
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::policy::{
    Condition, Policy, PolicySet, Pool, PoolStatus, ResourceStatus, Settings,
};
use crate::domain::wording::{clipped, counted, listed};

/// Each message, with the nodes that it is about.
type ByMessage<'a> = BTreeMap<String, BTreeSet<&'a str>>;

/// What is known of the nodes.
pub struct Survey<'a> {
    censuses: BTreeMap<&'a str, Census>,
    withheld: BTreeMap<String, ByMessage<'a>>,
    conflicts: BTreeMap<String, ByMessage<'a>>,
    /// Pools with a node that the watch has yet to write to.
    behind: BTreeSet<&'a str>,
}

impl<'a> Survey<'a> {
    pub fn take(set: &'a PolicySet, nodes: &[&'a Node], daemon_sets: &[&DaemonSet]) -> Self {
        let censuses = set
            .pools()
            .map(|pool| {
                (
                    pool.name.as_str(),
                    Census::take(pool, nodes.iter().copied()),
                )
            })
            .collect();
        let mut survey = Self {
            censuses,
            withheld: BTreeMap::new(),
            conflicts: BTreeMap::new(),
            behind: BTreeSet::new(),
        };
        for node in nodes {
            let plan = enroll::plan(node, set, Moment::Watch(daemon_sets));
            if plan.changes(node) {
                survey.behind.extend(
                    set.pools()
                        .filter(|pool| enroll::enrolls(pool, node))
                        .map(|pool| pool.name.as_str()),
                );
            }
            for (all, found) in [
                (&mut survey.withheld, plan.withheld),
                (&mut survey.conflicts, plan.conflicts),
            ] {
                for enroll::Unwritten { pool, why } in found {
                    all.entry(pool)
                        .or_default()
                        .entry(why)
                        .or_default()
                        .insert(&node.name);
                }
            }
        }
        survey
    }

    pub fn census(&self, pool: &str) -> Option<Census> {
        self.censuses.get(pool).copied()
    }

    pub fn withheld(&self, pool: &str) -> Vec<String> {
        sentences(self.withheld.get(pool))
    }

    pub fn conflicts(&self, pool: &str) -> Vec<String> {
        sentences(self.conflicts.get(pool))
    }
}

fn sentences(messages: Option<&ByMessage<'_>>) -> Vec<String> {
    messages
        .into_iter()
        .flatten()
        .map(|(message, nodes)| format!("on {}: {message}", listed(nodes)))
        .collect()
}

fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Condition {
    Condition {
        kind: kind.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: reason.into(),
        message: clipped(message, 2000).into(),
        ..Condition::default()
    }
}

fn with(conditions: Vec<Condition>) -> PoolStatus {
    PoolStatus {
        common: ResourceStatus { conditions },
        ..PoolStatus::default()
    }
}

/// Ready says only that the resource was accepted, since `helm --wait` fails on `Ready=False`.
fn accepted() -> Condition {
    condition(
        "Ready",
        true,
        "Accepted",
        "the resource is valid and in use",
    )
}

pub fn of_invalid(problems: &str) -> PoolStatus {
    with(vec![condition("Ready", false, "Invalid", problems)])
}

pub fn of_policy(policy: &Policy, set: &PolicySet, survey: Option<&Survey<'_>>) -> PoolStatus {
    let pools: BTreeSet<&str> = policy
        .spec
        .all_settings()
        .filter_map(Settings::pool_name)
        .collect();
    let missing: Vec<_> = pools
        .iter()
        .filter(|name| set.pool(name).is_none())
        .collect();
    let is_empty = |name: &&&str| {
        survey
            .and_then(|survey| survey.census(name))
            .is_some_and(|census| census.nodes == 0)
    };
    let empty: Vec<_> = pools.iter().filter(is_empty).collect();
    let (holds, reason, message) = if !missing.is_empty() {
        (
            false,
            "PoolNotFound",
            format!(
                "no valid BerthPool is named {}, so that placement is left undone",
                listed(missing)
            ),
        )
    } else if !empty.is_empty() {
        (
            false,
            "PoolEmpty",
            format!(
                "the pool {} has no nodes, so pods that require it stay Pending",
                listed(empty)
            ),
        )
    } else {
        (
            true,
            "Available",
            "every pool that the policy names exists".into(),
        )
    };
    with(
        [accepted()]
            .into_iter()
            .chain(
                (!pools.is_empty()).then(|| condition("PoolsAvailable", holds, reason, &message)),
            )
            .collect(),
    )
}

/// `may_write_nodes` is None until it is known.
pub fn of_pool(
    pool: &Pool,
    survey: Option<&Survey<'_>>,
    may_write_nodes: Option<bool>,
) -> PoolStatus {
    let census = survey.and_then(|survey| survey.census(&pool.name));
    let mut status = with(vec![accepted()]);
    let conditions = &mut status.common.conditions;
    conditions.extend(census.map(|census| match census.nodes {
        0 => condition(
            "HasNodes",
            false,
            "NoNodes",
            "no node matches nodeSelector or enroll",
        ),
        nodes => condition(
            "HasNodes",
            true,
            "NodesFound",
            &format!("the pool has {}", counted(nodes, "node")),
        ),
    }));
    conditions.extend(match (&pool.spec.enroll, may_write_nodes, survey) {
        (Some(_), Some(false), _) => {
            let message =
                "Berth has no right to write nodes; set the chart's enroll.enabled to true";
            Some(condition("Enrolled", false, "NotPermitted", message))
        }
        (Some(_), Some(true), Some(survey)) => Some(enrolled(&pool.name, survey)),
        _ => None,
    });
    (status.nodes, status.ready) = (census.map(|c| c.nodes), census.map(|c| c.ready));
    (status.cordoned, status.untainted) = (census.map(|c| c.cordoned), census.map(|c| c.untainted));
    status
}

fn enrolled(pool: &str, survey: &Survey<'_>) -> Condition {
    let (conflicts, mut withheld) = (survey.conflicts(pool), survey.withheld(pool));
    if !withheld.is_empty() {
        withheld.push(format!("run `berth pool enroll {pool}`"));
    }
    let (reason, message) = match (conflicts.is_empty(), withheld.is_empty()) {
        (false, _) => ("Conflict", [conflicts, withheld].concat().join("; ")),
        (_, false) => ("TaintsWithheld", withheld.join("; ")),
        _ if survey.behind.contains(pool) => {
            ("InProgress", "some nodes have yet to be written to".into())
        }
        _ => (
            "Enrolled",
            "every node that enroll selects has the pool's labels and taints".into(),
        ),
    };
    condition("Enrolled", reason == "Enrolled", reason, &message)
}

/// `wanted` with its generation and times filled in, unless `current` already says the same.
pub fn update(
    current: &PoolStatus,
    mut wanted: PoolStatus,
    generation: i64,
    now: Timestamp,
) -> Option<PoolStatus> {
    for condition in &mut wanted.common.conditions {
        let same = current
            .common
            .conditions
            .iter()
            .find(|old| old.kind == condition.kind && old.status == condition.status);
        condition.observed_generation = generation;
        condition.last_transition_time = same.map_or_else(
            || format!("{now:.0}"),
            |old| old.last_transition_time.clone(),
        );
    }
    (wanted != *current).then_some(wanted)
}

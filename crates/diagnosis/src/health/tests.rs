use berth_admission::fixtures::{node, now, resources};
use berth_admission::policy::PoolStatus;
use jiff::SignedDuration;

use super::*;

const POOL: &str = "nodeSelector: {pool: infra}";
const MEMBER: &str = "metadata: {labels: {pool: infra}}";

/// Each condition but Ready, as `Type=Status/Reason`.
fn brief(status: &PoolStatus) -> String {
    let conditions = status.common.conditions.iter().skip(1);
    let words: Vec<_> = conditions
        .map(|c| format!("{}={}/{}", c.kind, c.status, c.reason))
        .collect();
    words.join(" ")
}

#[test]
fn a_policys_pools() {
    let placed = "defaults: {pool: infra}";
    for (name, policy, pool, fields, expected) in [
        (
            "it names none",
            "defaults: {notReadySeconds: 1}",
            POOL,
            "",
            "",
        ),
        (
            "it has a node",
            placed,
            POOL,
            MEMBER,
            "PoolsAvailable=True/Available",
        ),
        (
            "it has none",
            placed,
            POOL,
            "",
            "PoolsAvailable=False/PoolEmpty",
        ),
        (
            "its node is dead",
            placed,
            POOL,
            &format!("{MEMBER}, status: {{conditions: []}}"),
            "PoolsAvailable=False/NoReadyNodes",
        ),
        (
            "it doesn't exist",
            placed,
            "",
            MEMBER,
            "PoolsAvailable=False/PoolNotFound",
        ),
    ] {
        let set = resources(policy, pool);
        let node = node("a", fields);
        let counts = PoolCounts::take(&set, &[&node], &[]);
        let status = of_policy(set.policies().next().unwrap(), &set, Some(&counts), None);
        assert_eq!(brief(&status), expected, "{name}");
    }
}

#[test]
fn a_pools_enrollment() {
    let tainted = |taint: &str| format!("{MEMBER}, spec: {{taints: [{{key: k, {taint}}}]}}");
    let done = tainted("effect: NoSchedule");
    let other_value = tainted("value: own, effect: NoSchedule");
    for (name, effect, fields, may_write, expected) in [
        ("rights not yet known", "NoSchedule", MEMBER, None, ""),
        (
            "no right",
            "NoSchedule",
            MEMBER,
            Some(false),
            "Enrolled=False/NotPermitted",
        ),
        (
            "a taint to write",
            "NoSchedule",
            MEMBER,
            Some(true),
            "Enrolled=False/InProgress",
        ),
        (
            "a taint that evicts",
            "NoExecute",
            MEMBER,
            Some(true),
            "Enrolled=False/TaintsWithheld",
        ),
        (
            "the node's own value",
            "NoSchedule",
            &other_value,
            Some(true),
            "Enrolled=False/Conflict",
        ),
        (
            "all written",
            "NoSchedule",
            &done,
            Some(true),
            "Enrolled=True/Enrolled",
        ),
    ] {
        let spec = format!(
            "{POOL}, enroll: {{matchLabels: {{pool: infra}}}}, taints: [{{key: k, effect: {effect}}}]"
        );
        let set = resources("", &spec);
        let node = node("a", fields);
        let counts = PoolCounts::take(&set, &[&node], &[]);
        let status = of_pool(set.pool("infra").unwrap(), Some(&counts), may_write);
        assert_eq!(
            brief(&status),
            format!("HasNodes=True/NodesFound {expected}").trim(),
            "{name}"
        );
    }
}

#[test]
fn nodes_that_are_not_known_are_not_counted_as_none() {
    let set = resources("defaults: {pool: infra}", POOL);
    let status = of_pool(set.pool("infra").unwrap(), None, None);
    assert_eq!((brief(&status).as_str(), status.nodes), ("", None));
}

#[test]
fn a_status_is_written_only_when_it_differs() {
    let current = update(&PoolStatus::default(), of_invalid("a"), 1, now()).unwrap();
    let valid = of_pool(resources("", POOL).pool("infra").unwrap(), None, None);
    for (name, wanted, generation, transition) in [
        ("the same", of_invalid("a"), 1, None),
        (
            "a new generation",
            of_invalid("a"),
            2,
            Some("2030-01-01T12:00:00Z"),
        ),
        (
            "a new message",
            of_invalid("b"),
            1,
            Some("2030-01-01T12:00:00Z"),
        ),
        ("a new status", valid, 1, Some("2030-01-01T13:00:00Z")),
    ] {
        let written = update(
            &current,
            wanted,
            generation,
            now() + SignedDuration::from_hours(1),
        );
        let time = written
            .as_ref()
            .map(|status| &*status.common.conditions[0].last_transition_time);
        assert_eq!(time, transition, "{name}");
    }
}

#[test]
fn a_pool_with_no_nodes_is_drained_only_if_it_had_some() {
    for (name, earlier, generation, expected) in [
        ("a misspelt selector", None, 1, "NoNodes"),
        (
            "a round later",
            Some(ConditionReason::NoNodes),
            1,
            "NoNodes",
        ),
        (
            "no controller saw any",
            Some(ConditionReason::NoController),
            1,
            "NoNodes",
        ),
        (
            "they went in mid-drain",
            Some(ConditionReason::InProgress),
            1,
            "Drained",
        ),
        (
            "they went afterwards",
            Some(ConditionReason::Drained),
            1,
            "Drained",
        ),
        (
            "its selector was edited",
            Some(ConditionReason::Blocked),
            2,
            "NoNodes",
        ),
    ] {
        let current = earlier
            .map(|reason| ControllerCondition::Drain.status(reason, ""))
            .and_then(|status| update(&PoolStatus::default(), status, 1, now()))
            .unwrap_or_default();
        let relabelled = drained::without_nodes(&current, generation, true);
        assert_eq!(relabelled.common.conditions[0].reason, "NoNodes", "{name}");
        let status = drained::without_nodes(&current, generation, false);
        assert_eq!(status.common.conditions[0].reason, expected, "{name}");
    }
}

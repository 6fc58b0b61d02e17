use std::time::Duration;

use berth_admission::fixtures::{now, owned_by, parsed, pod, viewed};

use crate::*;

const BARE: &str = "metadata: {ownerReferences: null}";
const EMPTY_DIR: &str = "spec: {volumes: [{name: v, emptyDir: {}}]}";
const UNREADY: &str = "status: {conditions: []}";
const DELETED_A_MINUTE_AGO: &str = "metadata: {deletionTimestamp: '2030-01-01T11:59:00Z'}";

fn budget(name: &str, spec: &str, status: &str) -> DisruptionBudget {
    parsed(&format!(
        "metadata: {{namespace: shop, name: {name}, generation: 2}}, \
         spec: {{selector: {{matchLabels: {{app: web}}}}, {spec}}}, status: {{{status}}}"
    ))
}

/// The lists that the pod ends up in.
fn fate(fields: &str, budgets: Vec<DisruptionBudget>, change: fn(&mut EvictionOptions)) -> String {
    let mut options = EvictionOptions {
        ignore_daemon_sets: true,
        ..EvictionOptions::default()
    };
    change(&mut options);
    let pods = vec![viewed(&pod(fields), DrainPod::of)];
    let plan = EvictionPlan::make(
        pods,
        &["shop/agent".into()].into(),
        &budgets,
        &options,
        &step_clock::StepClock::new(now()),
    );
    let mut lists = Vec::new();
    lists.extend(plan.evict.iter().map(|_| "evict".to_owned()));
    lists.extend(
        plan.stay
            .iter()
            .map(|entry| format!("stay {:?}", entry.reason)),
    );
    lists.extend(
        plan.blockers
            .iter()
            .map(|entry| format!("{:?}", entry.reason)),
    );
    lists.extend(plan.may_return.iter().map(|_| "may return".to_owned()));
    lists.join(", ")
}

#[test]
fn which_pods_go_stay_or_block() {
    type Row<'a> = (&'a str, &'a str, fn(&mut EvictionOptions), &'a str);
    let daemon = owned_by("DaemonSet", "agent");
    let orphan = owned_by("DaemonSet", "gone");
    let finished_daemon = format!("{daemon}, status: {{phase: Failed}}");
    let finished_bare = format!("{BARE}, {EMPTY_DIR}, status: {{phase: Succeeded}}");
    let bare_with_data = format!("{BARE}, {EMPTY_DIR}");
    let rows: &[Row<'_>] = &[
        ("a Deployment's pod", "", |_| {}, "evict"),
        ("a DaemonSet's pod", &daemon, |_| {}, "stay DaemonSet"),
        (
            "DaemonSets not ignored",
            &daemon,
            |o| o.ignore_daemon_sets = false,
            "DaemonSet",
        ),
        (
            "a finished DaemonSet pod",
            &finished_daemon,
            |_| {},
            "evict",
        ),
        (
            "its DaemonSet is gone",
            &orphan,
            |_| {},
            "DaemonSetGone(\"shop/gone\")",
        ),
        ("the same, forced", &orphan, |o| o.force = true, "evict"),
        (
            "a mirror pod",
            "metadata: {annotations: {kubernetes.io/config.mirror: x}}",
            |_| {},
            "stay MirrorPod",
        ),
        ("a bare pod", BARE, |_| {}, "NoController"),
        ("a bare pod, forced", BARE, |o| o.force = true, "evict"),
        ("emptyDir", EMPTY_DIR, |_| {}, "EmptyDir"),
        (
            "force gives up no data",
            EMPTY_DIR,
            |o| o.force = true,
            "EmptyDir",
        ),
        (
            "emptyDir, given up",
            EMPTY_DIR,
            |o| o.delete_empty_dir = true,
            "evict",
        ),
        (
            "two blockers",
            &bare_with_data,
            |_| {},
            "EmptyDir, NoController",
        ),
        (
            "a finished pod loses nothing",
            &finished_bare,
            |_| {},
            "evict",
        ),
        (
            "a leaving pod is waited for",
            DELETED_A_MINUTE_AGO,
            |_| {},
            "evict",
        ),
        (
            "not yet overdue",
            DELETED_A_MINUTE_AGO,
            |o| o.skip_wait = Some(Duration::from_secs(61)),
            "evict",
        ),
        (
            "overdue",
            DELETED_A_MINUTE_AGO,
            |o| o.skip_wait = Some(Duration::from_secs(59)),
            "stay LongDeleted",
        ),
        (
            "it tolerates a cordon",
            "spec: {tolerations: [{operator: Exists}]}",
            |_| {},
            "evict, may return",
        ),
    ];
    for (name, fields, change, expected) in rows {
        assert_eq!(fate(fields, Vec::new(), *change), *expected, "{name}");
    }
}

#[test]
fn which_budgets_can_never_allow_an_eviction() {
    let full = "observedGeneration: 2, expectedPods: 2, desiredHealthy: 2, currentHealthy: 2";
    let short = "observedGeneration: 2, expectedPods: 2, desiredHealthy: 2, currentHealthy: 1";
    let spare = "observedGeneration: 2, expectedPods: 3, desiredHealthy: 2, currentHealthy: 2";
    let stale = "observedGeneration: 1, expectedPods: 2, desiredHealthy: 2, currentHealthy: 2";
    let always = "minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow";
    for (name, fields, spec, status, blocks) in [
        ("none unavailable", "", "maxUnavailable: 0", "", true),
        ("0% unavailable", "", "maxUnavailable: 0%", "", true),
        ("all available", "", "minAvailable: 100%", "", true),
        ("as many as there are", "", "minAvailable: 2", full, true),
        ("only used up for now", "", "minAvailable: 2", spare, false),
        ("a stale status", "", "minAvailable: 2", stale, false),
        (
            "an unready pod, budget met",
            UNREADY,
            "minAvailable: 2",
            full,
            false,
        ),
        (
            "an unready pod, budget unmet",
            UNREADY,
            "minAvailable: 2",
            short,
            true,
        ),
        (
            "an unready pod, always allowed",
            UNREADY,
            always,
            short,
            false,
        ),
        (
            "a Pending pod",
            "status: {phase: Pending}",
            "maxUnavailable: 0",
            "",
            false,
        ),
        (
            "another app",
            "metadata: {labels: {app: db}}",
            "maxUnavailable: 0",
            "",
            false,
        ),
        (
            "another namespace",
            "metadata: {namespace: other}",
            "maxUnavailable: 0",
            "",
            false,
        ),
    ] {
        let expected = if blocks {
            "StrictBudget(\"shop/b\")"
        } else {
            "evict"
        };
        assert_eq!(
            fate(fields, vec![budget("b", spec, status)], |_| {}),
            expected,
            "{name}"
        );
    }
}

#[test]
fn two_budgets_block_until_deletion_is_allowed() {
    let two = || {
        vec![
            budget("a", "minAvailable: 0", ""),
            budget("b", "minAvailable: 0", ""),
        ]
    };
    assert_eq!(
        fate("", two(), |_| {}),
        r#"SeveralBudgets(["shop/a", "shop/b"])"#
    );
    assert_eq!(
        fate("", two(), |o| o.delete_after = Some(Duration::ZERO)),
        "evict"
    );
}

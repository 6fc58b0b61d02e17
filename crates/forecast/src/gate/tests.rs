use berth_admission::decide::Rules;
use berth_admission::fixtures::{merged, node_object, owned_by, pod};
use berth_scheduler::fixtures::snapshot;
use serde_json::{Value, json};

use super::*;
use crate::outage::{FailureKind, Forecaster, Scenario, SyncedWaits, Timing};

/// The gate on the failure of each node, for one pod that is down for 368 s unless `fields` say otherwise.
fn judge(fields: &str, seconds: i64, baseline: &Baseline) -> (GateResult, Value) {
    let rules = Rules::default();
    let snapshot = snapshot(
        &[node_object("a", ""), node_object("b", ""), pod(fields)],
        &rules,
    );
    let scenarios = Scenario::each(FailureKind::Node, &snapshot, &rules.set);
    let timing = Timing::new(&Default::default(), None);
    let mut failures = Forecaster::new(snapshot.clone(), &rules, timing, SyncedWaits::default())
        .sweep(&scenarios, || {});
    let limits = Limits {
        default_seconds: seconds,
        namespaces: Default::default(),
    };
    let result = GateResult::judge(
        &mut failures,
        &limits,
        baseline,
        limits.missed_already(&snapshot, &Default::default()),
        |kind, _| kind == FailureKind::Node,
    );
    let json = json!({"failures": failures, "errors": [], "gate": result});
    (result, json)
}

const FOREVER: &str = "spec: {tolerations: [{operator: Exists, effect: NoExecute}]}";

#[test]
fn what_passes() {
    let annotated =
        |value: &str| format!("metadata: {{annotations: {{berth.dev/max-outage: {value}}}}}");
    for (name, fields, seconds, expected) in [
        ("at the limit", "", 368, (0, 0, 0)),
        ("a second over it", "", 367, (1, 0, 0)),
        ("no end", FOREVER, 99_999, (1, 0, 0)),
        ("a Job", &owned_by("Job", "j"), 1, (0, 0, 0)),
        ("its own longer limit", &annotated("10m"), 60, (0, 1, 0)),
        ("its own shorter limit", &annotated("1m"), 600, (1, 0, 0)),
        (
            "any",
            &format!("{}, {FOREVER}", annotated("any")),
            60,
            (0, 1, 0),
        ),
        ("a malformed limit", &annotated("forever"), 60, (1, 0, 1)),
    ] {
        let (result, json) = judge(fields, seconds, &Baseline::default());
        let found = (
            result.failing.len(),
            result.loosened.len(),
            result.invalid_annotations.len(),
        );
        assert_eq!(found, expected, "{name}");
        assert_eq!(
            json["failures"][0]["workloads"][0]["passes"],
            expected.0 == 0,
            "{name}"
        );
    }
}

#[test]
fn what_a_baseline_excuses() {
    let quick = "spec: {tolerations: []}";
    for (name, then, kind, now, expected) in [
        ("the same miss", "", "Node", "", (0, 1, 0)),
        (
            "on another node",
            "",
            "Node",
            "spec: {nodeName: b}",
            (0, 1, 0),
        ),
        ("it no longer ends", "", "Node", FOREVER, (1, 0, 0)),
        ("it never ended", FOREVER, "Node", FOREVER, (0, 1, 0)),
        ("it ends now", FOREVER, "Node", "", (0, 1, 0)),
        ("another kind of failure", "", "Zone", "", (1, 0, 0)),
        ("it passed then", quick, "Node", "", (1, 0, 0)),
        ("it passes now", "", "Node", quick, (0, 0, 1)),
        ("a kind that was not tried", "", "Zone", quick, (0, 0, 0)),
        (
            "another workload",
            "",
            "Node",
            &owned_by("ReplicaSet", "api-h"),
            (1, 0, 1),
        ),
    ] {
        let mut earlier = judge(then, 120, &Baseline::default()).1;
        earlier["failures"][0]["kind"] = kind.into();
        let (result, _) = judge(now, 120, &Baseline::parse(&earlier.to_string()).unwrap());
        let found = (
            result.failing.len(),
            result.in_baseline.len(),
            result.no_longer_needed.len(),
        );
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn a_gate_that_used_a_baseline_can_be_the_next_one() {
    let mut baseline = Baseline::default();
    for expected in [1, 0, 0] {
        let (result, json) = judge("", 120, &baseline);
        assert_eq!(result.failing.len(), expected);
        baseline = Baseline::parse(&json.to_string()).unwrap();
    }
}

#[test]
fn a_baseline_that_would_excuse_too_much_is_refused() {
    let good = judge("", 120, &Baseline::default()).1;
    let without = |field: &str| {
        let mut json = good.clone();
        json["failures"][0]["workloads"][0]
            .as_object_mut()
            .unwrap()
            .remove(field);
        json
    };
    for (json, said) in [
        (without("passes"), "without a gate"),
        (without("seconds"), "missing field `seconds`"),
        (merged(good.clone(), "errors: [unread]"), "incomplete"),
        (json!({}), "missing field `failures`"),
    ] {
        let error = Baseline::parse(&json.to_string()).unwrap_err().to_string();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn a_workload_that_is_down_fails_with_no_failure() {
    let pending = "spec: {nodeName: null}, status: {conditions: []}";
    let (result, json) = judge(pending, 600, &Baseline::default());
    assert_eq!(Vec::from_iter(result.failing), ["Deployment shop/web"]);
    let (result, _) = judge(pending, 600, &Baseline::parse(&json.to_string()).unwrap());
    assert_eq!((result.failing.len(), result.in_baseline.len()), (0, 1));
    let unlimited = format!("{pending}, metadata: {{annotations: {{berth.dev/max-outage: any}}}}");
    assert!(
        judge(&unlimited, 600, &Baseline::default())
            .0
            .failing
            .is_empty()
    );
}

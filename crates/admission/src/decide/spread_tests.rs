//! Which pods get a spread, and which have theirs relaxed.

use serde_json::{Value, json};

use super::*;
use crate::fixtures::{merged, node, owned_by, pod, resources, viewed};
use crate::model::Node;

const BOTH: &str =
    "spread: {topologyKeys: [zone, host], labelKeys: [cluster], relaxDuringOutage: true}";
const HARD: &str = "topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule";

fn rules(settings: &str, nodes: &[Node]) -> Rules {
    let set = resources(
        &format!("defaults: {{{settings}}}"),
        "nodeSelector: {pool: infra}, taints: [{key: infra, effect: NoSchedule}]",
    );
    Rules {
        nodes: NodeFacts::of(&set, nodes),
        set,
        ..Rules::default()
    }
}

/// A second pass must change nothing, and nor may the pod be out of sync once it runs.
fn admit(rules: &Rules, fields: &str) -> Value {
    let pass = |mut pod: Value| {
        let patch = viewed(&pod, |view| {
            rules.on_creation(view, |decision| decision.patch())
        });
        patch.apply_to(&mut pod).unwrap();
        pod
    };
    let new = merged(pod("spec: {nodeName: null}"), fields);
    let once = pass(new);
    assert_eq!(pass(once.clone()), once);
    viewed(&once, |view| {
        rules.afresh(view, |decision, _| {
            let update = update_in_place(decision);
            assert!(update.patch.is_empty() && !update.needs_restart);
        })
    });
    once
}

fn constraints(pod: &Value) -> Vec<Value> {
    pod["spec"]["topologySpreadConstraints"]
        .as_array()
        .cloned()
        .unwrap_or_default()
}

#[test]
fn which_pods_are_spread_and_by_which_labels() {
    let no_hash = "pod-template-hash: null";
    let stateful = format!(
        "metadata: {{ownerReferences: [{{kind: StatefulSet, name: db, controller: true}}], labels: {{{no_hash}, \
        controller-revision-hash: r, statefulset.kubernetes.io/pod-name: db-0, apps.kubernetes.io/pod-index: '0'}}}}"
    );
    let term = "preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]";
    for (name, fields, selector) in [
        ("a Deployment's", "", json!({"pod-template-hash": "h"})),
        (
            "labelKeys come first",
            "metadata: {labels: {cluster: db}}",
            json!({"cluster": "db"}),
        ),
        (
            "a Rollout's",
            &format!("metadata: {{labels: {{{no_hash}, rollouts-pod-template-hash: r}}}}"),
            json!({"rollouts-pod-template-hash": "r"}),
        ),
        ("a StatefulSet's", &stateful, json!({"app": "web"})),
        (
            "an empty anti-affinity",
            "spec: {affinity: {podAntiAffinity: {}}}",
            json!({"pod-template-hash": "h"}),
        ),
        (
            "no such label",
            &format!("metadata: {{labels: {{{no_hash}}}}}"),
            Value::Null,
        ),
        (
            "no controller",
            "metadata: {ownerReferences: null}",
            Value::Null,
        ),
        ("a daemon pod", &owned_by("DaemonSet", "agent"), Value::Null),
        ("nodeName", "spec: {nodeName: a}", Value::Null),
        (
            "anti-affinity",
            &format!("spec: {{affinity: {{podAntiAffinity: {{{term}}}}}}}"),
            Value::Null,
        ),
        (
            "pod affinity",
            &format!("spec: {{affinity: {{podAffinity: {{{term}}}}}}}"),
            Value::Null,
        ),
        (
            "a preference",
            &format!("spec: {{affinity: {{nodeAffinity: {{{term}}}}}}}"),
            Value::Null,
        ),
        (
            "it opts out",
            "metadata: {annotations: {berth.dev/skip: spread}}",
            Value::Null,
        ),
    ] {
        let constraint = |key: &str| json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "nodeTaintsPolicy": "Honor", "labelSelector": {"matchLabels": selector}});
        let expected = if selector.is_null() {
            Vec::new()
        } else {
            vec![constraint("zone"), constraint("host")]
        };
        assert_eq!(
            constraints(&admit(&rules(BOTH, &[]), fields)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_key_is_left_out_while_a_node_that_the_pod_may_get_lacks_it() {
    let tainted = |labels: &str| {
        format!(
            "metadata: {{labels: {{host: a, {labels}}}}}, spec: {{taints: [{{key: infra, effect: NoSchedule}}]}}"
        )
    };
    for (name, node_fields, placement, keys) in [
        (
            "it has both",
            "metadata: {labels: {host: a, zone: a}}",
            "",
            "zone host",
        ),
        (
            "an untainted node",
            "metadata: {labels: {host: a}}",
            "",
            "host",
        ),
        ("a tainted one", &tainted(""), "", "zone host"),
        (
            "a member of another pool",
            &tainted("pool: infra"),
            "",
            "zone host",
        ),
        (
            "a member of its pool",
            &tainted("pool: infra"),
            "pool: infra",
            "host",
        ),
        (
            "Berth's own preference",
            &tainted(""),
            "pool: infra, strength: Preferred",
            "",
        ),
    ] {
        let pod = admit(
            &rules(&format!("{BOTH}, {placement}"), &[node("a", node_fields)]),
            "",
        );
        let found: Vec<String> = constraints(&pod)
            .iter()
            .map(|one| one["topologyKey"].as_str().unwrap().into())
            .collect();
        assert_eq!(found.join(" "), keys, "{name}");
    }
}

#[test]
fn a_hard_spread_is_relaxed_only_during_an_outage() {
    let dead = "spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}";
    let cordoned = "spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}";
    let stateful = owned_by("StatefulSet", "db");
    for (name, node_fields, constraint, fields, expected) in [
        ("a dead node", dead, HARD, "", json!("Honor")),
        ("a cordon", cordoned, HARD, "", Value::Null),
        (
            "its own value",
            dead,
            &format!("{HARD}, nodeTaintsPolicy: Ignore"),
            "",
            json!("Ignore"),
        ),
        (
            "minDomains",
            dead,
            &format!("{HARD}, minDomains: 3"),
            "",
            Value::Null,
        ),
        (
            "a soft one",
            dead,
            "topologyKey: zone, whenUnsatisfiable: ScheduleAnyway",
            "",
            Value::Null,
        ),
        ("a StatefulSet's pod", dead, HARD, &stateful, Value::Null),
        (
            "it opts out",
            dead,
            HARD,
            "metadata: {annotations: {berth.dev/skip: spread}}",
            Value::Null,
        ),
    ] {
        let fields = format!("spec: {{topologySpreadConstraints: [{{{constraint}}}]}}, {fields}");
        let found = constraints(&admit(&rules(BOTH, &[node("a", node_fields)]), &fields));
        assert_eq!(
            (found.len(), &found[0]["nodeTaintsPolicy"]),
            (1, &expected),
            "{name}"
        );
    }
}

#[test]
fn nothing_is_taken_back_but_a_fresh_copy_starts_without_it() {
    let dead = node(
        "a",
        "spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}]}",
    );
    let relaxed = admit(
        &rules(BOTH, &[dead]),
        &format!("spec: {{topologySpreadConstraints: [{{{HARD}}}]}}"),
    );
    for pod in [relaxed, admit(&rules(BOTH, &[]), "")] {
        viewed(&pod, |view| {
            rules("spread: {}", &[]).on_creation(view, |decision| {
                assert!(decision.patch().is_empty());
                assert!(decision.applied.spread.is_some());
                assert_eq!(decision.draft.scheduling().spread, SpreadFields::default());
            })
        });
    }
}

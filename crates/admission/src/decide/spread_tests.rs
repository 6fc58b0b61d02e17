//! Which pods get a spread, and which have theirs relaxed.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::fixtures::map;
use crate::fixtures::now;
use crate::fixtures::{merged, node, owned_by, pod, resources, viewed};
use crate::model::Node;

const BOTH: &str = "spread: {topologyKeys: [topology.kubernetes.io/zone, kubernetes.io/hostname], labelKeys: [cluster], relaxDuringOutage: true}";
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const HARD: &str = "topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule";

fn rules(settings: &str, nodes: &[Node]) -> Rules {
    let set = resources(
        &format!("defaults: {{{settings}}}"),
        "nodeSelector: {pool: infra}, taints: [{key: infra, effect: NoSchedule}]",
    );
    Rules {
        nodes: NodeFacts::of(&set, nodes).with_outage(nodes.iter().cloned().map(Arc::new), now),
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
            vec![constraint(ZONE), constraint(HOST)]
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
            "metadata: {{labels: {{{labels}}}}}, spec: {{taints: [{{key: infra, effect: NoSchedule}}]}}"
        )
    };
    for (name, node_fields, placement, keys) in [
        (
            "it has both",
            "metadata: {labels: {topology.kubernetes.io/zone: a}}",
            "",
            "zone host",
        ),
        ("an untainted node", "", "", "host"),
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
            .map(|one| {
                one["topologyKey"]
                    .as_str()
                    .unwrap()
                    .replace(ZONE, "zone")
                    .replace(HOST, "host")
            })
            .collect();
        assert_eq!(found.join(" "), keys, "{name}");
    }
}

#[test]
fn a_hard_spread_is_relaxed_only_during_an_outage() {
    let dead = "metadata: {labels: {zone: a}}, spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}";
    let cordoned = "metadata: {labels: {zone: a}}, spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}";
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
fn a_spread_is_relaxed_only_where_that_helps_and_hides_no_pod() {
    let member = |zone: usize, state: char| {
        let (taint, ready, since) = match state {
            'c' => ("node.kubernetes.io/unschedulable", "True", "11:00:00"),
            'j' => ("node.kubernetes.io/not-ready", "False", "11:00:00"),
            'n' => ("node.kubernetes.io/not-ready", "False", "11:59:00"),
            'd' => ("node.kubernetes.io/unreachable", "Unknown", "11:59:00"),
            'e' => ("node.kubernetes.io/unreachable", "Unknown", "11:55:00"),
            's' => (crate::model::taint::SILENT, "True", "11:00:00"),
            _ => ("", "True", "11:00:00"),
        };
        let taints = if taint.is_empty() {
            String::new()
        } else {
            format!("{{key: {taint}, effect: NoSchedule}}")
        };
        node(
            "a",
            &format!(
                "metadata: {{labels: {{zone: z{zone}}}, creationTimestamp: '2030-01-01T11:00:00Z'}}, spec: {{taints: [{taints}]}}, \
             status: {{conditions: [{{type: Ready, status: '{ready}', lastTransitionTime: '2030-01-01T{since}Z'}}]}}"
            ),
        )
    };
    // Open, cordoned, joining, not ready, silent, dead, and dead for as long as the pod waits.
    for (zones, is_relaxed) in [
        ("o o d", true),
        ("o o nc", true),
        ("oj c d", true),
        ("o o do", false),
        ("o o eo", false),
        ("o o j", false),
        ("o o c", false),
        ("oc o d", false),
        ("od o d", false),
        ("oc o e", true),
        ("o o s", true),
        ("o o so", false),
        ("oc o s", false),
    ] {
        let zoned = zones.split(' ').enumerate();
        let nodes = Vec::from_iter(
            zoned.flat_map(|(zone, states)| states.chars().map(move |state| member(zone, state))),
        );
        let pod = admit(
            &rules(BOTH, &nodes),
            &format!("spec: {{topologySpreadConstraints: [{{{HARD}}}]}}"),
        );
        assert_eq!(
            constraints(&pod)[0]["nodeTaintsPolicy"] == "Honor",
            is_relaxed,
            "{zones}"
        );
    }
}

#[test]
fn a_pod_keeps_the_schedulers_default_spread() {
    let pod = admit(
        &rules(&format!("spread: {{topologyKeys: [{ZONE}]}}"), &[]),
        "",
    );
    let skews = constraints(&pod)
        .iter()
        .map(|one| json!([one["topologyKey"], one["maxSkew"]]))
        .collect::<Value>();
    assert_eq!(skews, json!([[ZONE, 1], [HOST, 3]]));
}

#[test]
fn a_second_pass_takes_back_what_is_no_longer_due() {
    let again = |rules: &Rules, pod: &Value| {
        constraints(&admit(
            rules,
            pod.to_string()
                .trim_start_matches('{')
                .strip_suffix('}')
                .unwrap(),
        ))
    };
    let dead = node(
        "a",
        "metadata: {labels: {zone: a}}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}]}",
    );
    let relaxed = admit(
        &rules(BOTH, &[dead]),
        &format!("spec: {{topologySpreadConstraints: [{{{HARD}}}]}}"),
    );
    assert_eq!(constraints(&relaxed)[0]["nodeTaintsPolicy"], "Honor");
    assert_eq!(again(&rules(BOTH, &[]), &relaxed), [map(HARD)]);

    let spread = admit(&rules(BOTH, &[]), "");
    assert!(again(&rules("spread: {}", &[]), &spread).is_empty());
    let by_zone = rules(&format!("spread: {{topologyKeys: [{ZONE}]}}"), &[]);
    assert_eq!(again(&by_zone, &spread), constraints(&admit(&by_zone, "")));
    for more in ["", "nodeTaintsPolicy: Honor"] {
        let theirs = map(&format!(
            "topologyKey: {ZONE}, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway, {more}"
        ));
        let mut pod = spread.clone();
        pod["spec"]["topologySpreadConstraints"]
            .as_array_mut()
            .unwrap()
            .push(theirs.clone());
        assert_eq!(again(&rules(BOTH, &[]), &pod), [theirs]);
    }
}

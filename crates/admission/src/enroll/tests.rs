//! Enrollment, from a node's JSON to the patched node.

use serde_json::{Value, json};

use super::*;
use crate::fixtures;
use crate::model::Node;
use crate::model::daemon_set::DaemonSet;
use crate::model::node::NodeView;
use crate::policy::PolicySet;
use crate::yaml::SourceFile;

fn pools(specs: &[(&str, &str)]) -> PolicySet {
    let document = |(name, spec): &(&str, &str)| {
        format!(
            "---\n{{apiVersion: berth.dev/v1, kind: BerthPool, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
        )
    };
    let bytes = specs.iter().map(document).collect::<String>().into_bytes();
    crate::policy::check(&[SourceFile {
        name: "pools".into(),
        bytes,
    }])
    .compile()
    .unwrap()
}

/// Applies the plan, and checks that a second one finds nothing to do.
fn enrolled(node: &mut Value, set: &PolicySet, moment: EnrollmentTime<'_>) -> EnrollmentPlan {
    let text = node.to_string();
    let view: NodeView<'_> = serde_json::from_str(&text).unwrap();
    let first = plan(&Node::from(&view), set, moment);
    first.patch(&view).apply_to(node).unwrap();
    let after = Node::parse(&node.to_string()).unwrap();
    assert!(!plan(&after, set, moment).changes(&after));
    first
}

fn taints(node: &Value) -> Vec<String> {
    Node::parse(&node.to_string())
        .unwrap()
        .taints
        .iter()
        .map(ToString::to_string)
        .collect()
}

const INFRA: &str = "nodeSelector: {node-role.kubernetes.io/infra: '', tier: a}, enroll: {matchLabels: {group: g}}, \
                     taints: [{key: k, value: v, effect: NoSchedule}, {key: k, effect: NoExecute}]";

fn bare() -> Value {
    json!({"metadata": {"name": "n", "labels": {"group": "g"}}})
}

#[test]
fn registration_gives_all_taints_and_only_labels_a_kubelet_may_set() {
    let mut node = bare();
    let set = pools(&[("infra", INFRA)]);
    enrolled(&mut node, &set, EnrollmentTime::Registration);
    assert_eq!(
        node["metadata"]["labels"],
        json!({"group": "g", "tier": "a"})
    );
    assert_eq!(taints(&node), ["k=v:NoSchedule", "k:NoExecute"]);
    enrolled(&mut node, &set, EnrollmentTime::Watch(&[]));
    assert_eq!(
        node["metadata"]["labels"]["node-role.kubernetes.io/infra"],
        ""
    );
}

#[test]
fn which_nodes_are_members() {
    let set = pools(&[("infra", INFRA)]);
    let selected = "node-role.kubernetes.io/infra: '', tier: a";
    let enrolled = "group: g";
    let control_plane = |labels| format!("{labels}, node-role.kubernetes.io/control-plane: ''");
    for (name, labels, expected) in [
        ("selected", selected, true),
        ("half selected", "tier: a", false),
        ("enrolled", enrolled, true),
        ("a selected control plane", &control_plane(selected), false),
        ("an enrolled control plane", &control_plane(enrolled), false),
    ] {
        let node = fixtures::node("n", &format!("metadata: {{labels: {{{labels}}}}}"));
        let found = is_member(set.pool("infra").unwrap(), &node);
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn the_first_record_format_is_read() {
    let record = r#"{"v":1,"pools":{"infra":{"labels":{"tier":"a"},"taints":[{"key":"k","value":"v","effect":"NoSchedule"}]}}}"#;
    let mut node = json!({
        "metadata": {"labels": {"tier": "a", "node-role.kubernetes.io/control-plane": ""}, "annotations": {"berth.dev/enrolled": record}},
        "spec": {"taints": [{"key": "k", "value": "v", "effect": "NoSchedule"}, {"key": "own", "effect": "NoExecute", "timeAdded": "t"}]},
    });
    enrolled(
        &mut node,
        &pools(&[("infra", INFRA)]),
        EnrollmentTime::Watch(&[]),
    );
    assert_eq!(
        node["metadata"],
        json!({"labels": {"node-role.kubernetes.io/control-plane": ""}, "annotations": {}})
    );
    assert_eq!(
        node["spec"]["taints"],
        json!([{"key": "own", "effect": "NoExecute", "timeAdded": "t"}])
    );
}

#[test]
fn the_watch_defers_what_would_evict_or_shut_out() {
    let mut node = bare();
    let set = pools(&[("infra", INFRA)]);
    let network = DaemonSet {
        name: "kube-system/cni".into(),
        ..DaemonSet::default()
    };
    let plan = enrolled(&mut node, &set, EnrollmentTime::Watch(&[&network]));
    assert_eq!(taints(&node), [""; 0]);
    assert_eq!(
        plan.deferred_taints[0].why,
        "k=v:NoSchedule would shut out DaemonSet kube-system/cni"
    );
    assert!(
        plan.deferred_taints[1]
            .why
            .starts_with("k:NoExecute would evict")
    );
}

#[test]
fn rival_pools_and_the_nodes_own_values_are_reported_and_left() {
    let rival = "nodeSelector: {tier: b}, enroll: {matchLabels: {group: g}}, taints: [{key: k, value: w, effect: NoSchedule}]";
    let mut node = bare();
    node["spec"] = json!({"taints": [{"key": "k", "value": "own", "effect": "NoExecute"}]});
    let plan = enrolled(
        &mut node,
        &pools(&[("infra", INFRA), ("rival", rival)]),
        EnrollmentTime::Registration,
    );
    assert_eq!(taints(&node), ["k=own:NoExecute"]);
    assert_eq!(node["metadata"]["labels"], json!({"group": "g"}));
    assert_eq!(plan.conflicts.len(), 5);
}

#[test]
fn an_edit_removes_only_berths_taints_and_a_deletion_none() {
    let mut node = bare();
    node["spec"] = json!({"taints": [{"key": "k", "effect": "NoExecute"}]});
    enrolled(
        &mut node,
        &pools(&[("infra", INFRA)]),
        EnrollmentTime::Registration,
    );
    for unrelated in [
        ("other", "nodeSelector: {a: b}"),
        ("infra", "nodeSelector: {tier: a}"),
    ] {
        enrolled(&mut node, &pools(&[unrelated]), EnrollmentTime::Watch(&[]));
        assert_eq!(taints(&node), ["k:NoExecute", "k=v:NoSchedule"]);
    }
    enrolled(
        &mut node,
        &pools(&[(
            "infra",
            "nodeSelector: {z: z}, enroll: {matchLabels: {group: g}}",
        )]),
        EnrollmentTime::Watch(&[]),
    );
    assert_eq!(taints(&node), ["k:NoExecute"]);
    assert_eq!(
        node["metadata"]["labels"],
        json!({"group": "g", "tier": "a", "z": "z"})
    );
}

#[test]
fn an_old_taint_stays_until_another_keeps_strangers_off() {
    let with = |effects: &[&str], value: &str| {
        let taints: Vec<String> = effects
            .iter()
            .map(|effect| format!("{{key: k, value: {value}, effect: {effect}}}"))
            .collect();
        let spec = format!(
            "nodeSelector: {{tier: a}}, enroll: {{matchLabels: {{group: g}}}}, taints: [{}]",
            taints.join(", ")
        );
        pools(&[("infra", &spec)])
    };
    let both = ["NoSchedule", "NoExecute"];
    let old = with(&both, "old");
    let network = DaemonSet {
        tolerations: old
            .pool("infra")
            .unwrap()
            .spec
            .taints
            .iter()
            .map(|taint| taint.toleration())
            .collect(),
        ..DaemonSet::default()
    };
    for (name, effects, daemon_sets, expected) in [
        (
            "a DaemonSet needs the old value",
            &both[..],
            &[&network][..],
            "k=old:NoSchedule k=old:NoExecute",
        ),
        ("only NoExecute", &both[1..], &[], "k=old:NoExecute"),
        (
            "the new NoSchedule does the job",
            &both[..],
            &[],
            "k=new:NoSchedule",
        ),
    ] {
        let mut node = bare();
        enrolled(
            &mut node,
            &with(effects, "old"),
            EnrollmentTime::Registration,
        );
        let new = with(effects, "new");
        enrolled(&mut node, &new, EnrollmentTime::Watch(daemon_sets));
        assert_eq!(taints(&node).join(" "), expected, "{name}");
        enrolled(
            &mut node,
            &new,
            EnrollmentTime::Request {
                pool: "infra",
                evicted: true,
            },
        );
        assert_eq!(
            taints(&node),
            Vec::from_iter(effects.iter().map(|effect| format!("k=new:{effect}"))),
            "{name}"
        );
    }
}

#[test]
fn a_fenced_node_stays_fenced_whatever_its_record_says() {
    let fence = json!({"key": "node.kubernetes.io/out-of-service", "value": "berth", "effect": "NoExecute"});
    let record = json!({"v": 1, "pools": {"infra": {"taints": [fence]}}}).to_string();
    let mut node = json!({"metadata": {"annotations": {"berth.dev/enrolled": record}}, "spec": {"taints": [fence]}});
    enrolled(
        &mut node,
        &pools(&[("infra", INFRA)]),
        EnrollmentTime::Watch(&[]),
    );
    assert_eq!(node["spec"]["taints"], json!([fence]));
}

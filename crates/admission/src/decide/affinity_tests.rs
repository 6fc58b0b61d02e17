//! The rules of `nodeAffinity`, and of a pod's OS.

use serde_json::Value;

use super::Reason::{self, *};
use super::{DecisionContext, NodeFacts, SchedulingFields, decide};
use crate::fixtures::{merged, pod, resources, viewed};
use crate::model::affinity::REQUIRED_FIELD;
use crate::model::labels::NamedLabels;
use crate::model::{ClusterDefault, Labels};

const NOT_SPOT: &str = "nodeAffinity: {required: [{key: pool, operator: NotIn, values: [spot]}]}";
const ADDED: &str = "add required node affinity pool NotIn (spot)";
const INFRA: &str = "nodeSelector: {pool: infra}";

/// What changes, and why.
fn admit(policy: &str, pod: &Value) -> (String, Vec<Reason>) {
    let set = resources(policy, INFRA);
    let context = DecisionContext {
        set: &set,
        covering: &set.covering("shop", &Labels::default()),
        nodes: NodeFacts::NO_CLUSTER,
        namespace: NamedLabels::new("shop", None),
        cluster_default: ClusterDefault::default(),
        running: false,
    };
    viewed(pod, |view| {
        let decision = decide(view, context);
        let mut after = pod.clone();
        decision.patch().apply_to(&mut after).unwrap();
        let changes = viewed(&after, |after| {
            SchedulingFields::of(view.spec).changes_to(&SchedulingFields::of(after.spec))
        });
        (
            changes.join("; "),
            decision.notes.iter().map(|note| note.reason).collect(),
        )
    })
}

fn with_spec(spec: &str) -> Value {
    merged(pod("spec: {nodeName: null}"), &format!("spec: {{{spec}}}"))
}

fn terms(each: &[&str]) -> String {
    let terms: Vec<_> = each
        .iter()
        .map(|one| format!("{{matchExpressions: [{one}]}}"))
        .collect();
    format!(
        "affinity: {{nodeAffinity: {{{REQUIRED_FIELD}: {{nodeSelectorTerms: [{}]}}}}}}",
        terms.join(", ")
    )
}

#[test]
fn a_pod_that_no_node_could_serve_is_a_conflict() {
    let spot = "{key: pool, operator: In, values: [spot]}";
    let disk = "{key: disk, operator: In, values: [ssd]}";
    for (spec, reason) in [
        (String::new(), None),
        ("nodeSelector: {pool: general}".into(), None),
        (terms(&[spot, disk]), None),
        (
            terms(&["{key: pool, operator: In, values: [spot, general]}"]),
            None,
        ),
        (terms(&[disk; 64]), None),
        ("nodeSelector: {pool: spot}".into(), Some(SelectorConflict)),
        (terms(&[spot]), Some(AffinityConflict)),
        (terms(&[spot, ""]), Some(AffinityConflict)),
        (
            terms(&[spot, disk]) + ", nodeSelector: {disk: hdd}",
            Some(AffinityConflict),
        ),
        (terms(&[disk; 65]), Some(AffinityConflict)),
    ] {
        for on_conflict in ["Keep", "Override", "Deny"] {
            let policy = format!(
                "defaults: {{{NOT_SPOT}, strength: Allowed, onConflict: {{placement: {on_conflict}}}}}"
            );
            let wanted = match reason {
                None => (ADDED.into(), vec![]),
                Some(_) if on_conflict == "Deny" => (String::new(), vec![Denied]),
                Some(reason) => (String::new(), vec![reason]),
            };
            assert_eq!(
                admit(&policy, &with_spec(&spec)),
                wanted,
                "{on_conflict}: {spec}"
            );
        }
    }
}

#[test]
fn pods_that_get_no_selector_get_no_affinity() {
    let policy = format!("defaults: {{{NOT_SPOT}}}");
    for (pod, reason) in [
        (with_spec("nodeName: a"), NodeName),
        (
            with_spec("nodeSelector: {kubernetes.io/hostname: a}"),
            Pinned,
        ),
        (
            with_spec("nodeSelector: {node-role.kubernetes.io/control-plane: ''}"),
            Pinned,
        ),
        (
            merged(
                with_spec(""),
                "metadata: {annotations: {berth.dev/skip: placement}}",
            ),
            Skipped,
        ),
    ] {
        assert_eq!(admit(&policy, &pod), (String::new(), vec![reason]));
    }
}

#[test]
fn it_resolves_with_the_rest_of_placement() {
    for (component, changes) in [
        ("unreachableSeconds: Unchanged", ADDED.into()),
        ("nodeAffinity: {}", String::new()),
        ("pool: infra", "add nodeSelector pool=infra".into()),
        (
            "nodeSelector: {a: b}",
            format!("add nodeSelector a=b; {ADDED}"),
        ),
    ] {
        let policy = format!("defaults: {{{NOT_SPOT}}}, components: [{{name: web, {component}}}]");
        assert_eq!(admit(&policy, &with_spec("")).0, changes, "{component}");
    }
}

#[test]
fn a_pods_os_counts_as_its_selector_and_is_never_overridden() {
    for settings in [
        "nodeSelector: {kubernetes.io/os: linux}",
        "nodeAffinity: {required: [{key: kubernetes.io/os, operator: In, values: [linux]}]}",
        "nodeAffinity: {required: [{key: beta.kubernetes.io/os, operator: NotIn, values: [windows]}]}",
    ] {
        for spec in [
            "os: {name: OS}",
            "nodeSelector: {beta.kubernetes.io/os: OS}",
        ] {
            for (on_conflict, reason) in [
                ("Keep", SelectorConflict),
                ("Override", SelectorConflict),
                ("Deny", Denied),
            ] {
                let policy =
                    format!("defaults: {{{settings}, onConflict: {{placement: {on_conflict}}}}}");
                let on = |os| admit(&policy, &with_spec(&spec.replace("OS", os)));
                assert_eq!(
                    on("windows"),
                    (String::new(), vec![reason]),
                    "{policy}; {spec}"
                );
                let (changes, reasons) = on("linux");
                assert!(
                    !changes.is_empty() && reasons.is_empty(),
                    "{policy}; {spec}"
                );
            }
        }
    }
}

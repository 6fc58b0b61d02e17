//! Which place gives a pod its settings.

use crate::support::judge::{Judge, defaulted};
use crate::support::objects::*;
use crate::support::*;

fn admit(specs: &[(&str, &str)], fields: &str) -> (Value, Value) {
    let policies: String = specs
        .iter()
        .map(|(name, spec)| policy(name, spec))
        .collect();
    let pools = pool(
        "one",
        "nodeSelector: {pool: one}, taints: [{key: one, effect: NoSchedule}]",
    ) + &pool("two", "nodeSelector: {pool: two}");
    Judge::new(&(pools + &policies)).create(&defaulted(pod("shop", "web", fields)))
}

#[test]
fn the_first_place_that_sets_a_setting_wins() {
    let both = "defaults: {notReadySeconds: 1, unreachableSeconds: 2}";
    let cases = [
        ("defaults: {notReadySeconds: 9}", [1, 2]),
        ("priority: 1, defaults: {notReadySeconds: 9}", [9, 2]),
        (
            "priority: 1, defaults: {notReadySeconds: Unchanged}",
            [300, 2],
        ),
        (
            "priority: 1, mode: Audit, defaults: {notReadySeconds: 9}",
            [1, 2],
        ),
        (
            "priority: 1, namespaces: [other], defaults: {notReadySeconds: 9}",
            [1, 2],
        ),
        (
            "priority: 1, namespaces: [shop], namespaceSelector: {matchLabels: {a: b}}, defaults: {notReadySeconds: 9}",
            [1, 2],
        ),
        (
            "priority: 1, namespaceSelector: {matchExpressions: [{key: a, operator: NotIn, values: [b]}]}, defaults: {notReadySeconds: 9}",
            [9, 2],
        ),
        (
            "priority: 1, defaults: {notReadySeconds: 9, unreachableSeconds: 9}, components: [{name: web, notReadySeconds: 7}, \
             {name: z, match: [{matchLabels: {app: web}}], notReadySeconds: 8, unreachableSeconds: 8}]",
            [7, 8],
        ),
    ];
    for (spec, expected) in cases {
        assert_eq!(
            waits(&admit(&[("b", spec), ("a", both)], "").0),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn placement_comes_from_one_policy_and_a_pool_inherits_nothing() {
    let defaults = "defaults: {pool: one, nodeSelector: {disk: ssd}, tolerations: [{key: extra}]}";
    let cases = [
        (
            "notReadySeconds: 1",
            "{pool: one, disk: ssd}",
            &["one:NoSchedule", "extra"][..],
        ),
        ("pool: two", "{pool: two}", &[]),
        ("pool: ''", "null", &[]),
        (
            "nodeSelector: {pool: own}",
            "{pool: own}",
            &["one:NoSchedule", "extra"],
        ),
        (
            "nodeSelector: {}, tolerations: []",
            "{pool: one}",
            &["one:NoSchedule"],
        ),
    ];
    for (settings, selector, tolerations) in cases {
        let spec = format!("{defaults}, components: [{{name: web, {settings}}}]");
        let (pod, _) = admit(
            &[
                ("a", &spec),
                ("b", "defaults: {nodeSelector: {low: x}, strength: Allowed}"),
            ],
            "",
        );
        assert_eq!(pod["spec"]["nodeSelector"], yaml(selector), "{settings}");
        assert_eq!(
            brief(&pod["spec"]["tolerations"])[2..],
            *tolerations,
            "{settings}"
        );
    }
}

#[test]
fn on_conflict_comes_from_the_policy_that_gave_the_value() {
    let strict = "defaults: {notReadySeconds: 1, onConflict: {failover: Deny}}";
    let policies = [("a", strict), ("b", "defaults: {unreachableSeconds: 2}")];
    let own = |key| format!("spec: {{tolerations: [{}]}}", wait(key, 600));
    assert_eq!(waits(&admit(&policies, &own(UNREACHABLE)).0), [1, 600]);
    let (_, response) = admit(&policies, &own(NOT_READY));
    assert_eq!(
        (
            &response["status"]["code"],
            &response["auditAnnotations"]["reasons"]
        ),
        (&json!(403), &json!("denied"))
    );
}

#[test]
fn components_match_by_name_label_owner_and_resource() {
    let owned = |kind: &str, labels: &str| {
        format!(
            "metadata: {{labels: {{{labels}}}, ownerReferences: [{{kind: {kind}, name: x, controller: true}}]}}"
        )
    };
    let labelled = |labels: &str| format!("metadata: {{labels: {{{labels}}}}}");
    let asks =
        "spec: {containers: [{name: a, resources: {requests: {example.com/gpu: 1}}}]}".to_owned();
    let cases = [
        ("name: x", labelled("app.kubernetes.io/name: x"), true),
        ("name: x", labelled("name: x"), false),
        ("name: pilot", labelled("app: istiod"), true),
        ("name: pilot", labelled("istio: pilot"), false),
        ("name: ingress", labelled("istio: ingress"), true),
        ("name: egress", labelled("istio: ingressgateway"), false),
        (
            "name: web, match: [{ownerKinds: [Job]}]",
            String::new(),
            false,
        ),
        (
            "name: x, match: [{ownerKinds: [Deployment]}]",
            owned("ReplicaSet", "pod-template-hash: h"),
            true,
        ),
        (
            "name: x, match: [{ownerKinds: [Deployment]}]",
            owned("ReplicaSet", ""),
            false,
        ),
        (
            "name: x, match: [{ownerKinds: [Job], matchLabels: {a: b}}]",
            owned("Job", ""),
            false,
        ),
        (
            "name: x, match: [{ownerKinds: [Job]}, {matchLabels: {a: b}}]",
            owned("Job", ""),
            true,
        ),
        (
            "name: x, match: [{matchExpressions: [{key: app, operator: In, values: [web]}]}]",
            String::new(),
            true,
        ),
        (
            "name: x, match: [{requests: [cpu, example.com/gpu]}]",
            asks.clone(),
            true,
        ),
        ("name: x, match: [{requests: [cpu]}]", asks, false),
    ];
    for (component, fields, matches) in cases {
        let (pod, _) = admit(
            &[(
                "a",
                &format!("components: [{{{component}, notReadySeconds: 1}}]"),
            )],
            &fields,
        );
        assert_eq!(waits(&pod)[0] == 1, matches, "{component} on {fields}");
    }
}

#[test]
fn replace_after_seconds_resolves_for_a_deployment_and_is_not_written() {
    let early = "defaults: {replaceAfterSeconds: 20}";
    let skip = "metadata: {annotations: {berth.dev/skip: surge}}";
    let never = "priority: 1, components: [{name: web, replaceAfterSeconds: Never}]";
    let audit = "priority: 1, mode: Audit, defaults: {replaceAfterSeconds: 40}";
    for (other, kind, fields, seconds, note) in [
        (
            "defaults: {notReadySeconds: Unchanged}",
            "Deployment",
            "",
            json!(20),
            "",
        ),
        (
            "priority: 1, defaults: {replaceAfterSeconds: 3600}",
            "Deployment",
            "",
            json!(3600),
            "",
        ),
        (never, "Deployment", "", Value::Null, ""),
        (
            audit,
            "Deployment",
            "",
            json!(20),
            "has been silent for 40s",
        ),
        (audit, "Deployment", skip, Value::Null, "opts out of surge"),
        (audit, "StatefulSet", "", Value::Null, ""),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("policies.yaml");
        std::fs::write(&file, policy("a", early) + &policy("b", other)).unwrap();
        let line = format!("explain -f - --policy {} -o json", file.display());
        let ran = process::berth(&line, workload(kind, "shop", "web", 1, fields).to_string());
        let shown = &ran.ok().json()["workloads"][0];
        assert_eq!(shown["replaceAfter"]["seconds"], seconds, "{other} {kind}");
        assert_eq!(shown["changed"], false);
        assert_has(&shown["notes"].to_string(), &[note]);
    }
    for (value, error) in [("14", "from 15 to 3600"), ("Unchanged", "or `Never`")] {
        let file = policy("a", &format!("defaults: {{replaceAfterSeconds: {value}}}"));
        process::berth("check -", file).expect(1, &[error]);
    }
}

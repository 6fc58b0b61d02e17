use std::collections::BTreeMap;
use std::time::Duration;

use berth_admission::fixtures::{node, now, parsed, pod, resources, viewed};
use berth_admission::model::namespace::{
    ALLOWED_TOLERATIONS, DEFAULT_TOLERATIONS, NODE_SELECTOR, Namespace,
};
use berth_admission::policy::{Kind, crd};
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_certificates::Identity;
use jiff::SignedDuration;

use super::certificate::Served;
use super::*;

const POOL: &str = "nodeSelector: {pool: infra}, taints: [{key: k, effect: NoSchedule}]";

fn configuration(annotations: &str) -> WebhookConfiguration {
    parsed(&format!(
        "metadata: {{name: berth, annotations: {{berth.dev/excluded-namespace-prefix: kube-, {annotations}}}}}, \
         webhooks: [{{name: pods.berth.dev, namespaceSelector: {{matchLabels: {{berth.dev/enabled: 'true'}}}}}}]"
    ))
}

/// Checks that are not ok must be exactly those `expected`, each a grade and some of its message.
#[track_caller]
fn assert_problems(name: &str, checks: &[Check], expected: &[(Grade, &str)]) {
    let problems: Vec<_> = checks
        .iter()
        .filter(|check| check.outcome != Grade::Ok)
        .collect();
    assert_eq!(problems.len(), expected.len(), "{name}: {problems:?}");
    for (check, (grade, part)) in problems.iter().zip(expected) {
        assert!(
            check.outcome == *grade && check.message.contains(part),
            "{name}: {check:?}"
        );
    }
}

fn one_namespace(
    name: &str,
    opted_in: bool,
    annotation: (&str, &str),
) -> BTreeMap<String, Namespace> {
    let enabled = if opted_in { "true" } else { "" };
    let labels = [
        ("kubernetes.io/metadata.name", name),
        ("berth.dev/enabled", enabled),
    ];
    let namespace = Namespace {
        labels: labels.into_iter().collect(),
        annotations: [annotation].into_iter().collect(),
        terminating: false,
    };
    BTreeMap::from([(name.into(), namespace)])
}

#[test]
fn namespaces_that_a_policy_names() {
    use Grade::*;
    let set = resources("namespaces: [shop], defaults: {notReadySeconds: 1}", "");
    let none_in_scope = (Failed, "no namespace is opted in");
    for (name, namespace, opted_in, asked_for, expected) in [
        ("opted in", "shop", true, false, &[][..]),
        (
            "not opted in",
            "shop",
            false,
            false,
            &[(Failed, "shop is not opted in"), none_in_scope],
        ),
        (
            "absent",
            "other",
            true,
            false,
            &[(Warning, "names shop, and there is no such")],
        ),
        ("another was asked for", "other", true, true, &[]),
        (
            "excluded",
            "kube-system",
            true,
            true,
            &[(Failed, "kube-system is excluded")],
        ),
    ] {
        let namespaces = one_namespace(namespace, opted_in, ("", ""));
        assert_problems(
            name,
            &namespaces::judge(&namespaces, asked_for, &configuration(""), &set),
            expected,
        );
    }
}

#[test]
fn annotations_that_undo_or_refuse_berths_change() {
    let placed = "defaults: {pool: infra}";
    let waits = "defaults: {notReadySeconds: 60}";
    let longer =
        r#"[{"key":"node.kubernetes.io/not-ready","operator":"Exists","effect":"NoExecute"}]"#;
    for (name, policy, annotation, expected) in [
        ("another key", placed, (NODE_SELECTOR, "zone=a"), None),
        (
            "another value",
            placed,
            (NODE_SELECTOR, "pool=x"),
            Some("placement would be left undone"),
        ),
        (
            "only preferred",
            "defaults: {pool: infra, strength: Preferred}",
            (NODE_SELECTOR, "pool=x"),
            None,
        ),
        (
            "only audited",
            "mode: Audit, defaults: {pool: infra}",
            (NODE_SELECTOR, "pool=x"),
            None,
        ),
        (
            "an invalid selector",
            waits,
            (NODE_SELECTOR, "pool"),
            Some("is invalid"),
        ),
        (
            "invalid JSON",
            waits,
            (DEFAULT_TOLERATIONS, "["),
            Some("is invalid"),
        ),
        (
            "a longer default",
            waits,
            (DEFAULT_TOLERATIONS, longer),
            Some("would undo the wait"),
        ),
        (
            "a list without ours",
            placed,
            (ALLOWED_TOLERATIONS, longer),
            Some("lacks k:NoSchedule"),
        ),
        (
            "a list with ours",
            waits,
            (ALLOWED_TOLERATIONS, longer),
            None,
        ),
    ] {
        let namespaces = one_namespace("shop", true, annotation);
        let checks = namespaces::judge(
            &namespaces,
            false,
            &configuration(""),
            &resources(policy, POOL),
        );
        assert_problems(
            name,
            &checks,
            expected.map(|part| (Grade::Failed, part)).as_slice(),
        );
    }
}

#[test]
fn pools_that_are_missing_empty_or_not_enrolled() {
    use Grade::*;
    let enrolling = "nodeSelector: {pool: infra}, enroll: {matchLabels: {pool: infra}}, \
                     taints: [{key: k, effect: NoExecute}]";
    let member = "metadata: {labels: {pool: infra}}";
    for (name, pool, fields, expected) in [
        ("a member", POOL, member, &[][..]),
        (
            "no such pool",
            "",
            member,
            &[(Failed, "which doesn't exist")],
        ),
        ("no member", POOL, "", &[(Failed, "has no nodes")]),
        (
            "a member that enroll leaves untainted",
            "nodeSelector: {pool: infra}, enroll: {matchLabels: {new: x}}, taints: [{key: k, effect: NoSchedule}]",
            member,
            &[
                (Warning, "enrollment is off"),
                (Warning, "scheduled on them: a"),
            ],
        ),
        (
            "a deferred taint",
            enrolling,
            member,
            &[
                (Warning, "enrollment is off"),
                (Warning, "berth pool enroll"),
            ],
        ),
    ] {
        let set = resources("defaults: {pool: infra}", pool);
        assert_problems(
            name,
            &pools(&set, Some(&configuration("")), &[node("a", fields)], &[]),
            expected,
        );
    }
}

#[test]
fn what_a_probe_shows() {
    let stamped = |applied: &str| {
        pod(&format!(
            "metadata: {{annotations: {{berth.dev/applied: '{applied}'}}}}"
        ))
    };
    let other_default = "berth.dev/cluster-default-seconds: '60'";
    for (name, admitted, annotation, expected) in [
        ("its stamp was rewritten", stamped(r#"{"v":1}"#), "", None),
        (
            "it is as it was sent",
            probe::pod(),
            "",
            Some("came back unchanged"),
        ),
        (
            "another default",
            stamped(r#"{"v":1}"#),
            other_default,
            Some("is 300 s, not 60"),
        ),
    ] {
        let checks = viewed(&admitted, probe::ProbeResult::of)
            .judge("shop", Some(&configuration(annotation)));
        assert_problems(
            name,
            &checks,
            expected.map(|part| (Grade::Failed, part)).as_slice(),
        );
    }
}

#[test]
fn certificates_that_the_api_server_trusts() {
    let issue = || {
        Identity::issue(
            &["berth.svc".into()],
            now(),
            Duration::from_secs(30 * 86_400),
        )
        .unwrap()
    };
    let ours = issue();
    let other = issue();
    for (name, bundle, host, days_later, looked_after, expected) in [
        ("fresh", ours.ca.as_str(), "berth.svc", 0, false, None),
        (
            "no bundle",
            "",
            "berth.svc",
            0,
            false,
            Some("holds no certificate"),
        ),
        (
            "another CA",
            &other.ca,
            "berth.svc",
            0,
            false,
            Some("wrong caBundle or name"),
        ),
        (
            "another name",
            &ours.ca,
            "other.svc",
            0,
            false,
            Some("wrong caBundle or name"),
        ),
        (
            "a week left, which is more than a fifth of its life",
            &ours.ca,
            "berth.svc",
            23,
            false,
            None,
        ),
        (
            "in its last week",
            &ours.ca,
            "berth.svc",
            25,
            false,
            Some("is expiring"),
        ),
        (
            "the same, but Berth renews it",
            &ours.ca,
            "berth.svc",
            25,
            true,
            None,
        ),
        (
            "past its end",
            &ours.ca,
            "berth.svc",
            31,
            true,
            Some("expired at"),
        ),
    ] {
        let served = Served {
            chain: ours.certificate.clone().into(),
            host: host.into(),
            looked_after,
        };
        let then = now() + SignedDuration::from_hours(24 * days_later);
        let checks = [certificate::judge(bundle, Some(&served), then)];
        assert_problems(
            name,
            &checks,
            expected.map(|part| (Grade::Failed, part)).as_slice(),
        );
    }
}

#[test]
fn a_crd_is_current_only_with_this_versions_schema() {
    let of = |kind| serde_json::from_value(crd::definition(kind)).unwrap();
    for (name, found, expected) in [
        ("ours", Some(of(Kind::Pool)), None),
        ("another schema", Some(of(Kind::Policy)), Some("is stale")),
        ("none", None, Some("is missing")),
    ] {
        let checks = [setup::definition(Kind::Pool, found.as_ref())];
        assert_problems(
            name,
            &checks,
            expected.map(|part| (Grade::Failed, part)).as_slice(),
        );
    }
}

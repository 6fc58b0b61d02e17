//! Whether a removed pod comes back.

use berth_admission::decide::Rules;
use berth_admission::fixtures::{asking, map, merged, node_object, owned_by, parsed, pod};
use berth_admission::model::Labels;
use serde_json::Value;

use crate::fixtures::snapshot;
use crate::*;

/// The pod `db-1` leaves the node `a`. The node `b` has 4 cores.
fn recovery(kind: &str, owner: &str, others: &[Value], rules: &Rules) -> String {
    let mut objects = vec![
        node_object("a", "spec: {unschedulable: true}"),
        node_object("b", ""),
        merged(
            map(&format!(
                "kind: {kind}, metadata: {{name: db, namespace: shop}}"
            )),
            owner,
        ),
        member(kind, "db-1", &format!("spec: {{{}}}", asking("500m"))),
    ];
    objects.extend_from_slice(others);
    let mut snapshot = snapshot(&objects, rules);
    let (id, _) = snapshot.pods().find(|(_, pod)| pod.name == "db-1").unwrap();
    match snapshot.replace(id) {
        Recovery::NotRecreated(blocker) => format!("{blocker:?}"),
        Recovery::Recreated(scheduling) => scheduling.label().into(),
    }
}

fn member(kind: &str, name: &str, fields: &str) -> Value {
    let named = format!("metadata: {{name: {name}, labels: {{controller-revision-hash: old}}}}");
    merged(merged(pod(&owned_by(kind, "db")), &named), fields)
}

#[test]
fn a_job_retries_by_its_limits_and_its_policy() {
    let rules = |rules: &str| format!("podFailurePolicy: {{rules: [{rules}]}}");
    let ignore = "{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}";
    let fail = "{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}";
    for (name, spec, failed, expected) in [
        ("retries are left", String::new(), 5, "fits"),
        ("the last retry is used", String::new(), 6, "BackoffLimit"),
        ("no retry", "backoffLimit: 0".into(), 0, "BackoffLimit"),
        (
            "none for its index",
            "backoffLimitPerIndex: 0".into(),
            0,
            "BackoffLimit",
        ),
        (
            "one for its index",
            "backoffLimitPerIndex: 1".into(),
            9,
            "fits",
        ),
        (
            "disruptions are ignored",
            format!("backoffLimit: 0, {}", rules(ignore)),
            0,
            "fits",
        ),
        (
            "a signal fails the Job",
            rules(&format!("{fail}, {ignore}")),
            0,
            "PodFailurePolicy",
        ),
        (
            "the first rule wins",
            rules(&format!("{ignore}, {fail}")),
            0,
            "fits",
        ),
    ] {
        let job = format!("spec: {{{spec}}}, status: {{failed: {failed}}}");
        assert_eq!(
            recovery("Job", &job, &[], &Rules::default()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_stateful_set_goes_in_order_and_by_its_newest_template() {
    let lower = |fields: &str| vec![member("StatefulSet", "db-0", fields)];
    let unready = "status: {conditions: []}";
    let behind = "LowerOrdinal(\"db-0\")";
    let updating = |spec: &str| {
        format!(
            "spec: {{template: {{spec: {{nodeSelector: {{no: where}}}}}}, {spec}}}, \
             status: {{replicas: 2, updateRevision: new}}"
        )
    };
    let larger = format!("spec: {{template: {{spec: {{{}}}}}}}", asking("5"));
    for (name, set, others, expected) in [
        ("the lower is ready", "", lower(""), "fits"),
        ("the lower is not", "", lower(unready), behind),
        ("the lower is missing", "", vec![], behind),
        (
            "the lower is Terminating",
            "",
            lower("metadata: {deletionTimestamp: '2030-01-01T12:00:00Z'}"),
            behind,
        ),
        (
            "it is the first",
            "spec: {ordinals: {start: 1}}",
            vec![],
            "fits",
        ),
        (
            "in parallel",
            "spec: {podManagementPolicy: Parallel}",
            lower(unready),
            "fits",
        ),
        ("it was resized in place", &larger, lower(""), "noRoom"),
        (
            "a template that fits nowhere",
            &updating(""),
            lower(""),
            "noNode",
        ),
        (
            "a partition keeps it from that template",
            &updating("updateStrategy: {rollingUpdate: {partition: 2}}"),
            lower(""),
            "fits",
        ),
    ] {
        assert_eq!(
            recovery("StatefulSet", set, &others, &Rules::default()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn no_pod_comes_back_while_berth_is_down_and_fails_closed() {
    let labels = "labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: webhook}";
    let deployment = map(&format!(
        "kind: Deployment, metadata: {{name: berth, namespace: berth}}, spec: {{template: {{metadata: {{{labels}}}}}}}"
    ));
    let replica = pod(&format!("metadata: {{namespace: berth, {labels}}}"));
    let unready = merged(replica.clone(), "status: {conditions: []}");
    for (name, policy, others, expected) in [
        (
            "a replica is ready",
            "Fail",
            vec![deployment.clone(), replica],
            "fits",
        ),
        (
            "none is",
            "Fail",
            vec![deployment.clone(), unready],
            "refused",
        ),
        ("it fails open", "Ignore", vec![deployment], "fits"),
        ("it runs elsewhere", "Fail", vec![], "fits"),
    ] {
        let rules = Rules {
            configuration: Some(parsed(&format!(
                "metadata: {{}}, webhooks: [{{name: pods.berth.dev, failurePolicy: {policy}, \
                 clientConfig: {{service: {{namespace: berth, name: berth}}}}}}]"
            ))),
            namespaces: [("shop".into(), Labels::default())].into(),
            ..Rules::default()
        };
        assert_eq!(
            recovery("ReplicaSet", "", &others, &rules),
            expected,
            "{name}"
        );
    }
}

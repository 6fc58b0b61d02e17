//! Where pods land and when they leave, with the real scheduler and controllers.

use jiff::Timestamp;

use crate::support::api::condition;
use crate::support::objects::*;
use crate::support::*;
use crate::{Cluster, scenarios};

#[test]
#[ignore = "needs a control plane"]
fn pods_leave_a_silent_node_after_the_policys_seconds() {
    let cluster = Cluster::start(Cluster::QUICK_GRACE, "");
    let api = &cluster.api;
    cluster.nodes.add(&["doomed"], "");
    api.namespace("apps", "");
    api.namespace("plain", "labels: null");
    let start = |kind, namespace, name| {
        api.create(&workload(kind, namespace, name, 1, ""));
        api.running(namespace, name, 1).remove(0)
    };
    let (synced, late) = (
        start("Deployment", "apps", "synced"),
        start("Deployment", "apps", "late"),
    );
    let fast = |late| {
        policy(
            "fast",
            &format!(
                "defaults: {{unreachableSeconds: 5}}, components: [{{name: late, unreachableSeconds: {late}}}]"
            ),
        )
    };
    api.enact(&fast("Unchanged"));
    cluster
        .berth("sync -A --yes")
        .expect(0, &["Changed 1 of 1 pod"]);
    let (web, bystander, daemon) = (
        start("Deployment", "apps", "web"),
        start("Deployment", "plain", "web"),
        start("DaemonSet", "apps", "agent"),
    );
    let stateful = start("StatefulSet", "apps", "db");
    cluster.nodes.add(&["spare-1", "spare-2"], "");

    cluster.nodes.silence("doomed");
    let taint = |node: Value| {
        items(&node["spec"]["taints"])
            .iter()
            .find(|taint| taint["effect"] == "NoExecute")
            .cloned()
    };
    let tainted = until(|| taint(api.get(&nodes::path("doomed"))), Option::is_some).unwrap();
    api.enact(&fast("1"));
    cluster
        .berth("sync -A --yes")
        .expect(1, &["already counting down", "Changed 0 of 1"]);

    let time = |value: &Value| text(value).parse::<Timestamp>().unwrap().as_second();
    for (pod, app) in [(&web, "web"), (&synced, "synced")] {
        let evicted = until(
            || api.get(&api::path(pod)),
            |pod| pod["metadata"]["deletionTimestamp"].is_string(),
        );
        let disruption = condition(&evicted, "DisruptionTarget");
        assert_eq!(
            (&evicted["metadata"]["uid"], text(&disruption["reason"])),
            (&pod["metadata"]["uid"], "DeletionByTaintManager")
        );
        assert!(time(&disruption["lastTransitionTime"]) - time(&tainted["timeAdded"]) >= 5);
        until(
            || each(&api.pods_of("apps", app), "/spec/nodeName"),
            |nodes| nodes.iter().any(|node| node.starts_with("spare")),
        );
    }
    until(
        || api.get(&api::path(&stateful)),
        |pod| pod["metadata"]["deletionTimestamp"].is_string(),
    );
    cluster
        .berth("status -A")
        .expect(0, &["Pod apps/db-0: it is Terminating on doomed"]);
    for pod in [bystander, daemon, late] {
        assert!(
            api.get(&api::path(&pod))["metadata"]["deletionTimestamp"].is_null(),
            "{}",
            api::path(&pod)
        );
    }
}

#[test]
#[ignore = "needs a control plane"]
fn placement_with_the_real_scheduler() {
    let cluster = Cluster::start(
        Cluster::LONG_GRACE,
        "failurePolicy: Fail, enroll: {enabled: true}",
    );
    cluster.nodes.add(&["worker"], "");
    cluster.nodes.add(&["infra"], INFRA_NODE);
    cluster.api.enact(&pool("infra", INFRA));
    scenarios!(&cluster; a_service_mesh, an_unmet_selector_leaves_the_old_pod_running, prod_and_test_stay_apart);
}

/// Each component's name, and the labels that its pods really have.
const MESH: [(&str, &str, &str); 7] = [
    ("pilot", "istiod", "istio: pilot"),
    ("kiali", "console", "app.kubernetes.io/name: kiali"),
    ("jaeger", "jaeger", ""),
    (
        "prometheus",
        "metrics",
        "app.kubernetes.io/name: prometheus",
    ),
    ("grafana", "grafana", ""),
    ("ingress", "istio-ingressgateway", "istio: ingressgateway"),
    ("egress", "istio-egressgateway", "istio: egressgateway"),
];

fn a_service_mesh(cluster: &Cluster) {
    let alone =
        MESH.map(|(name, ..)| (name, format!("components: [{{name: {name}, pool: infra}}]")));
    let others = [
        ("all", "defaults: {pool: infra}".into()),
        (
            "none",
            "components: [{name: nosuchthing, pool: infra}]".into(),
        ),
    ];
    let cases = [&alone[..], &others].concat();
    cluster.api.enact(
        &cases
            .iter()
            .map(|(name, spec)| policy(name, &format!("namespaces: [{name}], {spec}")))
            .collect::<String>(),
    );
    for (case, _) in &cases {
        cluster.api.namespace(case, "");
        for (_, app, labels) in MESH {
            cluster.api.create(&workload(
                "Deployment",
                case,
                app,
                1,
                &format!("metadata: {{labels: {{{labels}}}}}"),
            ));
        }
    }
    for (case, _) in cases {
        for (name, app, _) in MESH {
            let expected = if [name, "all"].contains(&case) {
                "infra"
            } else {
                "worker"
            };
            assert_eq!(
                cluster.api.running(case, app, 1)[0]["spec"]["nodeName"],
                expected,
                "{name} under {case}"
            );
        }
    }
}

fn an_unmet_selector_leaves_the_old_pod_running(cluster: &Cluster) {
    let old = cluster.api.running("pilot", "istiod", 1).remove(0);
    cluster.api.enact(&policy(
        "pilot",
        "namespaces: [pilot], components: [{name: pilot, nodeSelector: {none: such}}]",
    ));
    cluster
        .kubectl("rollout restart deployment/istiod -n pilot", "")
        .ok();
    let is_stuck = |pod: &Value| condition(pod, "PodScheduled")["reason"] == "Unschedulable";
    until(
        || cluster.api.pods_of("pilot", "istiod"),
        |pods| pods.iter().any(is_stuck),
    );
    assert!(cluster.api.get(&api::path(&old))["metadata"]["deletionTimestamp"].is_null());
    cluster.berth("status -n pilot").expect(
        0,
        &[
            "Pending, since no ready node",
            "none=such from policy pilot",
        ],
    );
    cluster
        .berth("status -n none")
        .expect(0, &["component nosuchthing matches no pod"]);
}

fn prod_and_test_stay_apart(cluster: &Cluster) {
    cluster
        .api
        .enact(&std::fs::read_to_string(format!("{ROOT}/examples/prod-and-test.yaml")).unwrap());
    for env in ["prod", "test"] {
        cluster.nodes.add(
            &[env],
            &format!("metadata: {{labels: {{oke.oraclecloud.com/pool.name: {env}}}}}"),
        );
        cluster
            .api
            .namespace(env, &format!("labels: {{env: {env}}}"));
    }
    for (namespace, node) in [("prod", "prod"), ("test", "test"), ("default", "worker")] {
        cluster
            .api
            .create(&workload("Deployment", namespace, "web", 4, ""));
        assert_eq!(
            each(&cluster.api.running(namespace, "web", 4), "/spec/nodeName"),
            [node; 4]
        );
    }
    assert_eq!(
        cluster
            .api
            .dry_run(&pod(
                "test",
                "stray",
                "spec: {nodeSelector: {example.com/env: prod}}"
            ))
            .code,
        403
    );
    let plan = ["Nowhere else to go", "policy prod pins it to pool prod"];
    cluster.berth("pool drain prod --dry-run").expect(0, &plan);
}

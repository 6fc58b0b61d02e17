//! No workload falls below its `min-ready`, as seen by watching every change of every pod.

use super::*;
use crate::support::operator::Operator;

/// Each with how many of its three pods must stay ready.
const OWNERS: [(&str, usize); 10] = [
    ("rolling", 1),
    ("majority", 2),
    ("recreate", 1),
    ("no-surge", 1),
    ("capped", 1),
    ("set", 1),
    ("replication", 1),
    ("ordered", 2),
    ("parallel", 2),
    ("operated", 2),
];

/// Three pods of each kind of owner are on the old node, and take a second to start. `drain` then empties it.
fn every_owner_stays_up(cluster: &Cluster, namespace: &str, drain: impl FnOnce()) {
    let quota_namespace = format!("{namespace}-quota");
    let namespace_of = |app| {
        if app == "capped" {
            &quota_namespace
        } else {
            namespace
        }
    };
    cluster.api.namespace(namespace, "");
    cluster.api.namespace(&quota_namespace, "");
    let slow = format!("metadata: {{annotations: {{{START}: '1'}}}}");
    for (app, kind, fields) in [
        ("rolling", "Deployment", ""),
        (
            "majority",
            "Deployment",
            "metadata: {annotations: {berth.dev/min-ready: majority}}",
        ),
        (
            "recreate",
            "Deployment",
            "spec: {strategy: {type: Recreate}}",
        ),
        (
            "no-surge",
            "Deployment",
            "spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}",
        ),
        ("capped", "Deployment", ""),
        ("set", "ReplicaSet", ""),
        (
            "replication",
            "ReplicationController",
            "apiVersion: v1, spec: {selector: null}",
        ),
        ("ordered", "StatefulSet", ""),
        (
            "parallel",
            "StatefulSet",
            "spec: {podManagementPolicy: Parallel}",
        ),
    ] {
        cluster.api.create(&merged(
            workload(kind, namespace_of(app), app, 3, &slow),
            fields,
        ));
    }
    let _operator = Operator::start(&cluster.api, namespace, "operated", 3, &slow);
    for (app, _) in OWNERS {
        cluster.api.running(namespace_of(app), app, 3);
    }
    let quota = format!(
        "{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: pods, namespace: {quota_namespace}}}, spec: {{hard: {{pods: '3'}}}}}}"
    );
    cluster.api.apply(&quota);
    until_eq(
        || cluster.api.get(&api::path(&yaml(&quota)))["status"]["used"]["pods"].take(),
        "3",
    );
    add_node(cluster, "new-1", 4);
    let readiness = Readiness::watch(&cluster.api, &OWNERS.map(|(app, _)| (app, 3)));

    drain();
    for (app, least) in OWNERS {
        let pods = cluster.api.running(namespace_of(app), app, 3);
        assert_eq!(each(&pods, "/spec/nodeName"), ["new-1"; 3], "{app}");
        assert!(
            readiness.fewest(app) >= least,
            "{app} fell to {}",
            readiness.fewest(app)
        );
    }
}

pub fn every_owner_stays_up_under_the_command(cluster: &Cluster) {
    every_owner_stays_up(cluster, "by-command", || {
        let allowed = cluster
            .berth("pool drain old --downtime Allow --dry-run -o json")
            .ok()
            .json();
        assert_eq!(items(&allowed["downtime"]).len(), OWNERS.len(), "{allowed}");
        let drained = cluster.berth("pool drain old --yes --timeout 80s").ok();
        assert!(!drained.stdout.contains("Downtime"), "{drained:?}");
    });
}

pub fn every_owner_stays_up_under_a_state(cluster: &Cluster) {
    every_owner_stays_up(cluster, "by-state", || {
        let _controller = cluster.controller("--jobs drain");
        declare(cluster, SURGE);
        let drained = await_drained(cluster, "Drained", &[]);
        assert!(
            !text(&drained["message"]).contains("min-ready"),
            "{drained}"
        );
    });
}

pub fn every_owner_stays_up_under_an_enrollment(cluster: &Cluster) {
    every_owner_stays_up(cluster, "by-enrollment", || {
        declare(
            cluster,
            "enroll: {matchLabels: {pool: old}}, taints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]",
        );
        cluster.berth("pool enroll old --yes --timeout 80s").ok();
        until_eq(
            || cluster.nodes.taints("old-1"),
            ["a:NoSchedule", "a:NoExecute"],
        );
    });
}

pub fn avoid_ends_and_says_so(cluster: &Cluster) {
    cluster.api.namespace("ending", "");
    launch(cluster, "Deployment", "ending/pair", 2, "");
    launch(cluster, "StatefulSet", "ending/only", 1, "");
    add_silent_node(cluster);
    let plan = cluster
        .berth("pool drain old --downtime Avoid --dry-run -o json")
        .ok()
        .json();
    assert_eq!(each(items(&plan["downtime"]), "/name"), ["only"]);
    assert_has(text(&plan["downtime"][0]["noSurge"]), &["Deployment"]);

    let _controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Drained, drain: {surge: false}");
    await_drained(
        cluster,
        "InProgress",
        &["ending/pair-", "min-ready", "StatefulSet ending/only"],
    );
    until_eq(|| left_behind(cluster, "ending"), ["pair"]);
    declare(
        cluster,
        "state: Drained, drain: {surge: false, timeoutSeconds: 8}",
    );
    await_drained(
        cluster,
        "Drained",
        &["Deployment ending/pair", "StatefulSet ending/only"],
    );
    let said = [
        "Downtime: StatefulSet ending/only",
        "Downtime: Deployment ending/pair",
    ];
    for namespace in ["default", "ending"] {
        until(
            || events(cluster, namespace),
            |all| said.iter().all(|part| all.contains(part)),
        );
    }
}

pub fn never_leaves_what_cannot_move(cluster: &Cluster) {
    cluster.api.namespace("staying", "");
    let only = launch(cluster, "StatefulSet", "staying/only", 1, "");
    launch(cluster, "Deployment", "staying/pair", 2, "");
    launch(
        cluster,
        "Deployment",
        "staying/typo",
        2,
        "metadata: {annotations: {berth.dev/min-ready: half}}",
    );
    add_node(cluster, "new-1", 4);
    let invalid = "berth.dev/min-ready is \"half\"";
    cluster.status("-n staying", &[("invalidAnnotation", "staying/typo")]);
    let status = cluster.berth("status -n staying -o json").json();
    assert_has(
        &each(items(&status["warnings"]), "/message").concat(),
        &[invalid],
    );
    cluster
        .berth("pool drain old --downtime never --surge=false --yes")
        .expect(1, &["staying/only-0", invalid]);
    assert_eq!(left_behind(cluster, "staying"), ["only", "typo", "typo"]);
    let _controller = cluster.controller("--jobs drain");
    declare(
        cluster,
        "state: Drained, drain: {downtime: Never, surge: false}",
    );
    await_drained(cluster, "Blocked", &["staying/only-0", "drain.downtime"]);
    assert_eq!(cluster.api.pods_of("staying", "only"), only);
}

pub fn a_sibling_counts_only_once_it_is_available(cluster: &Cluster) {
    cluster.api.namespace("warming", "");
    add_node(cluster, "new-1", 4);
    let apart = apart("web", "kubernetes.io/hostname");
    launch(
        cluster,
        "Deployment",
        "warming/web",
        2,
        &format!("spec: {{minReadySeconds: 500, template: {{spec: {{{apart}}}}}}}"),
    );
    add_node(cluster, "new-2", 4);
    let surged = || {
        cluster
            .berth("pool drain old --surge --dry-run -o json")
            .ok()
            .json()["surge"]
            .take()
    };
    assert_eq!(items(&surged()).len(), 1);
    cluster.api.patch(
        "/apis/apps/v1/namespaces/warming/deployments/web",
        "spec: {minReadySeconds: 0}",
    );
    assert_eq!(surged(), json!([]));
}

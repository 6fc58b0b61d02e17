//! `berth sync --restart`. These run on the cluster of `sync`.

use crate::fixture::Cluster;
use crate::support::objects::*;
use crate::sync::states;

/// A namespace with one running pod for each kind and name.
fn populate(cluster: &Cluster, namespace: &str, workloads: &[(&str, &str)]) {
    cluster.api.namespace(namespace, "");
    for (kind, name) in workloads {
        cluster.api.create(&workload(kind, namespace, name, 1, ""));
    }
    for (_, name) in workloads {
        cluster.api.running(namespace, name, 1);
    }
}

fn place(cluster: &Cluster, namespace: &str, components: &str) {
    cluster.api.enact(&policy(
        namespace,
        &format!("namespaces: [{namespace}], components: [{components}]"),
    ));
}

fn uids(cluster: &Cluster, namespace: &str, apps: &[&str]) -> Vec<String> {
    apps.iter()
        .flat_map(|app| each(&cluster.api.pods_of(namespace, app), "/metadata/uid"))
        .collect()
}

pub fn a_restart_moves_only_what_is_out_of_date(cluster: &Cluster) {
    let workloads = [
        ("Deployment", "kiali"),
        ("Deployment", "other"),
        ("StatefulSet", "store"),
        ("Job", "batch"),
        ("Deployment", "zipkin"),
    ];
    populate(cluster, "moves", &workloads);
    let before = uids(cluster, "moves", &["other", "batch"]);
    place(
        cluster,
        "moves",
        "{name: kiali, pool: infra}, {name: store, pool: infra}, {name: batch, pool: infra}",
    );
    let said = [
        "Restarted Deployment moves/kiali",
        "Restarted StatefulSet moves/store",
        "only a restart brings Job moves/batch",
    ];
    cluster
        .berth("sync -n moves --restart --downtime Allow --yes")
        .expect(0, &said);
    for app in ["kiali", "store"] {
        assert_eq!(
            cluster.api.running("moves", app, 1)[0]["spec"]["nodeName"],
            "infra"
        );
    }
    assert_eq!(uids(cluster, "moves", &["other", "batch"]), before);
    assert_eq!(
        states(cluster, "-n moves"),
        [
            "kiali inSync",
            "other inSync",
            "zipkin inSync",
            "batch missed",
            "store inSync"
        ]
    );
}

pub fn a_restart_that_is_an_outage_must_be_allowed(cluster: &Cluster) {
    cluster.api.namespace("outage", "");
    let apps = ["db", "ingress", "recreate"];
    for (kind, app, fields) in [
        ("StatefulSet", "db", ""),
        (
            "Deployment",
            "ingress",
            "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}",
        ),
        (
            "Deployment",
            "recreate",
            "spec: {strategy: {type: Recreate}}",
        ),
        ("Deployment", "web", ""),
    ] {
        cluster
            .api
            .create(&merged(workload(kind, "outage", app, 1, ""), fields));
        cluster.api.running("outage", app, 1);
    }
    let before = uids(cluster, "outage", &apps);
    cluster.api.enact(&policy(
        "outage",
        "namespaces: [outage], defaults: {pool: infra}",
    ));
    for (flag, code) in [("", 1), ("--downtime Allow", 0)] {
        let plan = cluster.berth(&format!(
            "sync -n outage --restart --dry-run -o json {flag}"
        ));
        assert_eq!(
            each(
                crate::support::items(&plan.expect(code, &[]).json()["downtime"]),
                "/name"
            ),
            apps
        );
    }
    let said = [
        "Downtime",
        "maxUnavailable",
        "--downtime Allow",
        "Restarted Deployment outage/web",
    ];
    cluster
        .berth("sync -n outage --restart --yes")
        .expect(1, &said);
    assert_eq!(uids(cluster, "outage", &apps), before);
}

pub fn a_useless_restart_is_refused(cluster: &Cluster) {
    populate(cluster, "useless", &[("Deployment", "web")]);
    place(
        cluster,
        "useless",
        "{name: web, nodeSelector: {none: such}}",
    );
    cluster
        .berth("sync -n useless --restart --yes")
        .expect(1, &["useless/web", "Pending"]);
    place(cluster, "useless", "{name: web, pool: infra}");
    cluster.stop_berth();
    cluster
        .berth("sync -n useless --restart --yes")
        .expect(1, &["the webhook would not change it"]);
    let deployment = cluster
        .api
        .get("/apis/apps/v1/namespaces/useless/deployments/web");
    assert_eq!(deployment["metadata"]["generation"], 1);
}

pub fn restarts_stop_at_the_first_failure(cluster: &Cluster) {
    let workloads = [("Deployment", "first"), ("Deployment", "second")];
    populate(cluster, "halted", &workloads);
    // Nothing starts the pods of a silent node.
    cluster
        .nodes
        .add(&["stuck"], "metadata: {labels: {stuck: 'yes'}}");
    cluster.nodes.silence("stuck");
    place(
        cluster,
        "halted",
        "{name: first, nodeSelector: {stuck: 'yes'}}, {name: second, pool: infra}",
    );
    let before = uids(cluster, "halted", &["second"]);
    cluster
        .berth("sync -n halted --restart --yes --timeout 2s")
        .expect(1, &["halted/first"]);
    assert_eq!(uids(cluster, "halted", &["second"]), before);
}

//! `berth sync --restart`. These run on the cluster of `sync`.

use crate::Cluster;
use crate::support::objects::*;
use crate::sync::states;

fn place(cluster: &Cluster, components: &str) {
    cluster.api.enact(&policy(
        "moves",
        &format!("namespaces: [moves], components: [{components}]"),
    ));
}

fn uids(cluster: &Cluster, apps: &[&str]) -> Vec<String> {
    apps.iter()
        .flat_map(|app| each(&cluster.api.pods_of("moves", app), "/metadata/uid"))
        .collect()
}

const ALL: [(&str, &str); 5] = [
    ("Deployment", "kiali"),
    ("Deployment", "other"),
    ("StatefulSet", "store"),
    ("Job", "batch"),
    ("Deployment", "zipkin"),
];

pub fn a_restart_moves_only_what_is_out_of_date(cluster: &Cluster) {
    cluster.api.namespace("moves", "");
    ALL.iter()
        .for_each(|(kind, name)| drop(cluster.api.create(&workload(kind, "moves", name, 1, ""))));
    ALL.iter()
        .for_each(|(_, name)| drop(cluster.api.running("moves", name, 1)));
    let before = uids(cluster, &["other", "batch"]);
    place(
        cluster,
        "{name: kiali, pool: infra}, {name: store, pool: infra}, {name: batch, pool: infra}",
    );
    let said = [
        "Restarted Deployment moves/kiali",
        "Restarted StatefulSet moves/store",
        "only a restart brings Job moves/batch",
    ];
    cluster
        .berth("sync -n moves --restart --yes")
        .expect(0, &said);
    for app in ["kiali", "store"] {
        assert_eq!(
            cluster.api.running("moves", app, 1)[0]["spec"]["nodeName"],
            "infra"
        );
    }
    assert_eq!(uids(cluster, &["other", "batch"]), before);
    assert_eq!(
        states(cluster, "-n moves"),
        [
            "kiali inSync",
            "other inSync",
            "zipkin inSync",
            "batch outdated",
            "store inSync"
        ]
    );
}

pub fn a_useless_restart_is_refused(cluster: &Cluster) {
    let generation = || {
        cluster
            .api
            .get("/apis/apps/v1/namespaces/moves/deployments/other")["metadata"]["generation"]
            .clone()
    };
    let kept = "{name: kiali, pool: infra}, {name: store, pool: infra}";
    place(
        cluster,
        &format!("{kept}, {{name: other, nodeSelector: {{none: such}}}}"),
    );
    cluster
        .berth("sync -n moves --restart --yes")
        .expect(1, &["moves/other is not restarted: no node would fit"]);
    place(cluster, &format!("{kept}, {{name: other, pool: infra}}"));
    cluster.stop_berth();
    let ran = cluster.berth("sync -n moves --restart --yes");
    cluster.start_berth("");
    ran.expect(1, &["the webhook would not change it"]);
    assert_eq!(generation(), 1);
}

pub fn restarts_stop_at_the_first_failure(cluster: &Cluster) {
    // Nothing starts the pods of a silent node.
    cluster
        .nodes
        .add(&["stuck"], "metadata: {labels: {stuck: 'yes'}}");
    cluster.nodes.silence("stuck");
    place(
        cluster,
        "{name: kiali, pool: infra}, {name: store, pool: infra}, {name: other, nodeSelector: {stuck: 'yes'}}, {name: zipkin, pool: infra}",
    );
    let before = uids(cluster, &["zipkin"]);
    cluster
        .berth("sync -n moves --restart --yes --timeout 2s")
        .expect(
            1,
            &["stopped at Deployment moves/other, with 1 more workload"],
        );
    assert_eq!(uids(cluster, &["zipkin"]), before);
}

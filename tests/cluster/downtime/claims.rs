//! When a pool's clocks start, and when it may say `Drained=True`.

use super::*;

fn held(cluster: &Cluster) -> Value {
    let node = cluster.api.get(&nodes::path("old-1"));
    serde_json::from_str(text(&node["metadata"]["annotations"]["berth.dev/held"]))
        .unwrap_or_default()
}

pub fn the_clocks_start_at_drained(cluster: &Cluster) {
    cluster.api.namespace("clocks", "");
    let pods = launch(cluster, "Deployment", "clocks/web", 2, "");
    protect(cluster, "clocks", "web", "maxUnavailable: 0", 2);
    add_node(cluster, "new-1", 4);
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Cordoned");
    until(|| held(cluster), Value::is_object);
    let long_ago = merged(held(cluster), "pools: {old: {since: 1000}}");
    let patch = json!({"metadata": {"annotations": {"berth.dev/held": long_ago.to_string()}}});
    cluster.api.patch(&nodes::path("old-1"), &patch.to_string());
    declare(
        cluster,
        "state: Drained, drain: {surge: false, deleteAfterSeconds: 600}",
    );
    await_drained(cluster, "Blocked", &["clocks/web"]);
    assert_eq!(cluster.api.pods_of("clocks", "web"), pods);
    declare(
        cluster,
        "state: Drained, drain: {surge: false, deleteAfterSeconds: 2}",
    );
    await_drained(cluster, "Drained", &[]);
}

pub fn a_relabelled_node_is_not_a_drained_one(cluster: &Cluster) {
    cluster.api.namespace("relabelled", "");
    cluster.launch("Deployment", "relabelled", "web", 2, &asking("3"));
    add_node(cluster, "new-1", 1);
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Drained");
    await_drained(cluster, "NoRoom", &[]);
    cluster.kubectl("label node old-1 pool-", "").ok();
    until(
        || cluster.nodes.is_cordoned("old-1"),
        |is_cordoned| !is_cordoned,
    );
    let next = until(
        || cluster.pool_condition("old", "Drained"),
        |found| found["reason"] == "NoNodes" || found["status"] == "True",
    );
    assert_eq!(next["reason"], "NoNodes");
    cluster.kubectl("label node old-1 pool=old", "").ok();
    await_drained(cluster, "NoRoom", &[]);
    cluster.api.delete(&nodes::path("old-1"));
    await_drained(cluster, "Drained", &[]);
}

pub fn a_job_that_tolerates_everything(cluster: &Cluster) {
    cluster.api.namespace("tolerant", "");
    let anywhere = "nodeSelector: {pool: old}, tolerations: [{operator: Exists}]";
    cluster.launch("Job", "tolerant", "first", 1, anywhere);
    add_node(cluster, "new-1", 1);
    let controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Drained");
    await_drained(
        cluster,
        "InProgress",
        &["the next pod of Job tolerant/first"],
    );
    drop(controller);
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Drained, drain: {parallel: 4}");
    await_drained(
        cluster,
        "InProgress",
        &["the next pod of Job tolerant/first"],
    );
    cluster.kubectl("delete job first -n tolerant", "").ok();
    await_drained(cluster, "Drained", &[]);

    // As the next run of a CronJob would.
    cluster.api.create(&workload(
        "Job",
        "tolerant",
        "second",
        1,
        &format!("spec: {{{anywhere}}}"),
    ));
    await_drained(cluster, "InProgress", &["Job tolerant/second"]);
    until_eq(
        || held(cluster)["pools"]["old"]["evictions"].take(),
        json!({"Job tolerant/second": 1}),
    );
}

pub fn the_webhook_withdraws_drained(cluster: &Cluster) {
    add_node(cluster, "new-1", 1);
    let controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Drained");
    await_drained(cluster, "Drained", &[]);
    controller.stop();
    add_node(cluster, "old-2", 4);
    until(
        || cluster.pool_condition("old", "Drained"),
        |found| found["status"] != "True",
    );
    let _controller = cluster.controller("--jobs drain");
    await_drained(cluster, "Drained", &[]);
    assert!(cluster.nodes.is_cordoned("old-2"));
}

pub fn a_deleted_pool_holds_no_node(cluster: &Cluster) {
    add_node(cluster, "new-1", 1);
    let _controller = cluster.controller("--jobs drain");
    cluster
        .api
        .enact(&pool("gone", "nodeSelector: {pool: old}, state: Cordoned"));
    until(|| held(cluster), Value::is_object);
    cluster.api.delete("/apis/berth.dev/v1/berthpools/gone");
    cluster.berth("pool uncordon old --yes").ok();
    assert_eq!(held(cluster), Value::Null);
    for (state, is_cordoned) in [("Cordoned", true), ("Active", false)] {
        declare(cluster, &format!("state: {state}"));
        until_eq(|| cluster.nodes.is_cordoned("old-1"), is_cordoned);
    }
}

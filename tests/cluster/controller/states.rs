//! What each state does to a pool.

use rustix::process::Signal;

use super::*;

pub fn a_crowded_pool_is_drained(cluster: &Cluster) {
    let controller = cluster.controller("").leading();
    cluster.api.namespace("crowd", "");
    let launch = |app, count, spec: &str| cluster.launch("Deployment", "crowd", app, count, spec);
    launch("pair", 2, &asking("100m"));
    add_node(cluster, "old-2", 8);
    launch("guarded", 3, &asking("100m"));
    launch("single", 1, &asking("100m"));
    launch("strict", 1, "");
    launch("big", 1, &asking("3"));
    launch("scratch", 1, "volumes: [{name: work, emptyDir: {}}]");
    cluster
        .api
        .apply(&budget("crowd", "guarded", "guarded", "minAvailable: 2"));
    cluster
        .api
        .apply(&budget("crowd", "strict", "strict", "maxUnavailable: 0"));
    add_node(cluster, "new-1", 2);
    let apps = [
        ("pair", 2),
        ("guarded", 3),
        ("single", 1),
        ("strict", 1),
        ("big", 1),
        ("scratch", 1),
    ];
    let readiness = Readiness::watch(&cluster.api, &apps);

    declare(cluster, "state: Drained, drain: {surge: true}");
    let named = [
        "crowd/scratch-",
        "drain.deleteEmptyDirData",
        "crowd/big-",
        "insufficient cpu",
        "drain.whenNoRoom",
    ];
    until_eq(|| left_behind(cluster, "crowd"), ["big", "scratch"]);
    await_drained(cluster, "Blocked", &named);
    until_eq(|| cluster.api.get(OLD)["status"]["podsRemaining"].take(), 2);
    cluster
        .kubectl("get berthpools", "")
        .expect(0, &["STATE", "Drained", "Blocked", "PODS-LEFT"]);
    cluster
        .berth("pool list")
        .expect(0, &["old: its state is Drained"]);
    let report = cluster.berth("doctor -o json").json();
    assert!(reports::has_check(&report, ("pools", "warning", "Blocked")));
    until(
        || cluster.kubectl("describe berthpool old", "").stdout,
        |said| said.contains("Warning  Blocked"),
    );
    until_eq(|| controller.metric("berth_pools_stuck"), 1.0);

    // The late joiner gets its pod before the controller sees it.
    controller.process.signal(Signal::STOP);
    cluster
        .nodes
        .add(&["old-3"], "metadata: {labels: {pool: old, late: 'yes'}}");
    launch("late", 1, "nodeSelector: {late: 'yes'}");
    controller.process.signal(Signal::CONT);
    declare(
        cluster,
        "state: Drained, drain: {surge: true, deleteEmptyDirData: true}",
    );
    until_eq(|| left_behind(cluster, "crowd"), ["big", "late"]);
    await_drained(cluster, "NoRoom", &["crowd/late-", "crowd/big-"]);
    assert!(cluster.nodes.is_cordoned("old-3"));

    cluster
        .nodes
        .add(&["new-2"], "metadata: {labels: {late: 'yes'}}");
    cluster
        .kubectl(
            "wait --for=condition=Drained berthpool/old --timeout=90s",
            "",
        )
        .ok();
    assert_eq!(left_behind(cluster, "crowd"), [""; 0]);
    for (app, count) in apps {
        whole(cluster, "crowd", app, count);
        assert!(
            readiness.fewest(app) >= (count - 1).max(1),
            "{app} fell to {}",
            readiness.fewest(app)
        );
    }
    let reasons = || {
        each(
            &cluster.api.list("/api/v1/namespaces/crowd/events"),
            "/reason",
        )
    };
    until(reasons, |seen| {
        ["Evicted", "Surged"]
            .iter()
            .all(|reason| seen.contains(&reason.to_string()))
    });
    assert_eq!(
        controller.metric("berth_job_failures_total"),
        0.0,
        "{}",
        controller.process.log()
    );
}

pub fn only_its_own_cordons_are_lifted(cluster: &Cluster) {
    for name in ["old-2", "old-3", "old-4", "new-1"] {
        add_node(cluster, name, 4);
    }
    cluster.kubectl("cordon old-2", "").ok();
    cluster.api.enact(&pool(
        "third",
        "nodeSelector: {kubernetes.io/hostname: old-3}, state: Cordoned",
    ));
    cluster
        .api
        .enact(&pool("plain", "nodeSelector: {pool: new}"));
    let cordoned =
        || ["old-1", "old-2", "old-3", "old-4"].map(|name| cluster.nodes.is_cordoned(name));
    let _controller = cluster.controller("");
    declare(cluster, "state: Cordoned");
    await_drained(cluster, "Cordoned", &[]);
    assert_eq!(cordoned(), [true; 4]);
    cluster
        .berth("pool uncordon old --yes")
        .expect(1, &["old-1", "Active"]);

    // The webhook counts the cordons, and leaves the controller's condition alone.
    until_eq(|| cluster.api.get(OLD)["status"]["cordoned"].take(), 4);
    assert_eq!(
        cluster.pool_condition("old", "Drained")["reason"],
        "Cordoned"
    );
    let plain = cluster.api.get("/apis/berth.dev/v1/berthpools/plain");
    assert!(api::condition(&plain, "Drained").is_null());

    cluster.kubectl("label node old-4 pool-", "").ok();
    until_eq(cordoned, [true, true, true, false]);
    cluster.api.delete("/apis/berth.dev/v1/berthpools/third");
    declare(cluster, "state: Active");
    until(
        || api::condition(&cluster.api.get(OLD), "Drained"),
        Value::is_null,
    );
    assert_eq!(cordoned(), [false, true, true, false]);
    cluster.berth("pool uncordon old --yes").ok();
    assert_eq!(cordoned(), [false, true, false, false]);
}

pub fn the_last_nodes_stay_open(cluster: &Cluster) {
    cluster.nodes.add(
        &["control"],
        "metadata: {labels: {node-role.kubernetes.io/control-plane: ''}}",
    );
    let _controller = cluster.controller("");
    declare(cluster, "state: Drained");
    await_drained(cluster, "WouldEmptyCluster", &[]);
    assert!(!cluster.nodes.is_cordoned("old-1"));
    add_node(cluster, "new-1", 1);
    await_drained(cluster, "Drained", &[]);
}

pub fn a_misspelt_selector_is_not_drained(cluster: &Cluster) {
    add_node(cluster, "new-1", 1);
    let _controller = cluster.controller("");
    cluster
        .api
        .enact(&pool("old", "nodeSelector: {pool: odl}, state: Drained"));
    let found = await_drained(cluster, "NoNodes", &["nodeSelector"]);
    assert_eq!(found["status"], "False");
    declare(cluster, "state: Drained");
    await_drained(cluster, "Drained", &[]);
}

pub fn a_pod_that_keeps_returning_blocks(cluster: &Cluster) {
    cluster.api.namespace("returning", "");
    let spec = "nodeSelector: {pool: old}, tolerations: [{operator: Exists}]";
    cluster.launch("Deployment", "returning", "back", 1, spec);
    cluster.launch("Deployment", "returning", "stubborn", 1, "");
    cluster.api.apply(&budget(
        "returning",
        "stubborn",
        "stubborn",
        "minAvailable: 1",
    ));
    add_node(cluster, "new-1", 1);
    let _controller = cluster.controller("");
    declare(cluster, "state: Drained, drain: {surge: false}");
    await_drained(
        cluster,
        "Blocked",
        &["keeps coming back", "returning/stubborn-", "drain.surge"],
    );
    declare(
        cluster,
        "state: Drained, drain: {surge: false, timeoutSeconds: 1, deleteAfterSeconds: 0}",
    );
    await_drained(cluster, "TimedOut", &["keeps coming back"]);
    until_eq(|| left_behind(cluster, "returning"), ["back"]);
    let events = cluster
        .api
        .list("/api/v1/namespaces/returning/events?fieldSelector=reason%3DEvicted");
    assert_eq!(events.len(), 3);
}

pub fn the_example_replaces_a_pool(cluster: &Cluster) {
    cluster.api.namespace("shop", "");
    cluster
        .kubectl("label node old-1 example.com/pool=old", "")
        .ok();
    cluster
        .api
        .enact(&policy("shop", "namespaces: [shop], defaults: {pool: old}"));
    cluster.launch("Deployment", "shop", "web", 1, "");
    cluster
        .nodes
        .add(&["new-1"], "metadata: {labels: {example.com/pool: new}}");
    let readiness = Readiness::watch(&cluster.api, &[("web", 1)]);
    let _controller = cluster.controller("");
    for commit in ["1-point-at-the-new-pool", "2-drain-the-old-pool"] {
        cluster.api.enact(
            &std::fs::read_to_string(format!("{ROOT}/docs/replace-a-pool/{commit}.yaml")).unwrap(),
        );
    }
    await_drained(cluster, "Drained", &[]);
    assert_eq!(
        whole(cluster, "shop", "web", 1)[0]["spec"]["nodeSelector"],
        json!({"example.com/pool": "new"})
    );
    assert_eq!(readiness.fewest("web"), 1);
}

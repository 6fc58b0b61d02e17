//! A surged pod goes only once its Deployment can do without it, and is never left unnamed.

use super::*;

const SURGED: &str = "berth.dev/surged";

fn record(pod: &Value) -> Value {
    serde_json::from_str(text(&pod["metadata"]["annotations"][SURGED])).unwrap()
}

pub fn a_surge_waits_for_the_autoscaler(cluster: &Cluster) {
    cluster.api.namespace("scaling", "");
    cluster.launch("Deployment", "scaling", "web", 1, &asking("3"));
    add_node(cluster, "new-1", 1);
    let readiness = Readiness::watch(&cluster.api, &[("web", 1)]);
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, SURGE);
    await_drained(cluster, "NoRoom", &["scaling/web-", "is Pending"]);
    declare(
        cluster,
        "state: Drained, drain: {surge: true, whenNoRoom: Evict}",
    );
    cluster.api.unschedulable("scaling", "web");
    await_drained(cluster, "InProgress", &["scaling/web-"]);
    add_node(cluster, "new-2", 4);
    await_drained(cluster, "Drained", &[]);
    assert_eq!(readiness.fewest("web"), 1);

    // With no autoscaler the drain still ends.
    cluster
        .berth("pool drain -l kubernetes.io/hostname=new-2 --when-no-room Evict --yes --timeout 8s")
        .expect(0, &["no node came"]);
}

pub fn a_pod_that_cannot_be_given_back_stays(cluster: &Cluster) {
    cluster.api.namespace("stuck", "");
    let apps = ["rolled", "orphaned"];
    for app in apps {
        launch(cluster, "Deployment", &format!("stuck/{app}"), 1, "");
    }
    add_silent_node(cluster);
    let readiness = Readiness::watch(&cluster.api, &apps.map(|app| (app, 1)));
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, SURGE);
    let [rolled, orphaned] = apps.map(|app| midway(cluster, "stuck", app));
    let old_set = format!(
        "/apis/apps/v1/namespaces/stuck/replicasets/{}",
        text(&record(&rolled)["owner"]["name"])
    );
    for _ in 0..2 {
        let path = "/apis/apps/v1/namespaces/stuck/deployments/rolled";
        let generation = cluster.api.get(path)["metadata"]["generation"].take();
        cluster.api.patch(
            path,
            &format!(
                "spec: {{template: {{metadata: {{annotations: {{version: '{generation}'}}}}}}}}"
            ),
        );
        until(
            || cluster.api.get(path),
            |now| now["status"]["observedGeneration"] == now["metadata"]["generation"],
        );
    }
    until_eq(|| cluster.api.get(&old_set)["spec"]["replicas"].take(), 0);
    cluster
        .kubectl("delete deployment orphaned -n stuck --cascade=orphan", "")
        .ok();
    cluster
        .api
        .create(&workload("Deployment", "stuck", "orphaned", 1, ""));

    declare(
        cluster,
        "state: Drained, drain: {surge: true, timeoutSeconds: 1}",
    );
    await_drained(
        cluster,
        "TimedOut",
        &["can't be given back", "no controller would replace it"],
    );
    declare(cluster, "state: Active");
    until(
        || api::condition(&cluster.api.get(OLD), "Drained"),
        Value::is_null,
    );
    let names = [&rolled, &orphaned].map(|pod| text(&pod["metadata"]["name"]));
    for command in ["status -n stuck", "doctor"] {
        assert_has(&cluster.berth(command).stdout, &names);
    }
    assert_eq!(left_behind(cluster, "stuck"), ["orphaned", "rolled"]);
    cluster.nodes.revive("new-1");
    until_eq(|| left_behind(cluster, "stuck"), ["orphaned"]);
    assert_eq!(apps.map(|app| readiness.fewest(app)), [1, 1]);
}

pub fn the_controller_ends_a_surge_that_no_command_holds(cluster: &Cluster) {
    cluster.api.namespace("killed", "");
    launch(
        cluster,
        "Deployment",
        "killed/web",
        1,
        "spec: {minReadySeconds: 500}",
    );
    let before = uids(cluster, "killed");
    add_node(cluster, "new-1", 4);
    let command = cluster.background("pool drain old --surge --yes");
    let surged = midway(cluster, "killed", "web");
    drop(command);
    cluster.kubectl("uncordon old-1", "").ok();
    cluster.api.running("killed", "web", 2);
    cluster.status("-n killed", &[("surged", "killed/")]);

    let mut held = record(&surged);
    let now = jiff::Timestamp::now().as_second();
    assert!(
        (now + 30..=now + 60).contains(&held["until"].as_i64().unwrap()),
        "{held}"
    );
    held["until"] = (now + 3).into();
    let patch = json!({"metadata": {"annotations": {SURGED: held.to_string()}}});
    cluster.api.patch(&api::path(&surged), &patch.to_string());
    let _controller = cluster.controller("--jobs drain");
    let pods = whole(cluster, "killed", "web", 1);
    assert!(jiff::Timestamp::now().as_second() >= now + 3);
    assert_eq!(uids(cluster, "killed"), before);
    assert_eq!(pods[0]["metadata"]["annotations"], Value::Null);
}

pub fn a_command_surges_on_a_cordoned_pool(cluster: &Cluster) {
    cluster.api.namespace("cordoned", "");
    launch(
        cluster,
        "Deployment",
        "cordoned/web",
        1,
        &format!("spec: {{template: {{metadata: {{annotations: {{{START}: '2'}}}}}}}}"),
    );
    add_node(cluster, "new-1", 4);
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Cordoned");
    await_drained(cluster, "Cordoned", &[]);
    cluster
        .berth("pool drain old --surge --yes --timeout 40s")
        .ok();
    assert_eq!(
        events(cluster, "cordoned").matches("Created pod").count(),
        2
    );
    declare(cluster, "state: Active");
    let annotations = || cluster.api.get(&nodes::path("old-1"))["metadata"]["annotations"].take();
    until(annotations, |all| all["berth.dev/held"].is_null());
    assert!(cluster.nodes.is_cordoned("old-1"));
}

pub fn a_deployment_that_shrinks_ends_its_surge(cluster: &Cluster) {
    cluster.api.namespace("shrinking", "");
    add_node(cluster, "other-1", 4);
    cluster.launch(
        "Deployment",
        "shrinking",
        "web",
        2,
        &apart("web", "kubernetes.io/hostname"),
    );
    protect(cluster, "shrinking", "web", "maxUnavailable: 0", 2);
    add_silent_node(cluster);
    let mut drain = cluster.background("pool drain old --surge --yes");
    midway(cluster, "shrinking", "web");
    cluster
        .kubectl("scale deployment web -n shrinking --replicas 1", "")
        .ok();
    assert_eq!(drain.exit_code(), Some(0), "{}", drain.log());
}

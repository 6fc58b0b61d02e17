//! Pods that would not come back, evictions that fail, and budgets that hold.

use std::time::Instant;

use super::*;
use crate::support::relay::{Fault, Relay};

pub fn a_pod_that_would_not_come_back_stays(cluster: &Cluster) {
    cluster.api.namespace("lost", "");
    let on_delete = "spec: {updateStrategy: {type: OnDelete}}";
    for (app, change) in [
        ("larger", asking("9")),
        ("elsewhere", "nodeSelector: {no: where}".into()),
    ] {
        launch(cluster, "StatefulSet", &format!("lost/{app}"), 1, on_delete);
        let path = format!("/apis/apps/v1/namespaces/lost/statefulsets/{app}");
        cluster.api.patch(
            &path,
            &format!("spec: {{template: {{spec: {{{change}}}}}}}"),
        );
        until_eq(
            || cluster.api.get(&path)["status"]["observedGeneration"].take(),
            2,
        );
    }
    let resized = cluster
        .launch("Deployment", "lost", "resized", 1, &asking("5"))
        .remove(0);
    let smaller = json!([{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "500m"}]);
    cluster.api.call(
        "PATCH",
        &format!("{}/resize", api::path(&resized)),
        &smaller,
    );
    let job = launch(cluster, "Job", "lost/once", 1, "spec: {backoffLimit: 0}").remove(0);
    let ordered = launch(cluster, "StatefulSet", "lost/ordered", 2, "");
    add_silent_node(cluster);
    // Its first pod moves, and doesn't start.
    cluster.kubectl("cordon old-1", "").ok();
    cluster.api.delete(&api::path(&ordered[0]));
    until_eq(
        || cluster.api.get(&api::path(&ordered[0]))["spec"]["nodeName"].take(),
        "new-1",
    );
    let before = uids(cluster, "lost");

    let _controller = cluster.controller("--jobs drain");
    declare(
        cluster,
        "state: Drained, drain: {downtime: Allow, whenNoRoom: Wait}",
    );
    let said = [
        "lost/larger-0",
        "lost/elsewhere-0",
        "lost/resized-",
        "backoffLimit",
        "ordered-0 is not ready",
    ];
    await_drained(cluster, "NoRoom", &said);
    assert_eq!(uids(cluster, "lost"), before);

    cluster.api.patch(
        &format!("{}/status", api::path(&job)),
        "status: {phase: Succeeded}",
    );
    cluster.nodes.revive("new-1");
    until_eq(
        || left_behind(cluster, "lost"),
        ["elsewhere", "larger", "resized"],
    );
    let job = || cluster.api.get("/apis/batch/v1/namespaces/lost/jobs/once");
    until_eq(
        || api::condition(&job(), "Complete")["status"].take(),
        "True",
    );
}

pub fn no_pod_leaves_while_berth_is_down(cluster: &Cluster) {
    cluster.api.namespace("closed", "");
    let db = launch(cluster, "StatefulSet", "closed/db", 1, "");
    add_node(cluster, "new-1", 4);
    cluster.berth("pool drain old --dry-run").ok();
    cluster.stop_berth();
    let said = "pods.berth.dev is down";
    cluster
        .berth("pool drain old --when-no-room Wait --yes")
        .expect(1, &[said]);

    // The controller goes by Berth's own pods, which no node here takes yet.
    let _controller = cluster.controller("--jobs drain");
    cluster.api.patch(OLD, "spec: {state: Drained}");
    await_drained(cluster, "Blocked", &["closed/db-0", said]);
    assert_eq!(cluster.api.pods_of("closed", "db"), db);
    cluster.start_berth("");
    cluster
        .kubectl("label node new-1 kubernetes.io/os=linux", "")
        .ok();
    await_drained(cluster, "Drained", &[]);
    cluster.api.running("closed", "db", 1);
}

pub fn only_a_refusal_is_overridden(cluster: &Cluster) {
    cluster.api.namespace("unavailable", "");
    let pods = launch(cluster, "Deployment", "unavailable/web", 1, "");
    add_node(cluster, "new-1", 4);
    let relay = Relay::start(cluster, "admin");
    relay.set(Fault::RefuseOnly("/eviction"));
    let started = Instant::now();
    let mut drain = cluster.background(&format!(
        "pool drain old --yes --surge=false --delete-after 0s {}",
        relay.flag
    ));
    until(|| relay.count(started, &["/eviction"]), |tries| *tries >= 2);
    assert_eq!(cluster.api.pods_of("unavailable", "web"), pods);
    relay.set(Fault::None);
    assert_eq!(drain.exit_code(), Some(0));
    assert_eq!(relay.count(started, &["DELETE "]), 0);
}

pub fn a_command_outlasts_a_lost_api_server(cluster: &Cluster) {
    cluster.api.namespace("outlasting", "");
    launch(cluster, "Deployment", "outlasting/pair", 2, "");
    add_silent_node(cluster);
    let relay = Relay::start(cluster, "admin");
    let mut drain = cluster.background(&format!("pool drain old --yes --surge {}", relay.flag));
    midway(cluster, "outlasting", "pair");
    relay.set(Fault::Refuse);
    drain.await_log("can't see the cluster");
    cluster.nodes.revive("new-1");
    relay.set(Fault::None);
    assert_eq!(drain.exit_code(), Some(0), "{}", drain.log());
    whole(cluster, "outlasting", "pair", 2);
}

pub fn an_enrollment_cordons_for_an_operator(cluster: &Cluster) {
    cluster.api.namespace("operated", "");
    launch(cluster, "StatefulSet", "operated/db", 1, "");
    protect(cluster, "operated", "db", "maxUnavailable: 0", 1);
    let budget = "/apis/policy/v1/namespaces/operated/poddisruptionbudgets/db";
    cluster.api.patch(budget, "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: x}]}");
    add_node(cluster, "new-1", 4);
    declare(
        cluster,
        "enroll: {matchLabels: {pool: old}}, taints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]",
    );
    until_eq(|| cluster.nodes.taints("old-1"), ["a:NoSchedule"]);
    let mut enroll = cluster.background("pool enroll old --yes");
    until(
        || cluster.nodes.is_cordoned("old-1"),
        |is_cordoned| *is_cordoned,
    );
    cluster.api.delete(budget);
    assert_eq!(enroll.exit_code(), Some(0), "{}", enroll.log());
    assert!(!cluster.nodes.is_cordoned("old-1"));
}

pub fn unready_pods_under_a_budget_are_named(cluster: &Cluster) {
    cluster.api.namespace("unhealthy", "");
    for pod in launch(cluster, "Deployment", "unhealthy/web", 2, "") {
        nodes::run(&cluster.api, &pod, "False");
    }
    protect(cluster, "unhealthy", "web", "maxUnavailable: 1", 2);
    add_node(cluster, "new-1", 4);
    let plan = cluster
        .berth("pool drain old --dry-run -o json")
        .ok()
        .json();
    let reasons = each(items(&plan["pods"]["waitsForBudget"]), "/reason");
    assert_eq!(reasons.len(), 2, "{plan}");
    assert_has(&reasons[0], &["unhealthyPodEvictionPolicy: AlwaysAllow"]);
    protect(
        cluster,
        "unhealthy",
        "web",
        "maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow",
        2,
    );
    cluster.berth("pool drain old --yes --timeout 30s").ok();
}

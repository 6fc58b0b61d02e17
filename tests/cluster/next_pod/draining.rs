//! A drain says which pods will have no place.

use super::*;

/// Pods that start while `w2` is cordoned are on `w1`.
fn on_w1(cluster: &Cluster, start: impl FnOnce()) {
    cluster.kubectl("cordon w2", "").ok();
    start();
    cluster.kubectl("uncordon w2", "").ok();
    until_eq(|| cluster.nodes.taints("w2"), [""; 0]);
    cluster
        .api
        .patch(&nodes::path("w1"), "metadata: {labels: {pool: old}}");
}

pub fn pods_with_nowhere_to_go_are_named(cluster: &Cluster) {
    cluster.api.namespace("nowhere", "");
    cluster
        .api
        .apply(&volume("nowhere", "data", &local_to("w1")));
    cluster.launch(
        "Deployment",
        "nowhere",
        "pair",
        2,
        &apart("pair", "kubernetes.io/hostname"),
    );
    cluster.launch(
        "Deployment",
        "nowhere",
        "filler",
        1,
        &format!(
            "nodeSelector: {{kubernetes.io/hostname: w2}}, {}",
            asking("1500m")
        ),
    );
    on_w1(cluster, || {
        cluster.launch("StatefulSet", "nowhere", "db", 1, &mounting("data"));
        cluster.launch("Deployment", "nowhere", "heavy", 2, &asking("1500m"));
        cluster.launch("Deployment", "nowhere", "light", 1, "");
    });
    let plan = cluster
        .berth("pool drain -l pool=old --dry-run -o json")
        .ok()
        .json();
    let reasons = each(items(&plan["pods"]["nowhereToGo"]), "/reason");
    assert_eq!(reasons.len(), 3, "{reasons:?}");
    assert_has(
        &reasons.concat(),
        &["anti-affinity", "(PVC data)", "insufficient cpu"],
    );

    let drained = cluster
        .berth("pool drain -l pool=old --yes --downtime Allow")
        .ok();
    let named = [
        "Drained 1 node, and evicted 3 pods",
        "nowhere/db-0",
        "nowhere/heavy-",
        "nowhere/pair-",
    ];
    assert_has(drained.stderr.lines().last().unwrap(), &named);
    let pending = "/api/v1/namespaces/nowhere/pods?fieldSelector=spec.nodeName%3D";
    until_eq(
        || each(&cluster.api.list(pending), "/metadata/labels/app"),
        ["db", "heavy", "pair"],
    );
}

pub fn a_refused_replacement_blocks(cluster: &Cluster) {
    cluster.api.namespace("older", "");
    on_w1(cluster, || {
        cluster.launch(
            "Deployment",
            "older",
            "web",
            1,
            &format!("tolerations: [{}]", wait(UNREACHABLE, 900)),
        );
    });
    govern(
        cluster,
        "older",
        "defaults: {unreachableSeconds: 30, onConflict: {failover: Deny}}",
    );
    let said = ["its replacement would be refused", "pass --force"];
    cluster
        .berth("pool drain -l pool=old --yes")
        .expect(1, &said);
    assert!(!cluster.nodes.is_cordoned("w1"));
    cluster
        .berth("pool drain -l pool=old --yes --force")
        .expect(0, &["evicted 1 pod whose replacement can't run"]);
    assert_eq!(uids(cluster, "older"), [""; 0]);
}

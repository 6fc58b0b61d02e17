//! Commands whose plans meet a cluster that moves.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;

use super::*;
use crate::support::process::{BERTH, run};

const DRAIN: &str = "pool drain -l group=a --yes --downtime Allow";

/// Its pods are on the node `member`, and there is a node `spare`.
fn start_on_member(cluster: &Cluster, name: &str, count: usize) {
    cluster.nodes.add(&["member"], MEMBER);
    cluster
        .api
        .create(&workload("Deployment", "default", name, count, ""));
    cluster.api.running("default", name, count);
    cluster.nodes.add(&["spare"], "");
}

pub fn no_pod_is_scheduled_on_a_member_during_enrollment(cluster: &Cluster) {
    start_on_member(cluster, "web", 6);
    cluster.nodes.add(&["empty-1", "empty-2"], MEMBER);
    let nodes: Arc<Mutex<BTreeMap<String, String>>> = Arc::default();
    cluster.api.follow(
        "/api/v1/namespaces/default/pods",
        &nodes,
        |nodes, _, pod| {
            nodes.insert(
                text(&pod["metadata"]["name"]).into(),
                text(&pod["spec"]["nodeName"]).into(),
            );
        },
    );
    let seen = || {
        let mut seen: Vec<String> = nodes.lock().unwrap().values().cloned().collect();
        seen.sort();
        seen
    };
    until_eq(seen, ["member"; 6]);
    cluster.api.enact(&enrolling("a", &taint("v", "NoExecute")));
    cluster
        .berth("pool enroll infra --yes")
        .expect(0, &["Enrolled 3 of 3 nodes."]);
    until_eq(seen, [["member"; 6], ["spare"; 6]].concat());
    assert!(!cluster.nodes.is_cordoned("empty-1"));
}

pub fn running_daemon_pods_are_judged(cluster: &Cluster) {
    cluster.nodes.add(&["member"], MEMBER);
    let network = merged(
        workload("DaemonSet", "default", "network", 1, ""),
        "spec: {updateStrategy: {type: OnDelete}}",
    );
    cluster.api.create(&network);
    let old = cluster.api.running("default", "network", 1).remove(0);
    cluster.api.enact(&enrolling("a", &taint("v", "NoExecute")));
    cluster.api.patch(
        &api::path(&network),
        "spec: {template: {spec: {tolerations: [{key: k, operator: Exists}]}}}",
    );
    cluster
        .berth("pool enroll infra --yes")
        .expect(1, &["default/network"]);
    assert_eq!(cluster.nodes.taints("member"), [""; 0]);
    cluster.api.delete(&api::path(&old));
    until(
        || cluster.api.running("default", "network", 1),
        |pods| pods[0]["metadata"]["uid"] != old["metadata"]["uid"],
    );
    cluster.berth("pool enroll infra --yes").ok();
}

pub fn a_pool_that_is_edited_meanwhile(cluster: &Cluster) {
    start_on_member(cluster, "held", 1);
    cluster
        .api
        .apply(&budget("default", "held", "held", "minAvailable: 1"));
    cluster
        .api
        .enact(&enrolling("a", &taint("old", "NoExecute")));
    // A surge would meet the budget, and end the wait before the edit.
    let mut enroll = cluster.background("pool enroll infra --yes --wait-for-budgets --surge=false");
    enroll.await_log("waiting to evict");
    cluster
        .api
        .enact(&enrolling("a", &taint("new", "NoExecute")));
    cluster
        .api
        .delete("/apis/policy/v1/namespaces/default/poddisruptionbudgets/held");
    assert_eq!(enroll.exit_code(), Some(1));
    assert_has(&enroll.log(), &["the pool infra was edited"]);
    until_eq(|| cluster.nodes.taints("member"), [""; 0]);
}

pub fn rights_are_checked_first(cluster: &Cluster) {
    start_on_member(cluster, "web", 1);
    let rules = "{apiGroups: ['', apps, policy], resources: [nodes, pods, daemonsets, poddisruptionbudgets], verbs: [get, list, patch]}";
    cluster.api.grant("", "drainer", rules);
    let drain = || run(&mut cluster.command("tenant", BERTH, DRAIN), "");
    let refused = until(drain, |ran| ran.stderr.contains("nothing was changed"));
    refused.expect(1, &["pods/eviction", "berthpolicies"]);
    assert!(!cluster.nodes.is_cordoned("member"));
    cluster.api.grant(
        "default",
        "evictor",
        "{apiGroups: [''], resources: [pods/eviction], verbs: [create]}",
    );
    until(drain, |ran| ran.code == 0);
}

pub fn a_budget_that_an_operator_moves(cluster: &Cluster) {
    start_on_member(cluster, "db", 1);
    cluster
        .api
        .apply(&budget("default", "leader", "db", "maxUnavailable: 0"));
    cluster.berth(DRAIN).expect(1, &["--wait-for-budgets"]);
    let before = cluster.api.pods_of("default", "db");
    cluster
        .berth(&format!("{DRAIN} --wait-for-budgets --timeout 2s"))
        .expect(1, &["timed out"]);
    assert_eq!(cluster.api.pods_of("default", "db"), before);

    let path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/leader";
    cluster.api.patch(path, "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: x}]}");
    let mut drain = cluster.background(DRAIN);
    drain.await_log("waiting to evict");
    cluster
        .api
        .patch(path, "spec: {selector: {matchLabels: {role: leader}}}");
    assert_eq!(drain.exit_code(), Some(0));
}

pub fn a_sync_that_was_cut_short(cluster: &Cluster) {
    cluster.nodes.add(&["member"], "");
    cluster.api.namespace("applied", "");
    let own = "spec: {tolerations: [{key: own, operator: Exists}]}";
    let manifests: Vec<String> = (0..12)
        .map(|index| pod("applied", &format!("p{index}"), own).to_string())
        .collect();
    let apply = || cluster.kubectl("apply --server-side -f -", &manifests.join("\n"));
    apply().ok();
    cluster
        .api
        .enact(&policy("main", "defaults: {unreachableSeconds: 20}"));
    let pods = || cluster.api.list(&api::pods("applied"));
    let is_berths = |pod: &Value| {
        each(items(&pod["metadata"]["managedFields"]), "/manager").contains(&"berth".into())
    };

    let mut sync = cluster.background("sync -n applied --yes --rate 4");
    until(pods, |pods| pods.iter().any(|pod| waits(pod)[1] == 20));
    sync.signal(Signal::INT);
    assert_eq!(sync.exit_code(), Some(1));
    assert_has(&sync.log(), &["interrupted"]);
    assert!(!pods().iter().any(is_berths));
    cluster.berth("sync -n applied --yes").ok();

    // As a sync that is killed between its two writes leaves a pod.
    for (seconds, manager) in [(21, "other"), (20, "berth")] {
        let patch = json!([{"op": "replace", "path": "/spec/tolerations/2/tolerationSeconds", "value": seconds}]);
        cluster
            .api
            .call(
                "PATCH",
                &format!("{}/p0?fieldManager={manager}", api::pods("applied")),
                &patch,
            )
            .json();
    }
    apply().expect(1, &["conflict with \"berth\""]);
    cluster.sync("-n applied", 1);
    apply().ok();
    assert!(pods().iter().all(|pod| waits(pod)[1] == 20));
}

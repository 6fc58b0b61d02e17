//! The fixture for drains: the pool `old` starts with the node `old-1`, and the controller's rights exist.

use crate::fixture::Cluster;
use crate::support::objects::*;
use crate::support::*;

pub const OLD: &str = "/apis/berth.dev/v1/berthpools/old";
pub const SURGE: &str = "state: Drained";

pub fn start() -> Cluster {
    Cluster::start(
        Cluster::LONG_GRACE,
        "controller: {enabled: true}, enroll: {enabled: true}",
    )
}

pub fn reset(cluster: &Cluster) {
    cluster.reset();
    add_node(cluster, "old-1", 16);
    declare(cluster, "");
}

/// Its pool is the start of its name.
pub fn add_node(cluster: &Cluster, name: &str, cores: u32) {
    let (pool, _) = name.split_once('-').unwrap();
    cluster.nodes.add(
        &[name],
        &format!(
            "metadata: {{labels: {{pool: {pool}}}}}, status: {{allocatable: {{cpu: '{cores}'}}}}"
        ),
    );
}

pub fn declare(cluster: &Cluster, fields: &str) {
    cluster.api.enact(&pool(
        "old",
        &format!("nodeSelector: {{pool: old}}, {fields}"),
    ));
}

#[track_caller]
pub fn await_drained(cluster: &Cluster, reason: &str, parts: &[&str]) -> Value {
    cluster.await_reason("old", "Drained", reason, parts)
}

/// The apps of a namespace's pods that are on the old nodes.
pub fn left_behind(cluster: &Cluster, namespace: &str) -> Vec<String> {
    let mut pods = cluster.api.list(&api::pods(namespace));
    pods.retain(|pod| text(&pod["spec"]["nodeName"]).starts_with("old"));
    each(&pods, "/metadata/labels/app")
}

/// Waits until a Deployment has `count` ready pods, and a ReplicaSet owns each. Undoing a surge
/// takes two writes, and between them the count is already right.
#[track_caller]
pub fn whole(cluster: &Cluster, namespace: &str, app: &str, count: usize) -> Vec<Value> {
    let is_owned = |pod: &Value| {
        each(items(&pod["metadata"]["ownerReferences"]), "/kind") == ["ReplicaSet"]
            && pod["metadata"]["labels"]["pod-template-hash"].is_string()
    };
    until(
        || cluster.api.running(namespace, app, count),
        |pods| pods.iter().all(is_owned),
    )
}

/// Waits until the app's old pod has been detached, and its replacement has a node.
#[track_caller]
pub fn midway(cluster: &Cluster, namespace: &str, app: &str) -> Value {
    let is_detached = |pod: &Value| pod["metadata"]["ownerReferences"][0]["kind"] == "Deployment";
    let is_midway = |pods: &Vec<Value>| {
        pods.iter().any(is_detached) && pods.iter().any(|pod| pod["spec"]["nodeName"] == "new-1")
    };
    until(|| cluster.api.pods_of(namespace, app), is_midway)
        .into_iter()
        .find(is_detached)
        .unwrap()
}

/// Pods are scheduled there, and don't start.
pub fn add_silent_node(cluster: &Cluster) {
    add_node(cluster, "new-1", 4);
    cluster.nodes.silence("new-1");
}

/// The reason and note of each Event in a namespace. Those of pools and nodes are in `default`.
pub fn events(cluster: &Cluster, namespace: &str) -> String {
    let events = cluster
        .api
        .list(&format!("/api/v1/namespaces/{namespace}/events"));
    let line = |event: &Value| format!("{}: {}\n", text(&event["reason"]), text(&event["message"]));
    events.iter().map(line).collect()
}

pub fn uids(cluster: &Cluster, namespace: &str) -> Vec<String> {
    each(&cluster.api.list(&api::pods(namespace)), "/metadata/uid")
}

/// Applies a budget of the app's name, and waits until it has counted `expected` pods.
#[track_caller]
pub fn protect(cluster: &Cluster, namespace: &str, app: &str, spec: &str, expected: usize) {
    let manifest = budget(namespace, app, app, spec);
    cluster.api.apply(&manifest);
    until_eq(
        || cluster.api.get(&api::path(&yaml(&manifest)))["status"]["expectedPods"].take(),
        expected,
    );
}

/// A controller starts them for its first drain, here of a pool with an empty node.
pub fn start_every_watch(cluster: &Cluster) {
    add_node(cluster, "spare-1", 1);
    add_node(cluster, "rest-1", 0);
    cluster.api.apply(&pool(
        "spare",
        "nodeSelector: {pool: spare}, state: Drained",
    ));
    cluster.await_reason("spare", "Drained", "Drained", &[]);
    cluster.api.delete("/apis/berth.dev/v1/berthpools/spare");
    for node in ["spare-1", "rest-1"] {
        cluster.api.delete(&nodes::path(node));
    }
}

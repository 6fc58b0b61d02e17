//! Objects for the tables of rules. Each argument is the inside of a YAML map.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::model::pod::PodRef;
use crate::model::{Node, Pod};
use crate::policy::{self, PolicySet};
use crate::yaml::{self, SourceFile};

pub fn now() -> Timestamp {
    "2030-01-01T12:00:00Z".parse().unwrap()
}

pub fn map(fields: &str) -> Value {
    let mut value = Value::Null;
    yaml::read(&format!("{{{fields}}}"), |document| value = document.value).unwrap();
    value
}

pub fn merged(mut base: Value, fields: &str) -> Value {
    json_patch::merge(&mut base, &map(fields));
    base
}

pub fn parsed<T: serde::de::DeserializeOwned>(fields: &str) -> T {
    serde_json::from_str(&map(fields).to_string()).unwrap()
}

/// A ready pod of the Deployment shop/web on the node `a`, with the API server's two tolerations.
pub fn pod(fields: &str) -> Value {
    let base = map(
        "kind: Pod, metadata: {name: web-1, namespace: shop, uid: u1, labels: {app: web, pod-template-hash: h}, \
           ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-h, controller: true}]}, \
         spec: {nodeName: a, containers: [{name: main}], tolerations: [\
           {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}, \
           {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}, \
         status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}",
    );
    merged(base, fields)
}

/// The fields that give a pod another controller.
pub fn owned_by(kind: &str, name: &str) -> String {
    format!(
        "metadata: {{ownerReferences: [{{apiVersion: apps/v1, kind: {kind}, name: {name}, controller: true}}]}}"
    )
}

pub fn viewed<R>(pod: &Value, look: impl FnOnce(PodRef<'_>) -> R) -> R {
    let json = pod.to_string();
    let view: Pod<'_> = serde_json::from_str(&json).unwrap();
    look(view.whole().unwrap())
}

pub fn node_object(name: &str, fields: &str) -> Value {
    let base = json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {
            "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    merged(base, fields)
}

/// A ready node.
pub fn node(name: &str, fields: &str) -> Node {
    Node::parse(&node_object(name, fields).to_string()).unwrap()
}

/// The policy `main` and the pool `infra`, each if its spec is not empty. Neither is checked
/// against the other, as in a cluster.
pub fn resources(policy: &str, pool: &str) -> PolicySet {
    let mut text = String::new();
    for (kind, name, spec) in [
        ("BerthPolicy", "main", policy),
        ("BerthPool", "infra", pool),
    ] {
        if !spec.is_empty() {
            let head =
                format!("apiVersion: berth.dev/v1, kind: {kind}, metadata: {{name: {name}}}");
            text += &format!("---\n{{{head}, spec: {{{spec}}}}}\n");
        }
    }
    let checked = policy::check(&[SourceFile {
        name: "table".into(),
        bytes: text.into(),
    }]);
    for error in checked.errors() {
        assert!(error.message.starts_with("unknown pool"), "{error}");
    }
    PolicySet::new(checked.policies, checked.pools)
}

/// The fields that give a pod one container, which asks for `cpu`.
pub fn asking(cpu: &str) -> String {
    format!("containers: [{{name: main, resources: {{requests: {{cpu: '{cpu}'}}}}}}]")
}

/// A pod of the Deployment `app`. `spec` is the inside of its spec.
pub fn pod_of(app: &str, name: &str, node: &str, spec: &str) -> Value {
    let owned = pod(&owned_by("ReplicaSet", &format!("{app}-h")));
    merged(
        owned,
        &format!(
            "metadata: {{name: {name}, uid: {name}, labels: {{app: {app}}}}}, spec: {{nodeName: '{node}', {spec}}}"
        ),
    )
}

/// The claim `name` in shop, and the volume that it is bound to. `spec` is the volume's.
pub fn bound_volume(name: &str, spec: &str) -> [Value; 2] {
    [
        map(&format!(
            "kind: PersistentVolumeClaim, metadata: {{name: {name}, namespace: shop}}, \
             spec: {{volumeName: {name}}}, status: {{phase: Bound}}"
        )),
        map(&format!(
            "kind: PersistentVolume, metadata: {{name: {name}}}, spec: {{{spec}}}"
        )),
    ]
}

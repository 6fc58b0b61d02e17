//! The stand-in cluster as Kubernetes objects.

use berth_admission::fixtures::now;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::cluster::{Cluster, Owner, Pod};

pub fn time(second: i64) -> Timestamp {
    Timestamp::from_second(now().as_second() + second).unwrap()
}

pub fn replica_set_owner(workload: usize, revision: usize) -> Value {
    let name = format!("w{workload}-r{revision}");
    json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true})
}

pub fn pod(cluster: &Cluster, pod: &Pod) -> Value {
    let (name, workload) = (
        format!("w{}", pod.workload),
        &cluster.workloads[pod.workload],
    );
    let by = |kind: &str| json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true});
    let mut labels = json!({"app": name});
    let owner = match workload.owner {
        Owner::Deployment { .. } if pod.is_detached => by("Deployment"),
        Owner::Deployment { .. } => {
            labels["pod-template-hash"] = format!("r{}", pod.revision).into();
            replica_set_owner(pod.workload, pod.revision)
        }
        Owner::StatefulSet { .. } => by("StatefulSet"),
        Owner::Operator => by("Redis"),
    };
    let mut annotations = json!({});
    if workload.owner == Owner::Operator {
        annotations["berth.dev/min-ready"] = workload.min_ready_text.into();
    }
    if let Some(record) = &pod.surge {
        annotations["berth.dev/surged"] = record.encode().into();
    }
    let conditions = match (pod.node, pod.ready_since) {
        (None, _) => {
            json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}])
        }
        (_, None) => json!([]),
        (_, Some(since)) => {
            json!([{"type": "Ready", "status": "True", "lastTransitionTime": time(since).to_string()}])
        }
    };
    json!({
        "kind": "Pod",
        "metadata": {
            "name": pod.name, "namespace": "shop", "uid": pod.uid, "labels": labels, "annotations": annotations,
            "ownerReferences": [owner], "deletionTimestamp": pod.gone_at.map(|at| time(at).to_string()),
        },
        "spec": {
            "nodeName": pod.node.map(|node| &cluster.nodes[node].name),
            "containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}],
        },
        "status": {"phase": "Running", "conditions": conditions},
    })
}

pub fn owner(cluster: &Cluster, index: usize) -> Value {
    let (name, workload) = (format!("w{index}"), &cluster.workloads[index]);
    let (kind, strategy, policy) = match workload.owner {
        Owner::Deployment { may_surge: true } => ("Deployment", "RollingUpdate", ""),
        Owner::Deployment { may_surge: false } => ("Deployment", "Recreate", ""),
        Owner::StatefulSet { is_ordered: true } => ("StatefulSet", "", "OrderedReady"),
        Owner::StatefulSet { is_ordered: false } => ("StatefulSet", "", "Parallel"),
        Owner::Operator => ("Redis", "", ""),
    };
    let generation = workload.replica_sets.len();
    json!({
        "kind": kind,
        "metadata": {"name": name, "namespace": "shop", "generation": generation, "annotations": {"berth.dev/min-ready": workload.min_ready_text}},
        "spec": {
            "replicas": workload.replicas, "minReadySeconds": workload.min_ready_seconds, "selector": {},
            "strategy": {"type": strategy}, "podManagementPolicy": policy,
            "template": {"metadata": {"labels": {"app": name}}},
        },
        "status": {"observedGeneration": generation},
    })
}

pub fn node(cluster: &Cluster, index: usize) -> Value {
    let node = &cluster.nodes[index];
    let ready = if node.is_ready { "True" } else { "False" };
    let marks = node
        .marks
        .as_ref()
        .map(|marks| json!({"berth.dev/evicting": marks}));
    json!({
        "kind": "Node",
        "metadata": {"name": node.name, "annotations": marks},
        "spec": {"unschedulable": node.name.starts_with("old")},
        "status": {"allocatable": {"cpu": cluster.cores(index), "pods": 110}, "conditions": [{"type": "Ready", "status": ready}]},
    })
}

pub fn all(cluster: &Cluster) -> Vec<Value> {
    let mut objects = Vec::from_iter((0..cluster.nodes.len()).map(|index| node(cluster, index)));
    for (index, workload) in cluster.workloads.iter().enumerate() {
        objects.push(owner(cluster, index));
        if let Some(needed) = workload.budget {
            let (healthy, expected) = (cluster.ready(index), cluster.pods_of(index).count());
            objects.push(json!({
                "kind": "PodDisruptionBudget",
                "metadata": {"name": format!("w{index}"), "namespace": "shop", "resourceVersion": format!("{healthy}/{expected}")},
                "spec": {"selector": {"matchLabels": {"app": format!("w{index}")}}},
                "status": {"desiredHealthy": needed, "currentHealthy": healthy, "expectedPods": expected},
            }));
        }
    }
    objects.extend(cluster.quota.map(|quota| {
        let status = json!({"hard": {"pods": quota.to_string()}, "used": {"pods": cluster.pods.len().to_string()}});
        json!({"kind": "ResourceQuota", "metadata": {"name": "pods", "namespace": "shop"}, "status": status})
    }));
    objects.extend(cluster.pods.iter().map(|one| pod(cluster, one)));
    objects
}

//! A cluster of many nodes and workloads, as objects and on a real API server.

use crate::in_parallel;
use crate::sample::{self, one_policy};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const REPLICAS: usize = 10;
const PODS_PER_NAMESPACE: usize = 200;

pub fn node(index: usize) -> Value {
    let labels = format!(
        "metadata: {{labels: {{{ZONE}: zone-{}, {INFRA_LABEL}: ''}}}}",
        index % 3
    );
    nodes::node(&format!("node-{index}"), &labels)
}

/// Makes the pods of Deployments with ten each. A tenth have anti-affinity or hard spread.
pub struct Pods {
    template: Value,
    nodes: usize,
}

impl Pods {
    pub fn on(nodes: usize) -> Self {
        Self {
            template: sample::pod("default"),
            nodes,
        }
    }

    /// As a kubelet leaves it.
    pub fn running(&self, index: usize) -> Value {
        let mut pod = self.pod(index);
        pod["status"] =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        pod
    }

    fn pod(&self, index: usize) -> Value {
        let number = index / REPLICAS;
        let app = format!("app-{number}");
        let mut pod = self.template.clone();
        let metadata = &mut pod["metadata"];
        metadata["name"] = format!("{app}-{index}").into();
        metadata["namespace"] = format!("team-{}", index / PODS_PER_NAMESPACE).into();
        metadata["labels"]["app"] = app.as_str().into();
        metadata["labels"]["pod-template-hash"] = "5d8f7c9b6d".into();
        metadata["ownerReferences"][0]["name"] = format!("{app}-5d8f7c9b6d").into();
        pod["spec"]["nodeName"] = format!("node-{}", index % self.nodes).into();
        match number % 20 {
            0 => merged(
                pod,
                &format!("spec: {{{}}}", apart(&app, "kubernetes.io/hostname")),
            ),
            1 => merged(pod, &format!("spec: {{{}}}", spread(&app, ZONE, ""))),
            _ => pod,
        }
    }
}

/// 1,000 nodes and 20,000 pods, with their Deployments. No controller runs.
pub fn start() -> Plane {
    start_with(1_000, 20_000, node)
}

/// The same at another size, or on other nodes.
pub fn start_with(nodes: usize, pod_count: usize, node: fn(usize) -> Value) -> Plane {
    let plane = Plane::start("--disable-admission-plugins=TaintNodesByCondition");
    plane.install_chart("");
    plane.api.apply(&one_policy());
    plane.api.delete(chart::WEBHOOKS);
    for index in 0..pod_count / PODS_PER_NAMESPACE {
        plane.api.namespace(&format!("team-{index}"), "");
    }
    in_parallel(nodes, |index| drop(plane.api.create(&node(index))));
    let pods = Pods::on(nodes);
    in_parallel(pod_count, |index| {
        let pod = pods.pod(index);
        plane.api.create(&pod);
        if index % REPLICAS == 0 {
            let metadata = &pod["metadata"];
            let (namespace, app) = (
                text(&metadata["namespace"]),
                text(&metadata["labels"]["app"]),
            );
            let mut deployment = workload("Deployment", namespace, app, REPLICAS, "");
            deployment["spec"]["template"] =
                json!({"metadata": {"labels": metadata["labels"]}, "spec": pod["spec"]});
            deployment["spec"]["template"]["spec"]["nodeName"] = Value::Null;
            let path = api::path(&plane.api.create(&deployment));
            plane.api.patch(
                &format!("{path}/status"),
                &format!("status: {{replicas: {REPLICAS}}}"),
            );
        }
    });
    let report = plane.berth("status -A -o json").ok().json();
    assert_eq!(report["summary"]["pods"], pod_count);
    let answers = each(items(&report["workloads"]), "/nextPod/answer");
    let known = answers
        .iter()
        .filter(|answer| ["fits", "noNode"].contains(&answer.as_str()));
    // The chart's Deployment is one more.
    assert_eq!(known.count(), pod_count / REPLICAS + 1);
    plane
}

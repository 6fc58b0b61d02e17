//! Builds the dump of a cluster, and forecasts it.

use crate::support::objects::*;
use crate::support::process::{Ran, berth};
use crate::support::*;

pub const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Default)]
pub struct Dump(pub Vec<Value>);

impl Dump {
    /// A node's zone is the first letter of its name.
    pub fn with_nodes(names: &[&str]) -> Self {
        let mut dump = Self::default();
        names.iter().for_each(|name| dump.node(name, 8));
        dump.namespace("shop", "");
        dump
    }

    pub fn node(&mut self, name: &str, cores: usize) {
        let zone = &name[..1];
        self.0.push(nodes::node(name, &format!("metadata: {{labels: {{{ZONE}: {zone}}}}}, status: {{allocatable: {{cpu: '{cores}'}}}}")));
    }

    pub fn namespace(&mut self, name: &str, annotations: &str) {
        self.0.retain(|object| object["metadata"]["name"] != name);
        let fields = format!("metadata: {{name: {name}, annotations: {{{annotations}}}}}");
        self.0.push(merged(
            json!({"apiVersion": "v1", "kind": "Namespace"}),
            &fields,
        ));
    }

    /// A ready pod on each of `nodes`, in the namespace `shop` unless `fields` name another.
    pub fn workload(&mut self, kind: &str, name: &str, nodes: &[&str], fields: &str) {
        let mut owner =
            json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true});
        let mut template = pod(
            "shop",
            name,
            &format!(
                "spec: {{tolerations: [{}, {}]}}",
                wait(NOT_READY, 300),
                wait(UNREACHABLE, 300)
            ),
        );
        if kind == "Deployment" {
            (owner["kind"], owner["name"]) = ("ReplicaSet".into(), format!("{name}-5d8f7").into());
            template["metadata"]["labels"]["pod-template-hash"] = "5d8f7".into();
        }
        template["metadata"]["ownerReferences"] = json!([owner]);
        template["status"] = yaml("{phase: Running, conditions: [{type: Ready, status: 'True'}]}");
        for (index, node) in nodes.iter().enumerate() {
            let mut pod = merged(template.clone(), fields);
            pod["metadata"]["name"] = format!("{name}-{index}").into();
            pod["spec"]["nodeName"] = (*node).into();
            self.0.push(pod);
        }
    }

    /// It has a daemon pod of kube-system, and no owners, which a gate must be told to accept.
    pub fn forecast(&self, flags: &str) -> Ran {
        let mut whole = self.clone();
        let node = text(&self.0[0]["metadata"]["name"]);
        whole.workload(
            "DaemonSet",
            "proxy",
            &[node],
            "metadata: {namespace: kube-system}",
        );
        let partial = if flags.contains("--max-outage") {
            "--allow-partial"
        } else {
            ""
        };
        berth(
            &format!("forecast -f - {flags} {partial}"),
            json!({"apiVersion": "v1", "kind": "List", "items": whole.0}).to_string(),
        )
    }
}

/// For a workload's `fields`.
pub fn annotated(key: &str, value: &str) -> String {
    format!(
        "metadata: {{annotations: {{berth.dev/{key}: {}}}}}",
        json!(value)
    )
}

/// A workload's row in a forecast of one failure.
#[track_caller]
pub fn row<'r>(report: &'r Value, name: &str) -> &'r Value {
    items(&report["failures"][0]["workloads"])
        .iter()
        .find(|row| row["name"] == name)
        .unwrap()
}

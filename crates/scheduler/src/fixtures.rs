//! A cluster for the tables of rules.

use berth_admission::decide::Rules;
use jiff::Timestamp;
use serde_json::Value;

use crate::{ClusterObjects, ClusterSnapshot, NodeInfo, PodInfo, SnapshotBuilder};

/// `objects` are nodes, pods and whatever else the model reads, each with its `kind`.
pub fn snapshot(objects: &[Value], rules: &Rules) -> ClusterSnapshot {
    snapshot_at(objects, rules, berth_admission::fixtures::now())
}

pub fn snapshot_at(objects: &[Value], rules: &Rules, now: Timestamp) -> ClusterSnapshot {
    let mut node_infos = Vec::new();
    let mut others = ClusterObjects::default();
    let mut pods = Vec::new();
    for object in objects {
        let json = object.to_string();
        match object["kind"].as_str().unwrap() {
            "Node" => node_infos.push(NodeInfo::parse(&json).unwrap()),
            "Pod" => pods.push(json),
            kind => others.add(kind, &json).unwrap(),
        }
    }
    let mut builder = SnapshotBuilder::new(node_infos.into_iter().map(Ok), others);
    for json in pods {
        let pod = PodInfo::parse(&json, &builder.objects().workloads, Some(rules));
        builder.add_pod(pod.unwrap());
    }
    builder.build(Ok(rules), now)
}

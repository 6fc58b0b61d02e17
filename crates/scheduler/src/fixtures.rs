//! A cluster for the tables of rules.

use berth_admission::decide::Rules;
use serde_json::Value;

use crate::{ClusterObjects, ClusterSnapshot, NodeInfo, PodInfo};

/// `objects` are nodes, pods and whatever else the model reads, each with its `kind`.
pub fn snapshot(objects: &[Value], rules: &Rules) -> ClusterSnapshot {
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
    let mut snapshot = ClusterSnapshot::new(node_infos, others);
    snapshot.take_rules(rules);
    for json in pods {
        if let Some(pod) = PodInfo::parse(&json, &snapshot.objects.workloads, Some(rules)).unwrap()
        {
            snapshot.add_pod(pod);
        }
    }
    snapshot.find_webhooks(rules.configuration.as_ref());
    snapshot.check_berth(None);
    snapshot
}

//! A new node like one that exists, as an autoscaler would add it.

use berth_admission::model::Node;
use berth_admission::model::node::HOSTNAME_LABEL;
use berth_admission::model::taint::OUT_OF_SERVICE;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::{NodeId, NodeInfo};
use crate::pod_info::PodInfo;

#[derive(Clone)]
pub struct NodeTemplate {
    node_info: NodeInfo,
    daemon_pods: Vec<PodInfo>,
}

/// A healthy node with the same labels and taints, under another name.
pub fn renamed(node: &Node, name: &str) -> Node {
    let mut taints = node.taints.clone();
    taints.retain(|taint| !taint.is_lifecycle() && taint.key != OUT_OF_SERVICE);
    Node {
        name: name.into(),
        labels: node.labels.iter().chain([(HOSTNAME_LABEL, name)]).collect(),
        taints,
        ready: true,
        ..Node::default()
    }
}

impl ClusterSnapshot {
    pub fn node_template(&self, id: NodeId) -> NodeTemplate {
        let node_info = self.node_info(id).clone();
        let pods = node_info.pods.iter().map(|id| self.pod(*id));
        NodeTemplate {
            daemon_pods: pods.filter(|pod| pod.belongs_to_node).cloned().collect(),
            node_info,
        }
    }

    pub fn add_node_like(&mut self, template: &NodeTemplate) -> NodeId {
        let name = format!("(new node {})", self.node_infos().count());
        let node_id = self.add_node(NodeInfo {
            node: renamed(&template.node_info.node, &name),
            allocatable: template.node_info.allocatable.clone(),
            ..NodeInfo::default()
        });
        for pod in &template.daemon_pods {
            self.add(PodInfo {
                node_id: Some(node_id),
                ..pod.clone()
            });
        }
        node_id
    }
}

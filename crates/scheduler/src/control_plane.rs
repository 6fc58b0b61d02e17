//! The control plane, as far as a cluster shows it. A managed one shows none.

use std::collections::BTreeMap;

use berth_admission::model::Labelled;

use crate::{ClusterSnapshot, NodeId, PodInfo};

const ETCD: &str = "etcd";
const ETCD_NODE_LABEL: &str = "node-role.kubernetes.io/etcd";
/// Each part, with the values by which kubeadm, RKE2, kOps, Talos and OpenShift label its static pods.
const PARTS: [(&str, [&str; 2]); 4] = [
    (ETCD, ["etcd", "etcd-manager-main"]),
    (
        "kube-apiserver",
        ["kube-apiserver", "openshift-kube-apiserver"],
    ),
    ("kube-controller-manager", ["kube-controller-manager"; 2]),
    (
        "kube-scheduler",
        ["kube-scheduler", "openshift-kube-scheduler"],
    ),
];

#[derive(Clone, Debug, Default)]
pub struct ControlPlane {
    /// The nodes of each part that is in view.
    parts: BTreeMap<&'static str, Vec<NodeId>>,
    nodes: Vec<NodeId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ControlPlaneLoss {
    pub is_sure: bool,
    pub what: String,
}

fn part_of(pod: &PodInfo) -> Option<&'static str> {
    let pod = Some(&pod.requirements).filter(|_| pod.belongs_to_node)?;
    if pod.namespace != "kube-system" && !pod.namespace.starts_with("openshift-") {
        return None;
    }
    let names = ["component", "k8s-app", "app"].map(|key| pod.labels.label(key));
    let is_it = |values: &[&str]| values.iter().any(|value| names.contains(&Some(value)));
    PARTS
        .iter()
        .find(|(_, values)| is_it(values))
        .map(|(part, _)| *part)
}

impl ControlPlane {
    pub fn of(snapshot: &ClusterSnapshot) -> Self {
        let mut plane = Self::default();
        for (id, info) in snapshot.node_infos() {
            let pods = info.pods().iter().map(|pod| snapshot.pod(*pod));
            let by_label = info.node.labels.label(ETCD_NODE_LABEL).map(|_| ETCD);
            for part in pods.filter_map(part_of).chain(by_label) {
                let nodes = plane.parts.entry(part).or_default();
                nodes.extend(Some(id).filter(|id| !nodes.contains(id)));
            }
            plane
                .nodes
                .extend(info.node.is_control_plane().then_some(id));
        }
        plane
    }

    /// None if it outlives the loss of `dead`, which `snapshot` has as not ready.
    pub fn loss(&self, snapshot: &ClusterSnapshot, dead: &[NodeId]) -> Option<ControlPlaneLoss> {
        let lost = |nodes: &[NodeId], needed: usize, what: &str| {
            let left = nodes
                .iter()
                .filter(|id| snapshot.node_info(**id).node.ready)
                .count();
            let is_lost = left < needed && nodes.iter().any(|id| dead.contains(id));
            is_lost.then(|| {
                format!(
                    "{} of {} {what} would be down",
                    nodes.len() - left,
                    nodes.len()
                )
            })
        };
        let majority = |nodes: &[NodeId]| nodes.len() / 2 + 1;
        let of_parts = self.parts.iter().find_map(|(part, nodes)| match *part {
            ETCD => lost(nodes, majority(nodes), "etcd members"),
            part => lost(nodes, 1, &format!("{part} pods")),
        });
        if let Some(what) = of_parts.or_else(|| lost(&self.nodes, 1, "control-plane nodes")) {
            return Some(ControlPlaneLoss {
                is_sure: true,
                what,
            });
        }
        let what = lost(&self.nodes, majority(&self.nodes), "control-plane nodes");
        what.filter(|_| !self.parts.contains_key(ETCD))
            .map(|what| ControlPlaneLoss {
                is_sure: false,
                what: what + ", and etcd may run on them",
            })
    }
}

//! Where one of the controller's jobs runs, as its pods' labels show.

use berth_admission::model::Labelled;
use berth_admission::webhook_configuration::is_berth;
use berth_scheduler::{ClusterSnapshot, NodeId};

#[derive(Clone)]
pub(super) struct ControllerJob {
    pub is_on: bool,
    /// Of the ready replicas. With a flag alone there are none, and they are taken to survive.
    nodes: Vec<NodeId>,
    /// How many nodes don't answer their probes. None if they don't say.
    pub unanswered: Option<u32>,
}

impl ControllerJob {
    pub fn of(snapshot: &ClusterSnapshot, label: &str, is_assumed: bool) -> Self {
        let replicas = snapshot.pods().filter(|(id, pod)| {
            let labels = &pod.requirements.labels;
            is_berth(labels) && labels.label(label).is_some() && snapshot.serves(*id)
        });
        let replicas = Vec::from_iter(replicas.map(|(_, pod)| pod));
        let reports = replicas.iter().filter_map(|pod| pod.unanswered_probes);
        Self {
            is_on: is_assumed || !replicas.is_empty(),
            nodes: replicas.iter().filter_map(|pod| pod.node_id()).collect(),
            unanswered: reports.max().or(replicas.is_empty().then_some(0)),
        }
    }

    pub fn outlives(&self, dead: &[NodeId]) -> bool {
        self.is_on && (self.nodes.is_empty() || self.nodes.iter().any(|node| !dead.contains(node)))
    }

    pub fn may_lose_its_leader(&self, dead: &[NodeId]) -> bool {
        self.nodes.iter().any(|node| dead.contains(node))
    }
}

//! One Deployment with its pods, as they have just been read.

use std::collections::HashMap;

use berth_admission::model::Node;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;

use super::patch;
use crate::step_clock::has_been_ready_for;

/// Beyond those that a workload needs, so many pods' nodes are read afresh.
const SPARE_NODES: usize = 4;

pub struct Reading {
    pub deployment: Deployment,
    pub pods: Vec<Pod>,
    /// Of their nodes, those that are Ready and in no doubt, by name.
    pub live_nodes: HashMap<String, Node>,
    pub min_ready: usize,
    pub now: Timestamp,
}

pub fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

/// The kind and the uid of its controller.
pub(crate) fn owner_of(pod: &Pod) -> Option<(&str, &str)> {
    let mut owners = pod.metadata.owner_references.iter().flatten();
    let owner = owners.find(|owner| owner.controller == Some(true))?;
    Some((&owner.kind, &owner.uid))
}

pub fn replicas(deployment: &Deployment) -> usize {
    let replicas = deployment.spec.as_ref().and_then(|spec| spec.replicas);
    usize::try_from(replicas.unwrap_or(1)).unwrap_or(0)
}

impl Reading {
    pub(crate) fn staying(&self) -> impl Iterator<Item = &Pod> {
        self.pods
            .iter()
            .filter(|pod| pod.metadata.deletion_timestamp.is_none())
    }

    pub(crate) fn is_on_a_dead_node(&self, pod: &Pod) -> bool {
        node_of(pod).is_some_and(|node| !self.live_nodes.contains_key(node))
    }

    /// None unless the pod is available.
    pub(crate) fn node_that_serves(&self, pod: &Pod) -> Option<&Node> {
        let seconds = patch::min_ready_seconds(&self.deployment);
        let is_available = has_been_ready_for(patch::ready_since(pod)?, seconds, self.now);
        self.live_nodes.get(node_of(pod)?).filter(|_| is_available)
    }

    /// The node of each attached pod that is available.
    fn available(&self) -> impl Iterator<Item = &Node> {
        let attached = self
            .staying()
            .filter(|pod| matches!(owner_of(pod), Some(("ReplicaSet", _))));
        attached.filter_map(|pod| self.node_that_serves(pod))
    }

    fn safe(&self) -> impl Iterator<Item = &Node> {
        self.available().filter(|node| !node.is_being_drained())
    }

    /// The nodes to read afresh before a pod goes. A drain marks its node first, so it sees that
    /// eviction, or else the reading sees its mark.
    pub fn nodes_counted_on(&self) -> impl Iterator<Item = &str> {
        self.safe()
            .take(self.min_ready + SPARE_NODES)
            .map(|node| node.name.as_str())
    }

    /// Whether it has its `min-ready` on nodes that no one drains.
    pub(crate) fn is_up(&self) -> bool {
        self.safe().count() >= self.min_ready.min(replicas(&self.deployment))
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.is_up() && self.available().count() >= replicas(&self.deployment)
    }
}

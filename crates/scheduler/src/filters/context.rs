//! What a filter reads: one node, less the pods that preemption would remove.

use berth_admission::model::Labelled;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::{NodeInfo, PodId};
use crate::pod_info::PodInfo;

#[derive(Clone, Copy)]
pub(super) struct FilterContext<'w, 'p> {
    pub snapshot: &'w ClusterSnapshot,
    pub node_info: &'w NodeInfo,
    /// Pods of this node that count as gone, as preemption would have it.
    pub without: &'p [PodId],
}

impl<'w> FilterContext<'w, '_> {
    pub fn label(&self, key: &str) -> Option<&'w str> {
        self.node_info.node.labels.label(key)
    }

    /// How many of `pods` are left.
    pub fn count(&self, pods: &[PodId]) -> usize {
        pods.iter().filter(|id| !self.without.contains(id)).count()
    }

    pub fn pods(&self) -> impl Iterator<Item = &'w PodInfo> {
        let ids = self.node_info.pods.iter();
        ids.filter(|id| !self.without.contains(id))
            .map(|id| self.snapshot.pod(*id))
    }
}

//! Pods that share a volume which attaches to one node at a time. The scheduler doesn't keep them together.

use berth_admission::model::node::HOSTNAME_LABEL;

use crate::{ClusterSnapshot, Filters, PodId, PodInfo, SchedulingRequirements};

impl ClusterSnapshot {
    /// A claim of the pod's that attaches to one node at a time, and another pod there that uses it.
    pub fn shared_disk(&self, id: PodId) -> Option<(&str, &PodInfo)> {
        let pod = self.pod(id);
        let neighbours = &self.node_info(pod.node_id?).pods;
        let mut claims = self.objects.storage.single_node_claims(&pod.requirements);
        claims.find_map(|claim| {
            let others = neighbours.iter().filter(|other| **other != id);
            let sharer = others.map(|other| self.pod(*other)).find(|other| {
                other.deletion.is_none()
                    && other.requirements.namespace == pod.requirements.namespace
                    && other.requirements.claims.iter().any(|own| own == claim)
            })?;
            Some((claim, sharer))
        })
    }

    /// Whether two new pods are sure to get one node.
    pub fn stay_together(
        &self,
        one: &SchedulingRequirements,
        other: &SchedulingRequirements,
    ) -> bool {
        let follows = |pod: &SchedulingRequirements, leader: &SchedulingRequirements| {
            pod.affinity
                .iter()
                .any(|term| term.topology_key == HOSTNAME_LABEL && term.selects(&leader.labels))
        };
        let possible_nodes = |pod| {
            let filters = Filters::prepare(self, pod);
            let ids = self.node_infos().map(|(id, _)| id);
            let is_possible = |id: &_| {
                filters
                    .failures(*id, &[])
                    .all(|failure| failure.filter.is_about_capacity())
            };
            Vec::from_iter(ids.filter(is_possible).take(2))
        };
        follows(one, other) || follows(other, one) || {
            let nodes = possible_nodes(one);
            nodes.len() == 1 && nodes == possible_nodes(other)
        }
    }

    /// A claim that `id` waits for in vain, and the pod that runs with it on another live node.
    pub fn disk_in_use_elsewhere(&self, id: PodId) -> Option<(&str, &PodInfo)> {
        let pod = self.pod(id);
        self.objects
            .storage
            .single_node_claims(&pod.requirements)
            .find_map(|claim| {
                let (_, holder) =
                    self.pods_in(&pod.requirements.namespace)
                        .find(|(other_id, other)| {
                            self.is_endpoint(*other_id)
                                && other.node_id != pod.node_id
                                && other.requirements.claims.iter().any(|own| own == claim)
                        })?;
                Some((claim, holder))
            })
    }
}

//! Puts each pod where a policy that is not applied yet would put it.

use std::collections::BTreeSet;

use berth_admission::decide::Rules;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::PodId;
use crate::pod_info::PodInfo;

impl ClusterSnapshot {
    /// Returns the workloads with a pod that has no place there, and that stays where it is.
    pub fn move_to_new_placement(&mut self, rules: &Rules) -> BTreeSet<String> {
        let misplaced = self.pods().filter(|(_, pod)| self.would_be_moved(pod));
        let misplaced: Vec<PodId> = misplaced.map(|(id, _)| id).collect();
        let mut stuck = BTreeSet::new();
        for id in self.in_order_of_placing(&misplaced) {
            if self.simulate(|snapshot| snapshot.replace(id)).is_sure() {
                self.replace(id);
            } else {
                stuck.insert(self.pod(id).workload.to_string());
            }
        }
        self.find_webhooks(rules.configuration.as_ref());
        stuck
    }

    fn would_be_moved(&self, pod: &PodInfo) -> bool {
        let (Some(next), Some(node_id)) = (&pod.next, pod.node_id) else {
            return false;
        };
        let node = &self.node_info(node_id).node;
        pod.workload.is_service()
            && pod.deletion.is_none()
            && node.ready
            && next.added_selector.is_some()
            && !next.requirements.selects(node)
    }
}

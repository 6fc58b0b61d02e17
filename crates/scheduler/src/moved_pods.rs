//! Puts each pod where a policy that is not applied yet would put it.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_admission::decide::Rules;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::PodId;
use crate::pod_info::PodInfo;
use crate::{Recovery, Replacement, WorkloadName};

impl ClusterSnapshot {
    /// Returns the workloads with a pod that has no sure place there, and that stays where it is.
    pub fn move_to_new_placement(
        &mut self,
        rules: &Rules,
    ) -> BTreeMap<Arc<WorkloadName>, Recovery> {
        let misplaced = self.pods().filter(|(_, pod)| self.would_be_moved(pod));
        let misplaced: Vec<PodId> = misplaced.map(|(id, _)| id).collect();
        let mut stuck = BTreeMap::new();
        for id in self.in_order_of_placing(&misplaced) {
            let recovery = self.simulate(|snapshot| snapshot.replace(id));
            if recovery.is_sure() {
                self.replace(id);
            } else {
                stuck.insert(self.pod(id).workload.clone(), recovery);
            }
        }
        self.find_webhooks(rules.configuration.as_ref());
        stuck
    }

    /// The workloads whose next pod the policy would refuse, or leave without a node by what it takes away.
    pub fn stranded_by_the_policy(&mut self) -> BTreeMap<Arc<WorkloadName>, Recovery> {
        let mut stranded = BTreeMap::new();
        for (name, pods) in self.by_workload() {
            let pod = self.pod(pods[0]).clone();
            let Some(next) = pod.next.filter(|_| name.is_service()) else {
                continue;
            };
            let scheduling = self.ask_in_place_of(&next, Some(pods[0]));
            let as_it_is = Replacement {
                requirements: pod.requirements,
                ..Replacement::default()
            };
            if scheduling.is_caused_by_berth()
                || (scheduling.is_no() && !self.ask_in_place_of(&as_it_is, Some(pods[0])).is_no())
            {
                stranded.insert(name, Recovery::Recreated(scheduling));
            }
        }
        stranded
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

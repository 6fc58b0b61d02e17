//! What fencing some nodes does to their pods, and whether the replacements have come.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_admission::model::{Failure, Wait};
use berth_scheduler::{ClusterSnapshot, NodeId, PodId, PodInfo, Recovery, WorkloadName};
use serde::Serialize;

use super::mark::taint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    ComesBack,
    Unknown,
    StaysDown,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadFate {
    #[serde(flatten)]
    pub workload: Arc<WorkloadName>,
    /// Of its worst pod.
    pub outcome: Fate,
    pub reason: Option<String>,
    /// How many of its pods should then have a live node and their volumes.
    pub pods_expected: usize,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FencePlan {
    pub workloads: Vec<WorkloadFate>,
    /// They tolerate both taints without limit, and keep their volumes.
    pub pods_staying: Vec<String>,
    /// They have no controller.
    pub pods_lost: Vec<String>,
}

fn stays(pod: &PodInfo) -> bool {
    let tolerations = &pod.requirements.tolerations;
    pod.deletion.is_none()
        && taint().evicts_after(tolerations) == Wait::Forever
        && Failure::Unreachable.evicts_after(tolerations) == Wait::Forever
}

fn on_live_nodes<'s>(
    snapshot: &'s ClusterSnapshot,
    workload: &WorkloadName,
) -> impl Iterator<Item = &'s PodInfo> + use<'s> {
    let pods = snapshot.pods_of(workload).into_iter();
    let live =
        pods.filter(|id| snapshot.pod(*id).node_id().is_some() && !snapshot.is_on_a_dead_node(*id));
    live.map(|id| snapshot.pod(id))
}

impl FencePlan {
    /// `snapshot` is used up.
    pub fn make(mut snapshot: ClusterSnapshot, nodes: &[NodeId]) -> Self {
        snapshot.recovering_nodes = nodes.into();
        let health = snapshot.health();
        let mut plan = Self::default();
        let mut leaving = Vec::new();
        for id in nodes
            .iter()
            .flat_map(|node| snapshot.node_info(*node).pods())
        {
            let pod = snapshot.pod(*id);
            if pod.belongs_to_node {
                continue;
            } else if stays(pod) {
                plan.pods_staying.push(pod.title());
            } else if pod.next.is_none() {
                plan.pods_lost.push(pod.title());
            } else {
                leaving.push(*id);
            }
        }
        for node in nodes {
            snapshot.edit_node(*node, |node| node.taints.push(taint()));
        }
        for id in &leaving {
            snapshot.remove(*id);
        }
        let mut fates: BTreeMap<Arc<WorkloadName>, WorkloadFate> = BTreeMap::new();
        for id in snapshot.in_order_of_placing(&leaving) {
            let name = snapshot.pod(id).workload.clone();
            let fate = fates
                .entry(name.clone())
                .or_insert_with(|| WorkloadFate::new(&name, &snapshot));
            // A ReplicaSet may have replaced a Terminating pod already.
            if fate.pods_expected < health[&name].replicas {
                fate.add_replacement(&mut snapshot, id);
            }
        }
        plan.workloads = fates.into_values().collect();
        plan
    }

    /// The workloads that were to come back, and still lack a pod with a node and its volumes.
    pub fn outstanding(&self, snapshot: &ClusterSnapshot) -> Vec<String> {
        let storage = &snapshot.objects.storage;
        let has_volumes = |pod: &&PodInfo| {
            let Some(claim) = storage.single_node_claim(&pod.requirements) else {
                return true;
            };
            let volume = storage.volume_of(&pod.requirements.namespace, claim);
            pod.node_id()
                .zip(volume)
                .is_some_and(|(node, volume)| volume.is_attached_to(snapshot.node_info(node)))
        };
        let promised = self
            .workloads
            .iter()
            .filter(|fate| fate.outcome == Fate::ComesBack);
        let short = promised.filter(|fate| {
            on_live_nodes(snapshot, &fate.workload)
                .filter(has_volumes)
                .count()
                < fate.pods_expected
        });
        short.map(|fate| fate.workload.to_string()).collect()
    }
}

impl WorkloadFate {
    fn new(name: &Arc<WorkloadName>, snapshot: &ClusterSnapshot) -> Self {
        Self {
            outcome: Fate::ComesBack,
            reason: None,
            pods_expected: on_live_nodes(snapshot, name).count(),
            workload: name.clone(),
        }
    }

    fn add_replacement(&mut self, snapshot: &mut ClusterSnapshot, old: PodId) {
        let recovery = snapshot.replace(old);
        let (fate, reason) = if recovery.is_no() {
            (Fate::StaysDown, recovery.to_string())
        } else if self.workload.replaces().is_none() {
            (
                Fate::Unknown,
                format!(
                    "Berth doesn't know when a {} replaces a pod",
                    self.workload.shown_kind()
                ),
            )
        } else if matches!(&recovery, Recovery::Recreated(scheduling) if scheduling.severity() <= 1)
        {
            self.pods_expected += 1;
            return;
        } else {
            (Fate::Unknown, recovery.to_string())
        };
        if fate > self.outcome {
            self.outcome = fate;
            self.reason = Some(reason);
        }
    }
}

//! What fencing some nodes does to their pods, and whether the replacements have come.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::Arc;

use berth_admission::decide::Rules;
use berth_admission::model::{Failure, Wait};
use berth_scheduler::{ClusterSnapshot, NodeId, PodInfo, WorkloadName};
use jiff::Timestamp;
use serde::Serialize;

use super::mark::taint;
use crate::outage::{Forecaster, Outcome, Scenario, SyncedWaits, Timing};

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
    /// What to do for one that doesn't come back.
    pub fix: Option<String>,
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
    /// It is the forecast of the failure that is going on, with `nodes` fenced.
    pub fn make(
        mut snapshot: ClusterSnapshot,
        nodes: &[NodeId],
        rules: &Rules,
        timing: Timing,
        now: Timestamp,
    ) -> Self {
        let health = snapshot.health();
        let mut plan = Self::default();
        let mut leaving: BTreeMap<Arc<WorkloadName>, usize> = BTreeMap::new();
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
                *leaving.entry(pod.workload.clone()).or_default() += 1;
            }
        }
        for node in nodes {
            snapshot.edit_node(*node, |node| node.taints.push(taint()));
        }
        for (workload, pods) in leaving {
            // A ReplicaSet may have replaced a Terminating pod already.
            let alive = on_live_nodes(&snapshot, &workload).count();
            let pods_expected = (alive + pods).min(health[&workload].replicas).max(alive);
            plan.workloads.push(WorkloadFate {
                workload,
                outcome: Fate::ComesBack,
                reason: None,
                fix: None,
                pods_expected,
            });
        }
        let scenario = Scenario::ongoing(&snapshot, now);
        let failure =
            Forecaster::new(snapshot, rules, timing, SyncedWaits::default()).forecast(&scenario);
        let rows: HashMap<_, _> = failure
            .workloads
            .iter()
            .map(|row| (&row.workload, row))
            .collect();
        for fate in &mut plan.workloads {
            if let Some(row) = rows
                .get(&*fate.workload)
                .filter(|row| row.outcome != Outcome::Replaced)
            {
                fate.outcome = match row.outcome {
                    // Another of its pods is on a dead node that is not among these.
                    Outcome::NeedsFencing | Outcome::Unknown => Fate::Unknown,
                    _ => Fate::StaysDown,
                };
                fate.pods_expected = fate
                    .pods_expected
                    .saturating_sub(row.pods_lost - row.pods_replaced);
                (fate.reason, fate.fix) = (Some(row.cause.clone()), row.fix.clone());
            }
        }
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

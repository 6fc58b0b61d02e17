//! The pods that a failure takes, each with its times.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use berth_admission::model::Failure;
use berth_scheduler::{
    ClusterSnapshot, NodeId, POD_OBJECTS, PodId, PodInfo, WorkloadHealth, WorkloadName,
};

use super::node_fate::NodeFate;
use super::removal_times::{PeerDelay, RemovalTimes};
use super::report::Stage;
use super::synced_waits::SyncedWaits;
use super::timing::Timing;

pub(super) struct Losses<'a> {
    pub snapshot: &'a ClusterSnapshot,
    pub health: &'a BTreeMap<Arc<WorkloadName>, WorkloadHealth>,
    pub waits: &'a SyncedWaits,
    pub timing: &'a Timing,
    pub dead: &'a [NodeId],
    /// Of each of `dead`.
    pub fates: &'a [NodeFate],
}

pub(super) struct LostPod<'a> {
    pub id: PodId,
    pub fate: &'a NodeFate,
    pub stage: Option<Stage>,
}

impl<'a> Losses<'a> {
    /// Those that don't belong to their node, Terminating ones included.
    pub fn on_dead_nodes(&self) -> impl Iterator<Item = (LostPod<'a>, &'a PodInfo)> {
        let snapshot = self.snapshot;
        let nodes = self.dead.iter().zip(self.fates);
        let all = nodes.flat_map(move |(node_id, fate)| {
            snapshot.node_info(*node_id).pods().iter().map(move |id| {
                (
                    LostPod {
                        id: *id,
                        fate,
                        stage: None,
                    },
                    snapshot.pod(*id),
                )
            })
        });
        all.filter(|(_, pod)| !pod.belongs_to_node && pod.unschedulable.is_none())
    }

    /// In a failure that is yet to come. A Terminating pod counts if its owner waits for it to go.
    pub fn to_come(&self) -> Vec<RemovalTimes> {
        let is_awaited = |pod: &PodInfo| {
            let health = self.health[&pod.workload];
            !pod.workload.replaces_at_once() && health.pods < health.replicas
        };
        let lost = self
            .on_dead_nodes()
            .filter(|(_, pod)| pod.deletion.is_none() || is_awaited(pod));
        self.times(&Vec::from_iter(lost.map(|(lost, _)| lost)))
    }

    pub fn times(&self, lost: &[LostPod<'_>]) -> Vec<RemovalTimes> {
        let snapshot = self.snapshot;
        let mut siblings: HashMap<&WorkloadName, usize> = HashMap::new();
        let mut neighbours: HashMap<&str, Vec<PodId>> = HashMap::new();
        for LostPod { id, .. } in lost {
            let pod = snapshot.pod(*id);
            *siblings.entry(&pod.workload).or_default() += 1;
            neighbours
                .entry(&pod.requirements.namespace)
                .or_default()
                .push(*id);
        }
        let removal = |LostPod { id, fate, stage }: &LostPod<'_>| {
            let pod = snapshot.pod(*id);
            let others = neighbours[pod.requirements.namespace.as_str()]
                .iter()
                .filter(|other| *other != id);
            let others = others.map(|other| &*snapshot.pod(*other).requirements);
            let objects = &snapshot.objects;
            let mut for_the_first = objects.exceeded_quotas(&pod.requirements, [].into_iter());
            let for_the_last = Vec::from_iter(objects.exceeded_quotas(&pod.requirements, others));
            let of_objects = for_the_last
                .iter()
                .find(|(_, resource)| *resource == POD_OBJECTS);
            let peer_delay = PeerDelay {
                siblings: siblings[&*pod.workload],
                first_exceeds_quota: for_the_first.next().is_some(),
                last_exceeds_quota: !for_the_last.is_empty(),
                out_of_objects: of_objects.map(|(quota, _)| *quota),
            };
            let wait = if fate.is_silent {
                self.waits.of(pod)
            } else {
                Failure::NotReady.evicts_after(&pod.requirements.tolerations)
            };
            RemovalTimes::from_dead_node(snapshot, *id, fate, wait, peer_delay, self.timing, *stage)
        };
        lost.iter().map(removal).collect()
    }
}

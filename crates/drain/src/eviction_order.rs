//! Whose turn it is: so many nodes at a time, critical pods late, and one pod at a time where they
//! compete for capacity.

use std::collections::{BTreeSet, HashSet};

use berth_admission::webhook_configuration::is_berth;
use berth_scheduler::{ClusterSnapshot, Coverage, PodId, PodWebhook, WorkloadName};

use crate::capacity_check::CapacityCheck;
use crate::options::EvictionOptions;
use crate::pod::DrainPod;

pub(super) struct EvictionOrder {
    /// The live nodes that a pod is leaving. One that is stuck holds up no other.
    busy: HashSet<String>,
    parallel: usize,
    dead: HashSet<String>,
    /// The uids of the pods that wait for others to go first.
    late: HashSet<String>,
    is_contested: bool,
    is_closed: bool,
    /// While a pod of it is held, no other workload may take the capacity that they compete for.
    reserved_for: Option<WorkloadName>,
}

impl EvictionOrder {
    /// `candidates` are the pods that could go now, and `busy` the nodes that one is already leaving.
    pub fn new(
        candidates: &[&DrainPod],
        busy: BTreeSet<&String>,
        capacity: &CapacityCheck,
        snapshot: &ClusterSnapshot,
        options: &EvictionOptions,
    ) -> Self {
        let is_dead = |name: &str| {
            !snapshot
                .node_named(name)
                .is_some_and(|node_id| snapshot.node_info(node_id).node.ready)
        };
        let busy: HashSet<String> = busy
            .into_iter()
            .filter(|name| !is_dead(name))
            .cloned()
            .collect();
        let nodes = candidates.iter().map(|pod| &pod.node);
        Self {
            late: late(candidates, &busy, snapshot),
            dead: nodes.filter(|name| is_dead(name)).cloned().collect(),
            busy,
            parallel: options.parallel,
            is_contested: capacity.is_contested,
            is_closed: capacity.is_contested && capacity.has_promises,
            reserved_for: None,
        }
    }

    pub fn is_turn_of(&self, pod: &DrainPod) -> bool {
        let has_slot = self.busy.len() < self.parallel
            || self.busy.contains(&pod.node)
            || self.dead.contains(&pod.node);
        let is_reserved = self
            .reserved_for
            .as_ref()
            .is_some_and(|workload| *workload != pod.workload);
        has_slot
            && !self.late.contains(&pod.uid)
            && (pod.finished || !(self.is_closed || is_reserved))
    }

    pub fn take(&mut self, pod: &DrainPod) {
        self.is_closed |= self.is_contested && !pod.finished;
        if !self.dead.contains(&pod.node) {
            self.busy.insert(pod.node.clone());
        }
    }

    pub fn reserve_for(&mut self, pod: &DrainPod) {
        if self.is_contested {
            self.reserved_for
                .get_or_insert_with(|| pod.workload.clone());
        }
    }
}

/// Which of a drain's pods go only after all the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wave {
    First,
    /// Those of a webhook that has no pod elsewhere. The others' replacements may need it.
    Webhook,
    Berth,
}

fn wave(pod: &DrainPod, leaving: &HashSet<PodId>, snapshot: &ClusterSnapshot) -> Wave {
    let is_all_leaving = |webhook: &PodWebhook| {
        pod.id.is_some_and(|id| webhook.endpoints.contains(&id))
            && webhook
                .endpoints
                .iter()
                .all(|id| leaving.contains(id) || !snapshot.is_endpoint(*id))
    };
    if is_berth(&pod.labels) {
        Wave::Berth
    } else if snapshot.webhooks.iter().any(is_all_leaving) {
        Wave::Webhook
    } else {
        Wave::First
    }
}

/// The later waves, and critical pods while others are on their node.
fn late(
    candidates: &[&DrainPod],
    busy: &HashSet<String>,
    snapshot: &ClusterSnapshot,
) -> HashSet<String> {
    let is_critical = |pod: &DrainPod| {
        let class = pod
            .id
            .map_or("", |id| &snapshot.pod(id).requirements.priority_class);
        matches!(class, "system-node-critical" | "system-cluster-critical")
    };
    let leaving: HashSet<PodId> = candidates.iter().filter_map(|pod| pod.id).collect();
    let waves = candidates
        .iter()
        .map(|pod| (*pod, wave(pod, &leaving, snapshot)));
    let waves: Vec<(&DrainPod, Wave)> = waves.collect();
    let current = waves.iter().map(|(_, wave)| *wave).min();
    let mut occupied: HashSet<&String> = busy.iter().collect();
    for (pod, wave) in &waves {
        if *wave == Wave::First && !is_critical(pod) {
            occupied.insert(&pod.node);
        }
    }
    let waits = |(pod, wave): &&(&DrainPod, Wave)| match wave {
        Wave::First => is_critical(pod) && occupied.contains(&pod.node),
        later => !busy.is_empty() || Some(*later) != current,
    };
    waves
        .iter()
        .filter(waits)
        .map(|(pod, _)| pod.uid.clone())
        .collect()
}

/// Whether a webhook that the pod's replacement needs has lost its last pod to this drain.
/// `removed` are the pods that this step removes.
pub(super) fn awaits_webhook(
    pod: &DrainPod,
    removed: &HashSet<PodId>,
    snapshot: &ClusterSnapshot,
) -> bool {
    let Some(next) = pod.next.as_ref().filter(|_| pod.is_at_stake()) else {
        return false;
    };
    let is_gone = |id: &PodId| removed.contains(id) || !snapshot.is_endpoint(*id);
    snapshot.webhooks.iter().any(|webhook| {
        !webhook.endpoints.is_empty()
            && webhook.endpoints.iter().all(is_gone)
            && webhook.covers(&snapshot.objects, &next.requirements) != Coverage::No
    })
}

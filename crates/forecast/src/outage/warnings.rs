//! Losses that are often outages, although the workload keeps its `min-ready`.

use std::collections::{BTreeSet, HashMap, HashSet};

use berth_admission::model::Labels;
use berth_scheduler::needs::MIN_READY;
use berth_scheduler::{ClusterSnapshot, NodeId, PodId, WorkloadHealth, WorkloadName};

/// A StatefulSet's or an operator's pods often elect a leader.
pub(super) fn lost_majority(
    name: &WorkloadName,
    health: WorkloadHealth,
    ready_left: usize,
) -> Option<String> {
    let WorkloadHealth {
        replicas,
        ready,
        min_ready,
        ..
    } = health;
    let majority = replicas / 2 + 1;
    let may_elect = name.is_service() && !name.replaces_at_once() && replicas > 1;
    if !may_elect || ready < majority || ready_left >= majority {
        return None;
    }
    let mut warning = format!("it loses its majority, with {ready_left} of {replicas} pods left");
    if min_ready < majority && ready_left >= min_ready {
        warning += &format!("; if it needs a quorum, annotate it {MIN_READY}=majority");
    }
    Some(warning)
}

/// The ready pods behind each Service.
#[derive(Default)]
pub(super) struct Endpoints {
    services: Vec<(String, Vec<PodId>)>,
    /// Indexes into `services`.
    of_pod: HashMap<PodId, Vec<usize>>,
}

impl Endpoints {
    pub fn of(snapshot: &ClusterSnapshot) -> Self {
        let mut endpoints = Self::default();
        // By one label of its selector, so that a pod is held against few Services.
        let mut by_label: HashMap<[&str; 3], Vec<(usize, &Labels)>> = HashMap::new();
        for (service, selector) in &snapshot.objects.services {
            if let Some((key, value)) = selector.iter().last() {
                let candidates = by_label
                    .entry([&service.namespace, key, value])
                    .or_default();
                candidates.push((endpoints.services.len(), selector));
                endpoints.services.push((service.name.clone(), Vec::new()));
            }
        }
        if by_label.is_empty() {
            return endpoints;
        }
        for (id, pod) in snapshot.pods().filter(|(id, _)| snapshot.is_endpoint(*id)) {
            let (namespace, labels) = (&pod.requirements.namespace, &pod.requirements.labels);
            let candidates = labels
                .iter()
                .filter_map(|(key, value)| by_label.get(&[namespace, key, value]));
            for (index, _) in candidates
                .flatten()
                .filter(|(_, selector)| selector.all_on(labels))
            {
                endpoints.services[*index].1.push(id);
                endpoints.of_pod.entry(id).or_default().push(*index);
            }
        }
        endpoints
    }

    /// A warning for each Service of `pods` that has all its endpoints on `dead` nodes, or among `pods`.
    pub fn all_lost(
        &self,
        snapshot: &ClusterSnapshot,
        pods: &[PodId],
        dead: &HashSet<NodeId>,
    ) -> BTreeSet<String> {
        let is_lost = |id: &PodId| {
            snapshot
                .pod(*id)
                .node_id()
                .is_some_and(|node| dead.contains(&node))
                || pods.contains(id)
        };
        let indexes: BTreeSet<&usize> = pods
            .iter()
            .filter_map(|id| self.of_pod.get(id))
            .flatten()
            .collect();
        let services = indexes.into_iter().map(|index| &self.services[*index]);
        services
            .filter(|(_, endpoints)| endpoints.iter().all(is_lost))
            .map(|(name, _)| format!("the Service {name} loses all its endpoints"))
            .collect()
    }
}

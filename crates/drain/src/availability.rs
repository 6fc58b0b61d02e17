//! How many pods of a workload are available, and how many it needs.

use std::collections::{BTreeMap, HashMap};

use berth_admission::model::Labels;
use berth_scheduler::needs::InvalidAnnotation;
use berth_scheduler::{ClusterSnapshot, PodId, Workload, WorkloadName};

use crate::context::DrainContext;
use crate::guard::AvailabilityGuard;
use crate::pod::DrainPod;
use crate::step_clock::StepClock;

/// Beyond those that it needs, a guard reads so many siblings.
const SPARE_SIBLINGS: usize = 4;

/// A pod that is not Terminating.
#[derive(Clone)]
pub(super) struct Sibling {
    pub is_available: bool,
    pub has_node: bool,
    pub is_unschedulable: bool,
    pub is_detached: bool,
    is_cordoned: bool,
    /// Berth has tainted its node, and Kubernetes may yet call it Ready.
    is_silent: bool,
    node: String,
}

#[derive(Clone)]
pub(super) struct Availability {
    /// How many pods it wants.
    pub replicas: usize,
    /// False if `replicas` is only what the drain has seen.
    pub is_owner_known: bool,
    pub min_ready: usize,
    pub invalid_min_ready: Option<InvalidAnnotation>,
    pub runs_once: bool,
    /// By uid.
    pub pods: BTreeMap<String, Sibling>,
    pub terminating: usize,
    /// How many pods its owner should have made by now, and has not. A quota is an excuse.
    pub missing: usize,
    /// Why admission refuses its pods, if its owner says.
    pub refusal: Option<String>,
    selector: Labels,
    min_ready_seconds: u32,
}

pub(super) type Availabilities = HashMap<WorkloadName, Availability>;

/// The workloads of `pods`.
pub(super) fn of_workloads<'p>(
    pods: impl IntoIterator<Item = &'p DrainPod>,
    snapshot: &ClusterSnapshot,
    context: &DrainContext<'_>,
    clock: &StepClock,
) -> Availabilities {
    let mut members: HashMap<&WorkloadName, (Vec<PodId>, usize)> = HashMap::new();
    for pod in pods.into_iter().filter(|pod| pod.has_controller) {
        members.entry(&pod.workload).or_default();
    }
    for (id, pod) in snapshot.pods().filter(|(_, pod)| pod.deletion.is_none()) {
        if let Some((ids, _)) = members.get_mut(&*pod.workload) {
            ids.push(id);
        }
    }
    for pod in snapshot.terminating() {
        if let Some((_, terminating)) = members.get_mut(&*pod.workload) {
            *terminating += 1;
        }
    }
    let mut workloads = Availabilities::new();
    for (name, (ids, terminating)) in members {
        let availability = Availability::of(name, &ids, terminating, snapshot, context, clock);
        workloads.insert(name.clone(), availability);
    }
    workloads
}

impl Availability {
    fn of(
        name: &WorkloadName,
        ids: &[PodId],
        terminating: usize,
        snapshot: &ClusterSnapshot,
        context: &DrainContext<'_>,
        clock: &StepClock,
    ) -> Self {
        let owner = snapshot.objects.workloads.get(name);
        let min_ready_seconds = owner.map_or(0, |owner| owner.min_ready_seconds);
        let mut pods = BTreeMap::new();
        for id in ids {
            let pod = snapshot.pod(*id);
            let node = pod
                .node_id()
                .map(|node_id| &snapshot.node_info(node_id).node);
            let sibling = Sibling {
                is_available: snapshot.serves(*id)
                    && clock.has_been_ready_for(pod.ready_since, min_ready_seconds),
                has_node: node.is_some(),
                is_unschedulable: pod.unschedulable.is_some(),
                is_detached: pod.is_detached,
                is_cordoned: node.is_some_and(|node| node.cordoned),
                is_silent: node.is_some_and(|node| node.has_silent_taint()),
                node: node.map(|node| node.name.clone()).unwrap_or_default(),
            };
            pods.insert(pod.uid.clone(), sibling);
        }
        let attached = pods.values().filter(|pod| !pod.is_detached).count();
        let replicas = match owner {
            Some(owner) => owner.replicas,
            None => match context.recorded_replicas(name) {
                Some(recorded) => recorded.max(attached),
                None if name.replaces_at_once() => attached,
                None => attached + terminating,
            },
        };
        let members = || ids.iter().map(|id| snapshot.pod(*id));
        // In a rollout, only the newer pods of an unknown owner may have the annotation.
        let needs = members().map(|pod| snapshot.needs_of(pod));
        let needs = needs
            .max_by_key(|needs| needs.min_ready(replicas))
            .unwrap_or_default();
        let mut missing = replicas.saturating_sub(attached);
        if !name.replaces_at_once() {
            missing = missing.saturating_sub(terminating);
        }
        let makes_pods_in_order =
            name.kind == "StatefulSet" && owner.is_some_and(|owner| !owner.is_parallel);
        if owner.is_some_and(Workload::is_over_quota)
            || (makes_pods_in_order && pods.values().any(|pod| !pod.is_available))
        {
            missing = 0;
        }
        Self {
            missing,
            refusal: owner.and_then(Workload::refusal).map(String::from),
            min_ready_seconds,
            replicas,
            is_owner_known: owner.is_some(),
            min_ready: needs.min_ready(replicas),
            invalid_min_ready: needs.invalid_min_ready().cloned(),
            runs_once: !ids.is_empty() && members().all(|pod| pod.runs_once),
            pods,
            terminating,
            selector: owner
                .map(|owner| owner.selector.clone())
                .unwrap_or_default(),
        }
    }

    /// Whether it has a `min-ready` to keep.
    pub fn is_protected(&self) -> bool {
        !self.runs_once && self.replicas > 0
    }

    /// The most pods that it can have available, if all that it has or wants get ready.
    pub fn most_pods(&self) -> usize {
        self.replicas.max(self.pods.len())
    }

    /// Whether waiting can make one of its pods spare.
    pub fn can_spare_one(&self) -> bool {
        self.most_pods() > self.min_ready
    }

    fn available_without<'a>(
        &'a self,
        pod: &'a DrainPod,
    ) -> impl Iterator<Item = (&'a String, &'a Sibling)> {
        let others = self.pods.iter().filter(|(uid, _)| **uid != pod.uid);
        others.filter(|(_, sibling)| sibling.is_available && !sibling.is_silent)
    }

    pub fn count_without(&self, pod: &DrainPod) -> usize {
        self.available_without(pod).count()
    }

    pub fn is_down_without(&self, pod: &DrainPod) -> bool {
        self.count_without(pod) < self.min_ready
    }

    pub fn guard(&self, pod: &DrainPod, needed: usize) -> AvailabilityGuard {
        let mut siblings: Vec<_> = self.available_without(pod).collect();
        // Those on cordoned nodes are the likeliest to be leaving.
        siblings.sort_by_key(|(_, sibling)| sibling.is_cordoned);
        siblings.truncate(if needed == 0 {
            0
        } else {
            needed + SPARE_SIBLINGS
        });
        let siblings = siblings
            .into_iter()
            .map(|(uid, sibling)| (uid.clone(), sibling.node.clone()));
        let selector = self
            .selector
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        AvailabilityGuard {
            siblings: siblings.collect(),
            needed,
            selector: selector.collect::<Vec<_>>().join(","),
            min_ready_seconds: self.min_ready_seconds,
        }
    }

    /// Whether so many of its pods have a node that one more surged pod is replaced.
    pub fn has_placed_a_replacement(&self) -> bool {
        let detached = self.pods.values().filter(|pod| pod.is_detached).count();
        let pending = self.pods.values().filter(|pod| !pod.has_node).count();
        detached > pending + self.missing
    }

    /// Counts a pod that the step removes as Terminating.
    pub fn remove(&mut self, pod: &DrainPod) {
        self.pods.remove(&pod.uid);
        self.terminating += 1;
    }
}

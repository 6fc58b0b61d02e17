//! One workload's lost pods, summed up over one simulation, and then over all of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_scheduler::{ClusterSnapshot, PodId, WorkloadName};

use super::recovery_blocker::RecoveryBlocker;
use super::report::Outcome;
use super::simulation::PodOutcome;
use super::timing::SecondsRange;

#[derive(Clone, Debug)]
pub(super) struct WorkloadImpact {
    pub lost: Vec<PodId>,
    pub replaced: usize,
    /// When it has a node for as many replacements as its `min-ready` needs, and at least one.
    pub first: Option<SecondsRange>,
    /// The pod that fares worst, or else the first to be replaced.
    pub example: PodOutcome,
    /// Whether another order gives another result.
    pub is_contested: bool,
    /// The webhook that is down when its replacements are first tried, and then comes back.
    pub waits_for_webhook: Option<String>,
    /// Whether it would wait for one, were its failover to begin at once.
    pub needs_a_dead_webhook: bool,
}

pub(super) type WorkloadImpacts = BTreeMap<Arc<WorkloadName>, WorkloadImpact>;

fn outcome(pod_outcome: &PodOutcome) -> Outcome {
    pod_outcome
        .result
        .as_ref()
        .map_or_else(RecoveryBlocker::outcome, |_| Outcome::Replaced)
}

pub(super) fn of_simulation(
    snapshot: &ClusterSnapshot,
    pod_outcomes: Vec<PodOutcome>,
) -> WorkloadImpacts {
    let mut grouped: BTreeMap<Arc<WorkloadName>, Vec<PodOutcome>> = BTreeMap::new();
    for pod_outcome in pod_outcomes {
        let workload = snapshot.pod(pod_outcome.removal.id).workload.clone();
        grouped.entry(workload).or_default().push(pod_outcome);
    }
    let impact = |(name, pod_outcomes): (Arc<WorkloadName>, _)| {
        Some((
            name.clone(),
            WorkloadImpact::of(snapshot, &name, pod_outcomes)?,
        ))
    };
    grouped.into_iter().filter_map(impact).collect()
}

/// `snapshot` has the dead nodes.
fn replacements_needed(
    snapshot: &ClusterSnapshot,
    name: &WorkloadName,
    pod_outcomes: &[PodOutcome],
) -> usize {
    let needs = pod_outcomes
        .first()
        .map(|pod_outcome| snapshot.needs_of(snapshot.pod(pod_outcome.removal.id)));
    let Some(needs) = needs.filter(|needs| !needs.is_empty()) else {
        return 1;
    };
    let pods = snapshot.pods_of(name);
    let is_lost = |id: PodId| {
        pod_outcomes
            .iter()
            .any(|pod_outcome| pod_outcome.removal.id == id)
    };
    let surviving = pods
        .iter()
        .filter(|id| snapshot.serves(**id) && !is_lost(**id));
    let min_ready = needs.min_ready(snapshot.replicas(name, pods.len()));
    min_ready.saturating_sub(surviving.count()).max(1)
}

/// `nth` counts from 1.
fn nth_earliest(times: &[SecondsRange], nth: usize) -> Option<SecondsRange> {
    let end = |pick: fn(&SecondsRange) -> i64| {
        let mut ends: Vec<i64> = times.iter().map(pick).collect();
        ends.sort_unstable();
        ends.get(nth - 1).copied()
    };
    Some(SecondsRange::between(
        end(|time| time.min)?,
        end(|time| time.max)?,
    ))
}

impl WorkloadImpact {
    fn of(
        snapshot: &ClusterSnapshot,
        name: &WorkloadName,
        mut pod_outcomes: Vec<PodOutcome>,
    ) -> Option<Self> {
        let is_contested = pod_outcomes
            .iter()
            .any(|pod_outcome| pod_outcome.if_outrun.is_some());
        let any_time = pod_outcomes
            .iter()
            .filter_map(|pod_outcome| pod_outcome.result.clone().ok())
            .reduce(SecondsRange::or);
        for pod_outcome in &mut pod_outcomes {
            if let Some(scheduling) = pod_outcome.if_outrun.take() {
                pod_outcome.result = Err(RecoveryBlocker::NotScheduled(scheduling));
            }
        }
        // By ordinal, since a shorter name has a smaller one.
        pod_outcomes.sort_by_key(|pod_outcome| {
            let name = &snapshot.pod(pod_outcome.removal.id).name;
            (name.len(), name)
        });
        let times = pod_outcomes
            .iter()
            .map(|pod_outcome| pod_outcome.result.clone().ok());
        let controller = snapshot.objects.workloads.get(name);
        let is_ordered = name.kind == "StatefulSet"
            && name.group.is_empty()
            && !controller.is_some_and(|controller| controller.is_parallel);
        let needed = replacements_needed(snapshot, name, &pod_outcomes);
        let (times, first): (Vec<SecondsRange>, _) = if is_ordered {
            // Each waits for the one before it.
            let times: Vec<SecondsRange> = times.map_while(|time| time).collect();
            let first = times
                .get(..needed)
                .and_then(|times| times.iter().copied().reduce(SecondsRange::later));
            (times, first)
        } else {
            let times: Vec<SecondsRange> = times.flatten().collect();
            // If some find no place, those that do may be any of them.
            let first = match times.len() {
                count if count < needed => None,
                count if count < pod_outcomes.len() => any_time,
                _ => nth_earliest(&times, needed),
            };
            (times, first)
        };
        let lost = pod_outcomes
            .iter()
            .map(|pod_outcome| pod_outcome.removal.id)
            .collect();
        let example = pod_outcomes.into_iter().min_by_key(|pod_outcome| {
            (
                std::cmp::Reverse(outcome(pod_outcome)),
                pod_outcome.result.clone().ok(),
            )
        })?;
        Some(Self {
            lost,
            replaced: times.len(),
            first,
            example,
            is_contested,
            waits_for_webhook: None,
            needs_a_dead_webhook: false,
        })
    }

    /// None of its pods comes back.
    pub fn stop(&mut self, blocker: RecoveryBlocker) {
        self.example.result = Err(blocker);
        self.first = None;
        self.replaced = 0;
    }

    pub fn outcome(&self) -> Outcome {
        outcome(&self.example)
    }

    /// Keeps the worse of this and another simulation's.
    pub fn worsen(&mut self, other: Self) {
        // Another simulation may preempt other pods, and then it says nothing about these.
        if other.lost != self.lost {
            return;
        }
        self.is_contested |= other.is_contested || other.replaced != self.replaced;
        self.replaced = self.replaced.min(other.replaced);
        self.first = self
            .first
            .zip(other.first)
            .map(|(own, other)| own.or(other));
        if other.outcome() > self.outcome() {
            self.example = other.example;
        }
    }
}

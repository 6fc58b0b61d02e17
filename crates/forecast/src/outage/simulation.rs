//! Simulates one failure, scheduling the replacements in one order.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use berth_admission::model::Labels;
use berth_scheduler::PodInfo;
use berth_scheduler::{
    Checkpoint, ClusterSnapshot, Filters, NodeId, PodId, Recovery, Replacement, SchedulingResult,
    UnknownReason,
};
use twox_hash::XxHash64;

use super::autoscaler::Autoscaler;
use super::recovery_blocker::RecoveryBlocker;
use super::removal_times::RemovalTimes;
use super::report::Stage;
use super::scenario::Scenario;
use super::timing::{LONG_WAIT, SecondsRange, Timing};

/// The longest that the scheduler leaves a pod before it tries it again.
const RETRY: SecondsRange = SecondsRange::between(0, 10);
/// How many unlike pods without a place are tried in other pods' places.
const MOST_RIVALS: usize = 16;

/// Of pods that are created at about the same time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Order {
    LargestFirst,
    SmallestFirst,
    /// Each also takes any of the three emptiest nodes.
    Shuffled(u8),
}

/// By name, so that neither the order of a dump nor a version of Rust changes a result.
fn dice(seed: u8, pod: &PodInfo) -> u64 {
    let of_namespace = XxHash64::oneshot(seed.into(), pod.requirements.namespace.as_bytes());
    XxHash64::oneshot(of_namespace, pod.name.as_bytes())
}

#[derive(Clone, Debug)]
pub(super) struct PodOutcome {
    pub removal: RemovalTimes,
    /// When its replacement has a node.
    pub result: Result<SecondsRange, RecoveryBlocker>,
    /// The pod whose replacement took its place, if it was not on a dead node.
    pub preempted_for: Option<PodId>,
    /// Its answer had a pod that found no place come first, and taken its own.
    pub if_outrun: Option<SchedulingResult>,
    /// Whether it needs a node from the autoscaler.
    pub waits_for_node: bool,
    /// The longest grace period of the pods that its replacement preempts.
    pub victims_grace: i64,
}

impl PodOutcome {
    /// Whether that takes longer than detection does.
    pub fn waits_for_victims(&self) -> bool {
        self.victims_grace > LONG_WAIT
    }
}

/// A replacement that found no place. It stands for all that are like it.
struct Failed {
    pod: Arc<Replacement>,
    scheduling: SchedulingResult,
    at: Checkpoint,
}

struct Simulation<'w> {
    snapshot: &'w mut ClusterSnapshot,
    order: Order,
    timing: &'w Timing,
    pod_outcomes: BTreeMap<PodId, PodOutcome>,
    /// The lost pod that each new one stands for.
    origins: BTreeMap<PodId, PodId>,
    waiting: Vec<PodId>,
    /// Each cost a look at every node.
    failed: HashMap<*const Replacement, Failed>,
}

/// `snapshot` has the dead nodes, and is left as it was.
pub(super) fn simulation(
    snapshot: &mut ClusterSnapshot,
    scenario: &Scenario,
    removals: &[RemovalTimes],
    order: Order,
    timing: &Timing,
) -> Vec<PodOutcome> {
    let are_deleted = timing.nodes_deleted_after_seconds.is_some();
    let autoscaler = timing
        .nodes_added_after_seconds
        .and_then(|delay| Some((Autoscaler::of(snapshot, scenario, are_deleted)?, delay)));
    snapshot.simulate(|snapshot| {
        let mut simulation = Simulation {
            snapshot,
            order,
            timing,
            pod_outcomes: BTreeMap::new(),
            origins: BTreeMap::new(),
            waiting: Vec::new(),
            failed: HashMap::new(),
        };
        for removal in removals {
            simulation.add(removal.clone(), None);
            if removal.evicted.is_some() && removal.created.is_err() {
                simulation.evict(removal.id);
            }
        }
        let deleted = timing.nodes_deleted_after_seconds.unwrap_or(i64::MAX);
        let (before, after): (Vec<_>, Vec<_>) = waves(removals)
            .into_iter()
            .partition(|(time, _)| time.min < deleted);
        for (time, wave) in before {
            simulation.place_wave(&wave, time);
        }
        simulation.remove_fenced_pods(removals);
        if let Some(collected) = timing.pods_collected() {
            simulation.delete_nodes(&scenario.node_ids);
            simulation.place_wave(&[], SecondsRange::exactly(deleted).or(collected));
        }
        for (time, wave) in after {
            simulation.place_wave(&wave, time);
        }
        if let Some((autoscaler, delay)) = &autoscaler {
            simulation.add_nodes(autoscaler, *delay);
        }
        simulation.try_rivals_first();
        simulation.pod_outcomes.into_values().collect()
    })
}

/// The pods whose replacements may come in any order among themselves, the earliest first.
fn waves(removals: &[RemovalTimes]) -> Vec<(SecondsRange, Vec<PodId>)> {
    let mut times: Vec<(SecondsRange, PodId)> = removals
        .iter()
        .filter_map(|removal| Some((*removal.created.as_ref().ok()?, removal.id)))
        .collect();
    times.sort();
    let mut waves: Vec<(SecondsRange, Vec<PodId>)> = Vec::new();
    for (time, id) in times {
        match waves.last_mut() {
            Some((span, wave)) if time.min <= span.max => {
                *span = span.or(time);
                wave.push(id);
            }
            _ => waves.push((time, vec![id])),
        }
    }
    waves
}

impl Simulation<'_> {
    fn add(&mut self, removal: RemovalTimes, preempted_for: Option<PodId>) {
        let result = removal.created.clone();
        self.pod_outcomes.insert(
            removal.id,
            PodOutcome {
                removal,
                result,
                preempted_for,
                if_outrun: None,
                waits_for_node: false,
                victims_grace: 0,
            },
        );
    }

    fn passed_over(&self, id: PodId) -> usize {
        match self.order {
            Order::Shuffled(seed) => (dice(seed, self.snapshot.pod(id)) % 3) as usize,
            Order::LargestFirst | Order::SmallestFirst => 0,
        }
    }

    fn evict(&mut self, id: PodId) {
        match self.snapshot.pod(id).requirements.grace_seconds {
            0 => self.snapshot.remove(id),
            _ => self.snapshot.evict(id),
        }
    }

    /// A Terminating pod may have kept its own replacement off every node.
    fn remove_fenced_pods(&mut self, removals: &[RemovalTimes]) {
        let Some(time) = removals
            .iter()
            .filter_map(|removal| removal.fenced_off)
            .reduce(SecondsRange::or)
        else {
            return;
        };
        for removal in removals
            .iter()
            .filter(|removal| removal.fenced_off.is_some())
        {
            self.snapshot.remove(removal.id);
        }
        self.place_wave(&[], time);
    }

    /// What is to be scheduled in place of `id`. A Pending pod keeps the spec that it has.
    fn replacement(&self, id: PodId) -> Option<Arc<Replacement>> {
        let pod = self.snapshot.pod(id);
        let next = pod.next.clone()?;
        let is_pending = self.pod_outcomes[&id].removal.stage == Some(Stage::Pending);
        Some(
            if is_pending
                && (next.requirements != pod.requirements || next.is_relaxed_in_an_outage())
            {
                Arc::new(Replacement {
                    requirements: pod.requirements.clone(),
                    ..Replacement::default()
                })
            } else {
                next
            },
        )
    }

    /// With no labels, a node is in no topology domain.
    fn delete_nodes(&mut self, dead: &[NodeId]) {
        for node_id in dead {
            for id in self.snapshot.node_info(*node_id).pods().to_vec() {
                self.snapshot.remove(id);
            }
            self.snapshot.edit_node(*node_id, |node| {
                node.labels = Labels::default();
                node.taints.clear();
            });
        }
    }

    /// Gives each pod that is still Pending a node that comes `delay` seconds after the pod.
    fn add_nodes(&mut self, autoscaler: &Autoscaler, delay: i64) {
        let created = |id: &PodId| self.pod_outcomes[id].removal.created.clone().ok();
        let Some(mut pending) = self
            .waiting
            .iter()
            .filter_map(created)
            .reduce(SecondsRange::or)
        else {
            return;
        };
        // It may be the deletion that lets a new node help.
        if let Some(collected) = self.timing.pods_collected() {
            pending = pending.or(pending.later(collected));
        }
        let mut hopeless = HashSet::new();
        for id in std::mem::take(&mut self.waiting) {
            let Some(next) = self.snapshot.pod(id).next.clone() else {
                continue;
            };
            let key = Arc::as_ptr(&next);
            if !hopeless.contains(&key) && autoscaler.make_room(self.snapshot, &next) {
                self.failed.remove(&key);
                self.pod_outcomes
                    .entry(id)
                    .and_modify(|outcome| outcome.waits_for_node = true);
                self.place_each(vec![id], Some(pending + SecondsRange::exactly(delay)));
            } else {
                hopeless.insert(key);
                self.waiting.push(id);
            }
        }
    }

    fn place_wave(&mut self, wave: &[PodId], time: SecondsRange) {
        let (placed, wave): (Vec<PodId>, Vec<PodId>) = wave
            .iter()
            .partition(|id| self.pod_outcomes[id].removal.is_placed());
        for id in placed {
            self.settle(id, Ok(SecondsRange::default()));
        }
        for id in &wave {
            self.evict(*id);
        }
        let mut ordered = self.snapshot.in_order_of_placing(&wave);
        match self.order {
            Order::LargestFirst => {}
            Order::SmallestFirst => ordered.reverse(),
            Order::Shuffled(seed) => {
                ordered.sort_by_cached_key(|id| dice(seed, self.snapshot.pod(*id)))
            }
        }
        self.place_each(ordered, None);
        // One pod's arrival may be what another's affinity or spread waits for.
        while !self.waiting.is_empty() {
            let waiting = std::mem::take(&mut self.waiting);
            if !self.place_each(waiting, Some(time)) {
                break;
            }
        }
    }

    /// Says whether any found a node. `retried` is when they are tried, if not for the first time.
    fn place_each(&mut self, pods: Vec<PodId>, retried: Option<SecondsRange>) -> bool {
        let mut queue = VecDeque::from(pods);
        self.failed.retain(|_, failed| {
            !self
                .snapshot
                .is_worth_retrying(&failed.pod.requirements, failed.at)
        });
        let mut any_placed = false;
        while let Some(id) = queue.pop_front() {
            let (Some(next), Ok(mut at)) = (
                self.replacement(id),
                self.pod_outcomes[&id].removal.created.clone(),
            ) else {
                continue;
            };
            if let Some(retried) = retried {
                at = at.later(retried) + RETRY;
            }
            let (scheduling, new) = match self.failed.get(&Arc::as_ptr(&next)) {
                Some(failed) => (failed.scheduling.clone(), None),
                None => match self.snapshot.recover(id, &next, self.passed_over(id)) {
                    (Recovery::Recreated(scheduling), new) => (scheduling, new),
                    (Recovery::NotRecreated(blocker), _) => {
                        self.settle(id, Err(RecoveryBlocker::NotRecreated(blocker)));
                        continue;
                    }
                },
            };
            self.origins.extend(new.map(|new| (new, id)));
            any_placed |= new.is_some();
            let result = if let SchedulingResult::Fits { preempts, .. } = &scheduling {
                let victims: Vec<PodId> = preempts.iter().map(|victim| victim.id).collect();
                Ok(at + self.make_way(&victims, id, at, &mut queue))
            } else if let SchedulingResult::Unknown(UnknownReason::DeadNode(_)) = scheduling
                && let Some(collected) = self.pod_outcomes[&id]
                    .removal
                    .fenced_off
                    .or(self.timing.pods_collected())
            {
                // If it is bound to a dead node, it goes when that is fenced or deleted, and is created again.
                Ok(at.or(at.later(collected) + RETRY))
            } else {
                if scheduling.is_no() {
                    self.failed
                        .entry(Arc::as_ptr(&next))
                        .or_insert_with(|| Failed {
                            pod: next,
                            scheduling: scheduling.clone(),
                            at: self.snapshot.mark(),
                        });
                    self.waiting.push(id);
                }
                Err(RecoveryBlocker::NotScheduled(scheduling))
            };
            self.settle(id, result);
        }
        any_placed
    }

    /// Queues the victims' own replacements, and returns how long the victims take to stop.
    fn make_way(
        &mut self,
        victims: &[PodId],
        preemptor: PodId,
        at: SecondsRange,
        queue: &mut VecDeque<PodId>,
    ) -> SecondsRange {
        let mut delay = SecondsRange::default();
        for victim in victims {
            let pod = self.snapshot.pod(*victim);
            let stopping = SecondsRange::between(0, pod.requirements.grace_seconds) + RETRY;
            delay = delay.later(stopping);
            if let Some(outcome) = self.pod_outcomes.get_mut(&preemptor) {
                outcome.victims_grace = outcome.victims_grace.max(pod.requirements.grace_seconds);
            }
            if let Some(origin) = self.origins.remove(victim) {
                if let Some(pod_outcome) = self.pod_outcomes.get_mut(&origin) {
                    pod_outcome.removal.created = pod_outcome
                        .removal
                        .created
                        .clone()
                        .map(|created| created.or(at + stopping));
                }
                queue.push_back(origin);
            } else if !pod.belongs_to_node && pod.deletion.is_none() {
                let removal = RemovalTimes::preempted(
                    self.snapshot,
                    *victim,
                    &self.pod_outcomes[&preemptor].removal,
                    at,
                );
                self.add(removal, Some(preemptor));
                queue.push_back(*victim);
            }
        }
        delay
    }

    fn settle(&mut self, id: PodId, placed: Result<SecondsRange, RecoveryBlocker>) {
        if let Some(pod_outcome) = self.pod_outcomes.get_mut(&id) {
            pod_outcome.result = match (placed, pod_outcome.removal.volume_free.clone()) {
                (Ok(placed), Some(free)) => free.map(|free| placed.later(free)),
                (placed, _) => placed,
            };
        }
    }

    /// Finds the replacements that have a place only because they came before a pod that has none.
    fn try_rivals_first(&mut self) {
        let mut tried = HashSet::new();
        let mut rivals = self.waiting.clone();
        rivals.retain(|id| tried.insert(self.snapshot.pod(*id).workload.clone()));
        for rival in rivals.into_iter().take(MOST_RIVALS) {
            let Some(rivals_next) = self.snapshot.pod(rival).next.clone() else {
                continue;
            };
            for (new, origin) in self.in_the_way_of(rival, &rivals_next) {
                let pod = self.snapshot.pod(origin);
                let Some(next) = pod.next.clone().filter(|_| !tried.contains(&pod.workload)) else {
                    continue;
                };
                let workload = pod.workload.clone();
                let scheduling = self.snapshot.simulate(|snapshot| {
                    snapshot.remove(new);
                    snapshot.place(&rivals_next, None);
                    snapshot.ask(&next)
                });
                if scheduling.is_no()
                    && let Some(pod_outcome) = self.pod_outcomes.get_mut(&origin)
                {
                    pod_outcome.if_outrun = Some(scheduling);
                    tried.insert(workload);
                }
            }
        }
    }

    /// The new pods, each with its origin, that alone keep `rival` off their node and may come after it.
    fn in_the_way_of(&self, rival: PodId, next: &Replacement) -> Vec<(PodId, PodId)> {
        let created = |id: PodId| {
            self.pod_outcomes[&id]
                .removal
                .created
                .clone()
                .unwrap_or_default()
        };
        let next = next.admitted_in(self.snapshot);
        let filters = Filters::prepare(self.snapshot, &next.requirements);
        let is_in_the_way = |(new, origin): &(PodId, PodId)| {
            let node_id = self.snapshot.pod(*new).node_id();
            created(*origin).max >= created(rival).min
                && node_id.is_some_and(|node_id| filters.first_failure(node_id, &[*new]).is_none())
        };
        self.origins
            .iter()
            .map(|(new, origin)| (*new, *origin))
            .filter(is_in_the_way)
            .collect()
    }
}

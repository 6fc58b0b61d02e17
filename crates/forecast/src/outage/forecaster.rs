//! Works out one failure after another, on one reading of a cluster.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use berth_admission::decide::Rules;
use berth_admission::model::Node;
use berth_drain::silent_node;
use berth_scheduler::{
    ClusterSnapshot, NodeId, PodId, SchedulingResult, WorkloadHealth, WorkloadName,
};
use berth_scheduler::{ControlPlane, WebhookState};
use jiff::{SignedDuration, Timestamp};

use super::advice::Advice;
use super::controller_job::ControllerJob;
use super::early;
use super::losses::Losses;
use super::recovery_blocker::RecoveryBlocker;
use super::removal_times::RemovalTimes;
use super::report::{FailureReport, Outcome, WorkloadReport};
use super::scenario::Scenario;
use super::simulation::{Order, simulation};
use super::synced_waits::SyncedWaits;
use super::taint_queue::Zones;
use super::timing::Timing;
use super::trial::Trial;
use super::warnings::{Endpoints, lost_majority};
use super::workload_impact::{self, WorkloadImpact, WorkloadImpacts};
use super::{FixKind, advice, shared_disks, taint_queue};
use super::{cause, node_fate, ongoing, webhook_outage};
use crate::fast_eviction;

/// Shuffles are tried on a failure of up to so many pods, where chance has the most say.
const MOST_PODS_TO_SHUFFLE: usize = 500;
const SHUFFLES: u8 = 14;
/// In a larger cluster, they are tried only once two simulations have differed.
const SMALL_CLUSTER: usize = 50;

#[derive(Clone)]
pub struct Forecaster<'a> {
    snapshot: ClusterSnapshot,
    rules: &'a Rules,
    timing: Timing,
    waits: Arc<SyncedWaits>,
    zones: Zones,
    endpoints: Arc<Endpoints>,
    workloads: BTreeMap<Arc<WorkloadName>, WorkloadHealth>,
    own_replicas: Vec<PodId>,
    control_plane: ControlPlane,
    /// The snapshot has every webhook up, and `webhook_outage` goes by these.
    webhook_states: Vec<WebhookState>,
    fast_eviction: ControllerJob,
    early_replacement: ControllerJob,
    is_small: bool,
}

/// What the report of each workload in one failure needs.
struct Failure<'f> {
    scenario: &'f Scenario,
    dead: &'f HashSet<NodeId>,
    /// The lost pods that were ready.
    serving: &'f HashSet<PodId>,
    contested: &'f str,
    /// Only of one that is going on.
    began: Option<Timestamp>,
}

impl<'a> Forecaster<'a> {
    pub fn new(
        mut snapshot: ClusterSnapshot,
        rules: &'a Rules,
        mut timing: Timing,
        waits: SyncedWaits,
    ) -> Self {
        let workloads = snapshot.health();
        let fast_eviction =
            ControllerJob::of(&snapshot, fast_eviction::POD_LABEL, timing.fast_eviction);
        let early_replacement =
            ControllerJob::of(&snapshot, silent_node::POD_LABEL, timing.early_replacement);
        timing.fast_eviction = fast_eviction.is_on;
        timing.early_replacement = early_replacement.is_on;
        timing
            .large_cluster_size_threshold
            .get_or_insert_with(|| taint_queue::default_threshold(&snapshot));
        let states = snapshot
            .webhooks
            .iter_mut()
            .map(|webhook| std::mem::replace(&mut webhook.state, WebhookState::Up));
        Self {
            webhook_states: states.collect(),
            control_plane: ControlPlane::of(&snapshot),
            fast_eviction,
            early_replacement,
            zones: Zones::of(&snapshot),
            endpoints: Endpoints::of(&snapshot).into(),
            own_replicas: snapshot.berth_replicas(),
            is_small: snapshot.node_infos().count() <= SMALL_CLUSTER,
            snapshot,
            rules,
            timing,
            waits: Arc::new(waits),
            workloads,
        }
    }

    /// With the jobs on that the cluster runs.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// The pods of the workloads that go down in any of `failures`, with the model that has them.
    pub fn pods_that_go_down(
        &mut self,
        failures: &[FailureReport],
    ) -> (&mut ClusterSnapshot, Vec<PodId>) {
        let all = failures.iter().flat_map(|failure| &failure.workloads);
        let down = all.filter(|workload| workload.down);
        let down: HashSet<_> = down.map(|row| &row.workload).collect();
        let pods = self.snapshot.pods();
        let pods = pods.filter(|(_, pod)| down.contains(&*pod.workload));
        let pods = pods.map(|(id, _)| id).collect();
        (&mut self.snapshot, pods)
    }

    pub(super) fn pod_count(&self) -> usize {
        self.workloads.values().map(|health| health.pods).sum()
    }

    pub fn forecast(&mut self, scenario: &Scenario) -> FailureReport {
        let dead = &scenario.node_ids;
        if scenario.now.is_some() {
            self.snapshot.recovering_nodes.clone_from(dead);
        }
        let age = node_fate::seconds_since_failure(&self.snapshot, scenario, &self.timing);
        let timing = &age.map_or(self.timing, |age| self.timing.after(age));
        let mut removals = self.removals(scenario, timing);
        early::credit(
            &mut removals,
            &mut self.snapshot,
            scenario,
            &self.early_replacement,
            timing,
        );
        let mark = self.snapshot.mark();
        let dead_set = HashSet::from_iter(dead.iter().copied());
        let serving: HashSet<PodId> = removals
            .iter()
            .map(|removal| removal.id)
            .filter(|id| self.snapshot.serves(*id))
            .collect();
        for node_id in dead {
            self.snapshot.edit_node(*node_id, Node::fall_silent);
        }
        let mut impacts = worst_of_simulations(
            &mut self.snapshot,
            scenario,
            &removals,
            timing,
            self.is_small,
        );
        for impact in impacts.values_mut() {
            look_past_fencing(&mut self.snapshot, impact);
        }
        let is_ongoing = scenario.now.is_some();
        let webhooks = webhook_outage::apply(
            &mut impacts,
            &self.snapshot,
            &self.webhook_states,
            timing,
            is_ongoing,
        );
        let berth =
            webhook_outage::of_berth(&self.own_replicas, &mut impacts, &self.snapshot, self.rules);
        // A control plane that has told of the failure has outlived it.
        let control_plane = self
            .control_plane
            .loss(&self.snapshot, dead)
            .filter(|_| !is_ongoing);
        if let Some(loss) = &control_plane {
            for impact in impacts
                .values_mut()
                .filter(|impact| loss.is_sure || impact.first.is_some())
            {
                impact.stop(RecoveryBlocker::ControlPlane(loss.clone()));
            }
        }
        let contested = impacts
            .iter()
            .filter(|(_, impact)| impact.is_contested || impact.outcome() == Outcome::NoRoom)
            .map(|(name, _)| format!("{}/{}", name.namespace, name.name));
        let contested = cause::of_contest(&Vec::from_iter(contested));
        let began = scenario
            .now
            .zip(age)
            .map(|(now, age)| now - SignedDuration::from_secs(age));
        let failure = Failure {
            scenario,
            dead: &dead_set,
            serving: &serving,
            contested: &contested,
            began,
        };
        let mut workloads: Vec<_> = impacts
            .iter()
            .map(|(name, impact)| self.report(name, impact, &failure))
            .collect();
        self.snapshot.undo_since(mark);
        workloads.sort_by_key(WorkloadReport::rank);
        FailureReport {
            kind: scenario.extent,
            name: scenario.name.clone(),
            nodes: dead
                .iter()
                .map(|id| self.snapshot.node_info(*id).node.name.clone())
                .collect(),
            workloads,
            berth,
            webhooks,
            control_plane: control_plane.map(|loss| loss.what),
        }
    }

    /// The workloads that are down with no failure.
    pub fn already_down(&self) -> impl Iterator<Item = &WorkloadName> {
        let down = self.workloads.iter().filter(|(_, health)| health.is_down());
        down.map(|(name, _)| &**name)
    }

    fn removals(&self, scenario: &Scenario, timing: &Timing) -> Vec<RemovalTimes> {
        let is_fast = self.fast_eviction.outlives(&scenario.node_ids);
        let losses = Losses {
            snapshot: &self.snapshot,
            health: &self.workloads,
            waits: &self.waits,
            timing,
            dead: &scenario.node_ids,
            fates: &node_fate::of_scenario(&self.snapshot, scenario, &self.zones, timing, is_fast),
        };
        match scenario.now {
            Some(_) => ongoing::removals(&losses),
            None => losses.to_come(),
        }
    }

    fn report(
        &mut self,
        name: &WorkloadName,
        impact: &WorkloadImpact,
        failure: &Failure<'_>,
    ) -> WorkloadReport {
        let Failure {
            scenario,
            dead,
            serving,
            contested,
            began,
        } = *failure;
        let counts = self.workloads.get(name).copied().unwrap_or_default();
        let ready_lost = impact
            .lost
            .iter()
            .filter(|id| serving.contains(id) || self.snapshot.serves(**id))
            .count();
        let removal = &impact.example.removal;
        let needs = self.snapshot.needs_of(self.snapshot.pod(removal.id));
        let min_ready = needs.min_ready(counts.replicas);
        let ready_left = counts.ready.saturating_sub(ready_lost);
        let down = ready_left < min_ready;
        let mut warnings = Vec::from_iter(lost_majority(name, counts, ready_left));
        warnings.extend(self.endpoints.all_lost(&self.snapshot, &impact.lost, dead));
        let (rules, failure) = (self.rules, scenario.extent);
        let tried = match &impact.example.result {
            Ok(_) => Some(Vec::new()),
            Err(blocker) => {
                let may_get_a_policy =
                    advice::may_be_in_scope(&name.namespace, &self.snapshot, rules);
                self.snapshot.simulate(|snapshot| {
                    Trial {
                        snapshot,
                        impact,
                        failure,
                        down,
                        may_get_a_policy,
                    }
                    .fixes(blocker)
                })
            }
        };
        let command = ongoing::command(&self.snapshot, impact, tried.as_deref());
        let fixes = Advice {
            snapshot: &self.snapshot,
            rules,
            failure,
            impact,
            health: counts,
            down,
        }
        .fixes(tried.unwrap_or_default());
        let is_fence_in_vain = fixes
            .first()
            .is_some_and(|fix| fix.kind == FixKind::WaitForNode);
        let fix = fixes
            .iter()
            .map(|fix| fix.text.clone())
            .reduce(|all, next| format!("{all}; and {next}"));
        WorkloadReport {
            pods: counts.pods.max(impact.lost.len()),
            pods_lost: impact.lost.len(),
            pods_replaced: impact.replaced,
            down,
            outcome: if is_fence_in_vain {
                Outcome::NoNode
            } else {
                impact.outcome()
            },
            seconds: impact.first,
            cause: cause::of(&self.snapshot, impact, contested),
            fix,
            fixes,
            is_at_risk: !warnings.is_empty() && !needs.states_min_ready(),
            warnings,
            judgement: None,
            stage: removal.stage,
            command,
            replaced_early: removal.replaced_after.is_some(),
            predates_failure: began
                .is_some_and(|began| ongoing::predates(&self.snapshot, impact, began)),
            needs,
            workload: name.clone(),
            phases: removal.phases,
            is_routine: impact.outcome() == Outcome::Replaced
                && impact.example.preempted_for.is_none()
                && impact.waits_for_webhook.is_none()
                && !impact.example.waits_for_node
                && !impact.example.waits_for_victims()
                && removal.volume_free.is_none()
                && !removal.waits_for_quota
                && (removal.fenced_off.is_none() || name.replaces_at_once()),
        }
    }
}

fn worst_of_simulations(
    snapshot: &mut ClusterSnapshot,
    scenario: &Scenario,
    removals: &[RemovalTimes],
    timing: &Timing,
    is_small: bool,
) -> WorkloadImpacts {
    let disk_conflicts = shared_disks::find(snapshot, removals.iter().map(|removal| removal.id));
    let mut impacts_of = |order| {
        let mut pod_outcomes = simulation(snapshot, scenario, removals, order, timing);
        shared_disks::apply(&disk_conflicts, &mut pod_outcomes);
        workload_impact::of_simulation(snapshot, pod_outcomes)
    };
    let mut worst = impacts_of(Order::LargestFirst);
    if removals.len() < 2 {
        return worst;
    }
    let mut add = |worst: &mut WorkloadImpacts, order| {
        for (name, impact) in impacts_of(order) {
            if let Some(known) = worst.get_mut(&name) {
                known.worsen(impact);
            }
        }
    };
    add(&mut worst, Order::SmallestFirst);
    let is_tight = is_small || worst.values().any(|impact| impact.is_contested);
    if is_tight && removals.len() <= MOST_PODS_TO_SHUFFLE {
        for seed in 0..SHUFFLES {
            add(&mut worst, Order::Shuffled(seed));
        }
    }
    worst
}

/// Fencing is no fix if the replacement then has no place.
fn look_past_fencing(snapshot: &mut ClusterSnapshot, impact: &mut WorkloadImpact) {
    let id = impact.example.removal.id;
    if let (
        Err(RecoveryBlocker::OwnerWaits(then) | RecoveryBlocker::UnknownOwner(then)),
        Some(next),
    ) = (&mut impact.example.result, snapshot.pod(id).next.clone())
    {
        let scheduling = snapshot.simulate(|snapshot| {
            snapshot.remove(id);
            snapshot.ask(&next)
        });
        *then = Some(scheduling).filter(SchedulingResult::is_no);
    }
}

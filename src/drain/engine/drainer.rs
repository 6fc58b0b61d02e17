//! One step of a drain: look, decide, act, report. A pod's error is part of the report, and only a
//! cluster that can't be seen fails the step.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use berth_admission::policy::DrainSettings;
use berth_drain::{
    self as drain, ActionError, Basis, DrainContext, DrainPod, DrainRecords, DrainStep, DrainView,
    EvictionOptions, ListedPod, PodAction, RecentActions, Removal, Requester, WaitReason,
    cordon_owner,
};
use jiff::Timestamp;
use tokio::time::Instant;

use super::dry_runs::DryRuns;
use super::rooms::{self, Rooms};
use super::still_wanted::StillWanted;
use super::{actions, afresh};
use crate::cluster::changes::Changes;
use crate::cluster::{ClusterError, nodes, pods};
use crate::snapshot::cached::CachedSnapshot;
use crate::surge::{self, drain_pod};

/// How often a step reads afresh, if each reading makes its decision rest on something else.
const MOST_READINGS: usize = 3;

/// Which pods must leave the nodes, and what keeps their replacements off.
#[derive(Clone, Copy)]
pub struct PodScope<'a> {
    pub must_leave: &'a (dyn Fn(&DrainPod) -> bool + Sync),
    /// Changes one of the nodes to be as the replacement pods will find it.
    pub prepare: &'a (dyn Fn(&mut Node) + Sync),
}

impl PodScope<'_> {
    pub const ALL: PodScope<'static> = PodScope {
        must_leave: &|_| true,
        prepare: &Node::cordon,
    };
}

/// The pool whose state asks for a drain.
pub struct DrainedPool<'a> {
    pub name: &'a str,
    /// As the nodes have them.
    pub saved: &'a mut DrainRecords,
}

pub struct NodeDrainer<'a> {
    pub model: &'a CachedSnapshot,
    pub options: &'a EvictionOptions,
    pub scope: PodScope<'a>,
    pub requester: Requester,
    pub pool: Option<DrainedPool<'a>>,
    pub still_wanted: StillWanted<'a>,
    /// None for the controller, which may not create a pod, even in a dry run.
    pub dry_runs: Option<&'a DryRuns>,
    /// Whether Berth's webhook answers, if a dry run has shown that.
    pub webhook_answers: Option<bool>,
    /// They name the nodes.
    pub records: &'a mut DrainRecords,
    pub recent: &'a mut RecentActions,
}

/// An action that the API server has accepted.
pub struct ActionDone {
    pub action: PodAction,
    pub removal: Option<Removal>,
}

#[derive(Default)]
pub struct StepReport {
    /// Its `waiting` has every pod that is still there, those that were acted on too.
    pub step: DrainStep,
    pub done: Vec<ActionDone>,
    /// A budget's refusal is none, and nor is a pod that had changed.
    pub failures: Vec<(DrainPod, ActionError)>,
    /// If so, the next step should follow at once.
    pub has_acted: bool,
    /// How long looking and deciding kept the processor.
    pub thinking_time: Duration,
}

impl CachedSnapshot {
    /// Of all that a step reads.
    pub fn drain_changes(&self) -> Changes {
        let cache = &self.cache;
        Changes::from_iter([
            self.changes(),
            cache.budgets().changes(),
            cache.daemon_sets().changes(),
        ])
    }
}

/// The cluster from the cache, with `pods` as those that the step is about.
fn view(
    model: &CachedSnapshot,
    pods: Vec<DrainPod>,
    webhook_answers: Option<bool>,
    now: Timestamp,
) -> Result<DrainView, ClusterError> {
    let cache = &model.cache;
    let daemon_sets = cache.daemon_sets().current()?;
    let (mut snapshot, _) = model.snapshot(now)?;
    snapshot.check_berth(webhook_answers);

    Ok(DrainView {
        snapshot,
        pods,
        // The API server enforces one that Berth can't read all the same.
        budgets: cache.budgets().readable()?,
        daemon_sets: daemon_sets.keys().map(ToString::to_string).collect(),
        dry_runs: Default::default(),
    })
}

/// Decides on a copy of the cache, reads afresh what the actions rest on, and decides again if any of
/// that differed. Also returns how long the deciding took.
async fn decide_afresh(
    model: &CachedSnapshot,
    dry_runs: Option<&DryRuns>,
    mut rooms: Option<&mut Rooms>,
    mut read: BTreeSet<Basis>,
    decide: impl Fn(&CachedSnapshot) -> Result<DrainStep, ClusterError>,
) -> Result<(DrainStep, Duration), ClusterError> {
    let copy = model.copy();
    afresh::read(&copy.cache, &read).await?;
    let mut thinking_time = Duration::ZERO;
    let mut decide = || {
        let started = Instant::now();
        let step = decide(&copy);
        thinking_time += started.elapsed();
        step
    };
    let mut step = decide()?;
    for _ in 0..MOST_READINGS {
        let mut unread = step.unread_basis(&read);
        if unread.is_empty() {
            break;
        }
        let wanted: Vec<String> = unread.iter().filter_map(Basis::room).cloned().collect();
        if let Some(rooms) = &mut rooms
            && !wanted.is_empty()
        {
            rooms.claim(model.cluster(), wanted.clone()).await?;
            // What was read before the claim is read again.
            unread.extend(wanted.into_iter().map(Basis::Node));
            unread.insert(Basis::UnscheduledPods);
        }
        let mut has_changed = false;
        if let Some(dry_runs) = dry_runs {
            let owners = unread.iter().filter_map(Basis::template_owner).cloned();
            has_changed |= dry_runs.try_pods(model.cluster(), owners.collect()).await;
        }
        has_changed |= afresh::read(&copy.cache, &unread).await?;
        read.append(&mut unread);
        if has_changed {
            step = decide()?;
        }
    }
    step.keep_actions_within(&read);
    Ok((step, thinking_time))
}

impl NodeDrainer<'_> {
    fn context(&self, now: Timestamp) -> DrainContext<'_> {
        DrainContext {
            options: self.options,
            requester: self.requester,
            records: self.records,
            recent: self.recent,
            now,
        }
    }

    fn if_in_scope(&self, pod: DrainPod) -> Option<DrainPod> {
        (self.options.pod_selector.matches(&pod.labels) && (self.scope.must_leave)(&pod))
            .then_some(pod)
    }

    fn cached_pods(&self, model: &CachedSnapshot) -> Result<Vec<DrainPod>, ClusterError> {
        let mut found = Vec::new();
        for pod in model
            .cache
            .pods()
            .current()?
            .values()
            .flat_map(|pod| pod.as_ref())
        {
            if self.records.contains_key(&*pod.node) {
                found.extend(self.if_in_scope(drain_pod(&pod.json)));
            }
        }
        Ok(found)
    }

    fn look(&self, model: &CachedSnapshot, now: Timestamp) -> Result<DrainView, ClusterError> {
        let mut view = view(model, self.cached_pods(model)?, self.webhook_answers, now)?;
        view.dry_runs = self.dry_runs.map(DryRuns::answers).unwrap_or_default();
        for name in self.records.keys() {
            if let Some(node_id) = view.snapshot.node_named(name) {
                view.snapshot.edit_node(node_id, self.scope.prepare);
            }
        }
        Ok(view)
    }

    pub fn plan(&self) -> Result<(drain::EvictionPlan, drain::Preview), ClusterError> {
        let now = Timestamp::now();
        Ok(drain::make_plan(
            self.look(self.model, now)?,
            &self.context(now),
        ))
    }

    /// What remains, with nothing done about it.
    pub fn remaining(&self) -> Result<DrainStep, ClusterError> {
        let now = Timestamp::now();
        let mut step = drain::decide(self.look(self.model, now)?, &self.context(now));
        let untried = step
            .actions
            .iter()
            .map(|action| ListedPod::new(&action.pod, WaitReason::Queued));
        step.waiting.extend(untried);
        Ok(step)
    }

    /// A command goes by its first node, so that a second run takes over the claims of the first.
    pub fn name(&self) -> String {
        match (self.requester, self.records.keys().next()) {
            (Requester::Command { .. }, Some(node)) => format!("drain of {node}"),
            _ => rooms::CONTROLLER.into(),
        }
    }

    pub async fn step(&mut self) -> Result<StepReport, ClusterError> {
        let mut rooms = Rooms {
            drain: self.name(),
            claimed: BTreeSet::new(),
            denied: BTreeSet::new(),
        };
        let result = self.step_with(&mut rooms).await;
        self.recent.claimed.append(&mut rooms.claimed);
        rooms::release(self.model.cluster(), &rooms.drain, self.recent).await;
        result
    }

    async fn step_with(&mut self, rooms: &mut Rooms) -> Result<StepReport, ClusterError> {
        let decide = |model: &CachedSnapshot| {
            let now = Timestamp::now();
            Ok(drain::decide(self.look(model, now)?, &self.context(now)))
        };
        let (mut step, thinking_time) = decide_afresh(
            self.model,
            self.dry_runs,
            Some(rooms),
            BTreeSet::new(),
            decide,
        )
        .await?;
        self.records.clone_from(&step.records);
        self.recent.awaited.clone_from(&step.awaited);
        if self.pool.is_some()
            && !step.actions.is_empty()
            && !self.still_wanted.ask(self.model.cluster()).await?
        {
            return Err(ClusterError::CacheBehind("berthpools"));
        }
        let unwritten: HashMap<_, _> = self.save_records().await.into_iter().collect();
        let mut has_failed = false;
        for action in std::mem::take(&mut step.actions) {
            let result = if let Some(error) = unwritten.get(&action.pod.node) {
                // Without its record, a restart could take one pod too many from this node.
                Err(ActionError::Failed(format!(
                    "its node can't be written to: {error}"
                )))
            } else if action
                .room()
                .is_some_and(|node| rooms.denied.contains(node))
            {
                Err(ActionError::Contended { gives_way: false })
            } else {
                step.actions.push(action);
                continue;
            };
            self.recent.note(&action, &result, Timestamp::now());
            step.waiting
                .push(ListedPod::new(&action.pod, action.reason_after(&result)));
            has_failed = true;
        }
        let mut report = act(
            self.model,
            self.options,
            step,
            &self.still_wanted,
            self.recent,
        )
        .await?;
        for done in report.done.iter().filter(|done| done.removal.is_some()) {
            drain::note_removal(self.records, &done.action);
        }
        report.has_acted |= has_failed;
        report.thinking_time = thinking_time;
        Ok(report)
    }

    /// Returns the nodes that could not be written to.
    async fn save_records(&mut self) -> Vec<(String, ClusterError)> {
        let Some(pool) = &mut self.pool else {
            return Vec::new();
        };
        let records = &*self.records;
        let mut due: Vec<String> = records.keys().cloned().collect();
        due.retain(|node| pool.saved.get(node) != records.get(node));
        let save = |node: &str, view: &NodeView<'_>| {
            cordon_owner::save_record(view, pool.name, &records[node])
        };
        let mut failures = Vec::new();
        for (node, result) in nodes::edit_each(self.model.cluster(), due, save).await {
            match result {
                Ok(_) => drop(pool.saved.insert(node.clone(), records[&node].clone())),
                Err(error) => failures.push((node, error)),
            }
        }
        failures
    }

    /// Whether the cache shows no pod that must leave. It needs no model.
    pub fn looks_clear(&self) -> Result<bool, ClusterError> {
        self.is_clear_of(self.cached_pods(self.model)?)
    }

    /// The same by a fresh list, which is what a drain may claim success on.
    pub async fn verify_clear(&self, nodes: &[Node]) -> Result<bool, ClusterError> {
        let pods = pods::on_nodes(self.model.cluster(), nodes, &|pod| {
            self.if_in_scope(DrainPod::of(pod))
        })
        .await?;
        self.is_clear_of(pods)
    }

    fn is_clear_of(&self, pods: Vec<DrainPod>) -> Result<bool, ClusterError> {
        let daemon_sets = self.model.cache.daemon_sets().current()?;
        let daemon_sets: HashSet<String> = daemon_sets.keys().map(ToString::to_string).collect();
        Ok(drain::may_all_stay(
            pods,
            &daemon_sets,
            self.options,
            Timestamp::now(),
        ))
    }
}

async fn act(
    model: &CachedSnapshot,
    options: &EvictionOptions,
    mut step: DrainStep,
    still_wanted: &StillWanted<'_>,
    recent: &mut RecentActions,
) -> Result<StepReport, ClusterError> {
    let actions = std::mem::take(&mut step.actions);
    let results = actions::run_all(model.cluster(), options, &actions, still_wanted).await?;
    let mut report = StepReport {
        has_acted: !actions.is_empty() || step.has_put_off,
        ..StepReport::default()
    };
    for (action, result) in actions.into_iter().zip(results) {
        recent.note(&action, &result, Timestamp::now());
        step.waiting
            .push(ListedPod::new(&action.pod, action.reason_after(&result)));
        match result {
            Ok(removal) => report.done.push(ActionDone { action, removal }),
            Err(
                ActionError::RefusedByBudget(_)
                | ActionError::Outdated
                | ActionError::Contended { .. },
            ) => {}
            Err(error) => report.failures.push((action.pod, error)),
        }
    }
    step.waiting.sort_by(|a, b| a.pod.cmp(&b.pod));
    report.step = step;
    Ok(report)
}

/// One step that finishes or undoes the surges of the pods that `is_chosen` accepts. The pods on
/// `fresh_nodes` are read afresh, as the cache may not show a surge that has only just begun.
pub async fn cancel_surges(
    model: &CachedSnapshot,
    requester: Requester,
    is_chosen: &(dyn Fn(&DrainPod) -> bool + Sync),
    fresh_nodes: &BTreeSet<String>,
    recent: &mut RecentActions,
) -> Result<StepReport, ClusterError> {
    if fresh_nodes.is_empty() && surged_pods(model, is_chosen)?.is_empty() {
        return Ok(StepReport::default());
    }
    let options = EvictionOptions::from(&DrainSettings::default());
    let decide = |model: &CachedSnapshot| {
        let now = Timestamp::now();
        let context = DrainContext {
            options: &options,
            requester,
            records: &DrainRecords::new(),
            recent,
            now,
        };
        let view = view(model, surged_pods(model, is_chosen)?, None, now)?;
        Ok(drain::cancel_surges(view, &context))
    };
    let read = fresh_nodes.iter().cloned().map(Basis::Node).collect();
    let (step, _) = decide_afresh(model, None, None, read, decide).await?;
    act(model, &options, step, &StillWanted::Always, recent).await
}

/// Those that a drain has surged, and those with the note of an undone surge.
fn surged_pods(
    model: &CachedSnapshot,
    is_chosen: &(dyn Fn(&DrainPod) -> bool + Sync),
) -> Result<Vec<DrainPod>, ClusterError> {
    let mut pods = surge::with_a_record(&model.cache)?;
    pods.retain(|pod| {
        let is_ours = (pod.is_surged() && !pod.has_surge_cause()) || pod.has_undone_surge();
        is_ours && pod.is_at_stake() && is_chosen(pod)
    });
    Ok(pods)
}

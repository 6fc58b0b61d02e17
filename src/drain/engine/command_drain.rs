//! A drain as a command runs it: a plan, and then step after step until the nodes are clear or time is up.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use berth_admission::model::Node;
use berth_admission::model::pod::PodRef;
use berth_drain::{
    self as drain, ActionError, DrainPod, DrainRecords, DrainStep, EvictionOptions, EvictionPlan,
    ListedPod, Preview, RecentActions, Requester, WaitReason,
};
use berth_scheduler::WorkloadName;
use jiff::Timestamp;
use tokio::time::Instant;

use super::drainer::{self, NodeDrainer, PodScope};
use super::dry_runs::DryRuns;
use super::progress::{EvictionEvent, ProgressTracker};
use super::still_wanted::StillWanted;
use super::{rights, rooms};
use crate::cluster::{ClusterError, pods};
use crate::runner::control::{Control, RunError};
use crate::snapshot::cached::{CachedSnapshot, time_until};
use crate::snapshot::webhook_probe;

/// How long the controllers and the scheduler get to deal with the last replacements.
const SCHEDULING_TIME: Duration = Duration::from_secs(5);
const PLAN_LIFE: Duration = Duration::from_secs(3);
const PROBE_LIFE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// Even with no change, so that the progress can say what it waits for.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// For the calls in flight at the timeout, and for undoing the surges after it.
const WIND_UP_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct DrainPlan {
    pub pods: EvictionPlan,
    pub preview: Preview,
}

impl DrainPlan {
    /// The pods that must leave, less those that stay however long it waits.
    pub fn evicted(&self) -> Vec<&DrainPod> {
        let staying: HashSet<&String> = self
            .preview
            .staying_up
            .iter()
            .map(|entry| &entry.pod)
            .collect();
        let pods = self.pods.evict.iter();
        pods.filter(|pod| !staying.contains(&pod.title())).collect()
    }
}

#[derive(Debug, Default)]
pub struct DrainOutcome {
    pub remaining: Vec<ListedPod<WaitReason>>,
    /// The workloads that may yet put a pod on the nodes.
    pub may_return: Vec<String>,
    /// Pods that are long past their deletion, and were not waited for.
    pub abandoned: Vec<String>,
    /// Pods that have gone, and whose replacements have no place.
    pub stranded: Vec<String>,
    pub timed_out: bool,
}

impl DrainOutcome {
    pub(crate) fn has_cleared(&self, node: &Node) -> bool {
        self.remaining.iter().all(|entry| entry.node != node.name)
    }

    pub(crate) fn add(&mut self, later: Self) {
        self.remaining.extend(later.remaining);
        self.stranded.extend(later.stranded);
        self.timed_out |= later.timed_out;
    }
}

#[derive(Clone, Copy)]
pub struct CommandDrain<'a> {
    pub model: &'a CachedSnapshot,
    pub nodes: &'a [Node],
    pub options: &'a EvictionOptions,
    pub scope: PodScope<'a>,
    pub dry_runs: &'a DryRuns,
}

/// What a command's drainer remembers.
struct RunState {
    records: DrainRecords,
    recent: RecentActions,
    started: Timestamp,
}

impl CommandDrain<'_> {
    fn begin(&self) -> RunState {
        let started = Timestamp::now();
        RunState {
            records: self
                .nodes
                .iter()
                .map(|node| (node.name.clone(), Default::default()))
                .collect(),
            recent: RecentActions::new(started),
            started,
        }
    }

    fn drainer<'s>(
        &'s self,
        state: &'s mut RunState,
        still_wanted: StillWanted<'s>,
    ) -> NodeDrainer<'s> {
        NodeDrainer {
            model: self.model,
            options: self.options,
            scope: self.scope,
            requester: Requester::Command {
                started: state.started,
            },
            pool: None,
            still_wanted,
            dry_runs: Some(self.dry_runs),
            webhook_answers: None,
            records: &mut state.records,
            recent: &mut state.recent,
        }
    }

    pub async fn plan(&self) -> Result<DrainPlan, ClusterError> {
        self.model.drain_changes().listed().await;
        let mut state = self.begin();
        let mut drainer = self.drainer(&mut state, StillWanted::Always);
        drainer.webhook_answers = webhook_answers(self.model).await;
        let cluster = self.model.cluster();
        let (mut pods, mut preview) = drainer.plan()?;
        if !self.options.force {
            let at_stake = pods.leaving().filter(|pod| pod.is_at_stake());
            let owners: BTreeSet<_> = at_stake
                .filter_map(|pod| pod.template_owner.clone())
                .collect();
            if self
                .dry_runs
                .try_pods(cluster, Vec::from_iter(owners))
                .await
            {
                (pods, preview) = drainer.plan()?;
            }
        }
        let surged: HashSet<&String> = preview.surged.iter().collect();
        let mut seen = HashSet::new();
        let is_first =
            |pod: &&DrainPod| surged.contains(&pod.title()) && seen.insert(pod.workload.clone());
        let one_of_each: Vec<&DrainPod> = pods.leaving().filter(is_first).collect();
        if self.dry_runs.try_surges(cluster, &one_of_each).await {
            (pods, preview) = drainer.plan()?;
        }
        pods.assumptions.extend(self.dry_runs.not_asked());
        pods.missing_rights =
            rights::missing(self.model.cluster(), self.nodes, self.options, &pods).await?;
        Ok(DrainPlan { pods, preview })
    }

    /// Whether a plan that was `made` then must be made again, as after a wait for consent.
    pub fn is_outdated(made: Instant) -> bool {
        made.elapsed() >= PLAN_LIFE
    }

    /// A new plan. Fails if that has a blocker, or takes down a workload that `agreed` did not name.
    pub async fn plan_again(&self, agreed: &DrainPlan) -> Result<DrainPlan, RunError> {
        let plan = self.plan().await?;
        if let Some(ListedPod { pod, reason, .. }) = plan.pods.blockers.first() {
            return Err(RunError::Outdated(format!(
                "{pod} is now blocked, as {reason}"
            )));
        }
        let named: HashSet<&WorkloadName> = agreed
            .preview
            .downtime
            .iter()
            .map(|entry| &entry.workload)
            .collect();
        let unnamed = plan
            .preview
            .downtime
            .iter()
            .find(|entry| !named.contains(&entry.workload));
        match unnamed {
            Some(entry) if self.options.avoids_downtime() => {
                Err(RunError::Outdated(entry.to_string()))
            }
            _ => Ok(plan),
        }
    }

    /// However it ends, it leaves no surge open that it can close.
    pub async fn run(
        &self,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<DrainOutcome, RunError> {
        let (mut state, mut removed) = (self.begin(), Vec::new());
        let result = self.take_steps(&mut state, control, &mut removed).await;
        let name = self.drainer(&mut state, StillWanted::Always).name();
        state.recent.awaited.clear();
        rooms::release(self.model.cluster(), &name, &mut state.recent).await;
        let still_surged = self.close_surges(&mut state, control).await;
        let mut outcome = result?;
        for entry in &mut outcome.remaining {
            if let Some(surged) = still_surged.iter().find(|surged| surged.pod == entry.pod) {
                entry.reason = surged.reason.clone();
            }
        }
        outcome.stranded = control
            .unless_cancelled(async { Ok::<_, RunError>(self.stranded(&removed).await?) })
            .await?;
        Ok(outcome)
    }

    async fn take_steps(
        &self,
        state: &mut RunState,
        control: &Control<'_, EvictionEvent>,
        removed: &mut Vec<DrainPod>,
    ) -> Result<DrainOutcome, RunError> {
        let started = Instant::now();
        let time_left = || {
            self.options.timeout.map_or(Duration::MAX, |limit| {
                limit.saturating_sub(started.elapsed())
            })
        };
        let cancel = control.cancellation();
        let mut drainer = self.drainer(state, StillWanted::UnlessCancelled(cancel));
        let mut changes = self.model.drain_changes();
        let mut progress = ProgressTracker::new(control);
        let mut probed: Option<Instant> = None;
        loop {
            changes.mark_seen();
            if probed.is_none_or(|at| at.elapsed() > PROBE_LIFE) {
                let probe = async {
                    self.dry_runs.retry_refused_pods(self.model.cluster()).await;
                    Ok::<_, RunError>(webhook_answers(self.model).await)
                };
                drainer.webhook_answers = control.unless_cancelled(probe).await?;
                probed = Some(Instant::now());
            }
            // A step that is cancelled begins no write. It ends those in flight, so that each is known.
            let limit = time_left();
            let out_of_time = async {
                let _ = tokio::time::timeout(limit, cancel.cancelled()).await;
                tokio::time::sleep(WIND_UP_TIME).await;
            };
            let (mut pause, mut longest) = (POLL, Duration::ZERO);
            let step_began = Instant::now();
            let stepped = tokio::select! {
                result = drainer.step() => Some(result),
                () = out_of_time => None,
            };
            match stepped {
                _ if cancel.is_cancelled() => return Err(RunError::Cancelled),
                Some(Ok(report)) => {
                    progress.show(&report, self.model);
                    let gone = report
                        .done
                        .into_iter()
                        .filter(|done| done.removal.is_some());
                    removed.extend(gone.map(|done| done.action.pod));
                    let step = report.step;
                    if step.waiting.is_empty()
                        && step.may_return.is_empty()
                        && step.awaited.is_empty()
                    {
                        match drainer.verify_clear(self.nodes).await {
                            Ok(true) => return Ok(outcome(step, false)),
                            Ok(false) => {}
                            Err(error) => progress.show_error(&error),
                        }
                    } else if !step.waiting.is_empty()
                        && step.waiting.iter().all(|entry| entry.reason.is_final())
                    {
                        return Ok(outcome(step, false));
                    } else {
                        // Deciding may take up to half of the time, and acting counts as the other half.
                        let acting_time = step_began.elapsed().saturating_sub(report.thinking_time);
                        pause = report
                            .thinking_time
                            .saturating_sub(acting_time)
                            .max(SHORTEST_PAUSE);
                        if !report.has_acted {
                            longest = time_until(step.next_deadline).min(LONGEST_PAUSE);
                        }
                    }
                }
                Some(Err(error)) => progress.show_error(&error),
                None => {}
            }
            let wait = async {
                tokio::time::sleep(pause.min(time_left())).await;
                let _ = tokio::time::timeout(longest.min(time_left()), changes.next()).await;
                Ok::<_, RunError>(())
            };
            control.unless_cancelled(wait).await?;
            if time_left().is_zero() {
                let step = drainer.remaining()?;
                if step.waiting.is_empty() && !drainer.verify_clear(self.nodes).await? {
                    return Err(ClusterError::CacheBehind("pods").into());
                }
                return Ok(outcome(step, true));
            }
        }
    }

    /// Those that another run has left.
    pub async fn close_old_surges(&self, control: &Control<'_, EvictionEvent>) {
        self.close_surges(&mut self.begin(), control).await;
    }

    /// Finishes or undoes the surges on the nodes. Returns and reports those that stay open.
    async fn close_surges(
        &self,
        state: &mut RunState,
        control: &Control<'_, EvictionEvent>,
    ) -> Vec<ListedPod<WaitReason>> {
        let requester = Requester::Command {
            started: state.started,
        };
        let is_chosen =
            |pod: &DrainPod| state.records.contains_key(&pod.node) && (self.scope.must_leave)(pod);
        let started = Instant::now();
        let mut open = Vec::new();
        let touched = state.recent.nodes_of_surges().clone();
        state.recent.forget_failures();
        while started.elapsed() < WIND_UP_TIME {
            match drainer::cancel_surges(
                self.model,
                requester,
                &is_chosen,
                &touched,
                &mut state.recent,
            )
            .await
            {
                Ok(report) => open = report.step.waiting,
                Err(error) => {
                    ProgressTracker::new(control).show_error(&error);
                    break;
                }
            }
            open.retain(|entry| entry.reason != WaitReason::Terminating);
            let may_close = |entry: &ListedPod<WaitReason>| {
                matches!(
                    entry.reason,
                    WaitReason::Surging
                        | WaitReason::Queued
                        | WaitReason::Error(
                            ActionError::Outdated
                                | ActionError::Failed(_)
                                | ActionError::Contended { .. }
                        )
                )
            };
            if !open.iter().any(may_close) {
                break;
            }
            tokio::time::sleep(POLL / 5).await;
        }
        for ListedPod { pod, reason, .. } in open.clone() {
            control.report(EvictionEvent::Line(format!(
                "{pod} is still surged: {reason}; the controller finishes that, and so does another drain"
            )));
        }
        open
    }

    /// Looks at what the scheduler has made of the replacements.
    async fn stranded(&self, evicted: &[DrainPod]) -> Result<Vec<String>, ClusterError> {
        let workloads: HashSet<&WorkloadName> = evicted.iter().map(|pod| &pod.workload).collect();
        let keep = |pod: PodRef<'_>| {
            let workload = WorkloadName::of_pod(pod.metadata);
            let is_tried = pod.status().unschedulable().is_some();
            (pod.is_alive() && workloads.contains(&workload)).then_some((workload, is_tried))
        };
        let expected = evicted.iter().filter(|pod| pod.has_nowhere_to_go()).count();
        let started = Instant::now();
        loop {
            let waiting = pods::unscheduled(self.model.cluster(), &keep).await?;
            let all_are_tried = waiting.iter().all(|(_, is_tried)| *is_tried);
            let mut pending = HashMap::new();
            for (workload, _) in waiting {
                *pending.entry(workload).or_default() += 1;
            }
            let stranded = drain::stranded(evicted, pending);
            if (all_are_tried && stranded.len() >= expected) || started.elapsed() >= SCHEDULING_TIME
            {
                return Ok(stranded);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

async fn webhook_answers(model: &CachedSnapshot) -> Option<bool> {
    let rules = model.rules().ok()?.ok()?;
    webhook_probe::answers(model.cluster(), &rules, None).await
}

fn outcome(last: DrainStep, timed_out: bool) -> DrainOutcome {
    DrainOutcome {
        remaining: last.waiting,
        may_return: last.may_return,
        abandoned: last.abandoned,
        stranded: Vec::new(),
        timed_out,
    }
}

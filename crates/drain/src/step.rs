//! The decision of one step: what to do with each pod now, or why it waits.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use berth_scheduler::{PodId, STOPPING_TIME};
use jiff::Timestamp;

use crate::action::{ActionKind, PodAction, UndoReason};
use crate::availability::{self, Availabilities};
use crate::basis::{self, Basis};
use crate::context::{DrainContext, DrainView};
use crate::disruption_budget::guarding;
use crate::drain_record::DrainRecords;
use crate::eviction_check::{EvictionCheck, EvictionVerdict};
use crate::eviction_order::{EvictionOrder, awaits_webhook};
use crate::options::EvictionOptions;
use crate::plan::{EvictionPlan, ListedPod};
use crate::pod::DrainPod;
use crate::preview::Preview;
use crate::prospect::Prospect;
use crate::room_claim::{self, AwaitedPods};
use crate::step_clock::StepClock;
use crate::surge::patch::DOES_NOT_SERVE;
use crate::surge::record::{COMMAND_HOLD, SurgeRecord};
use crate::surge::{self, SurgeState};
use crate::wait_reasons::{ActionError, Staying, WaitReason};
use crate::{DisruptionBudget, capacity_check, record_update, replacements, returning_pods};

#[derive(Debug, Default)]
pub struct DrainStep {
    pub actions: Vec<PodAction>,
    /// Every other pod that must leave.
    pub waiting: Vec<ListedPod<WaitReason>>,
    /// Pods that are long past their deletion, and are not waited for.
    pub abandoned: Vec<String>,
    /// The workloads that may yet put a pod on the nodes.
    pub may_return: Vec<String>,
    /// The nodes that still have a volume of a pod that has left.
    pub attached: Vec<String>,
    pub preview: Preview,
    /// As they are to be stored, before any action.
    pub records: DrainRecords,
    pub awaited: AwaitedPods,
    /// Whether an action is left to the next step, which should then follow at once.
    pub has_put_off: bool,
    /// When the decision changes, even if the cluster doesn't.
    pub next_deadline: Option<Timestamp>,
}

impl DrainStep {
    /// What its actions rest on, less what has been `read`.
    pub fn unread_basis(&self, read: &BTreeSet<Basis>) -> BTreeSet<Basis> {
        let all = self
            .actions
            .iter()
            .flat_map(|action| action.basis.difference(read));
        all.cloned().collect()
    }

    /// Leaves to the next step each action that rests on more than has been `read`.
    pub fn keep_actions_within(&mut self, read: &BTreeSet<Basis>) {
        for action in self
            .actions
            .extract_if(.., |action| !action.basis.is_subset(read))
        {
            self.waiting
                .push(ListedPod::new(&action.pod, WaitReason::Queued));
            self.has_put_off = true;
        }
    }
}

/// What a drain would do, before it has begun.
pub fn make_plan(mut view: DrainView, context: &DrainContext<'_>) -> (EvictionPlan, Preview) {
    let clock = StepClock::new(context.now);
    let mut plan = sort_pods(&mut view, context.options, context, &clock);
    let workloads = availability::of_workloads(plan.leaving(), &view.snapshot, context, &clock);
    let preview = Preview::of(plan.leaving(), &workloads, &mut view, context);
    plan.waits_for_budget
        .retain(|entry| !preview.surged.contains(&entry.pod));
    plan.assumptions = view.snapshot.assumptions();
    (plan, preview)
}

pub fn decide(mut view: DrainView, context: &DrainContext<'_>) -> DrainStep {
    let clock = StepClock::new(context.now);
    // A budget's status swings while its pods are replaced, so only the API server's word counts now.
    let options = EvictionOptions {
        wait_for_budgets: true,
        ..context.options.clone()
    };
    let mut plan = sort_pods(&mut view, &options, context, &clock);
    let workloads = availability::of_workloads(&plan.evict, &view.snapshot, context, &clock);
    let mut step = DrainStep {
        preview: Preview::of(&plan.evict, &workloads, &mut view, context),
        awaited: room_claim::still_awaited(&view.snapshot, context, &clock),
        ..DrainStep::default()
    };
    (step.records, step.may_return) =
        record_update::next_records(&plan, &workloads, &view.snapshot, context, &clock);
    for name in context.records.keys() {
        let node_id = view.snapshot.node_named(name);
        if node_id.is_some_and(|node_id| view.snapshot.has_spare_attachment(node_id)) {
            step.attached.push(name.clone());
        }
    }
    let long_deleted = plan
        .stay
        .into_iter()
        .filter(|entry| entry.reason == Staying::LongDeleted);
    step.abandoned = long_deleted.map(|entry| entry.pod).collect();
    plan.blockers.dedup_by(|a, b| a.pod == b.pod);
    for ListedPod { pod, node, reason } in plan.blockers {
        let reason = WaitReason::Blocked(reason);
        step.waiting.push(ListedPod { pod, node, reason });
    }
    let mut decider = Decider::new(view, workloads, context, &clock, step);
    let mut candidates = Vec::new();
    for pod in &plan.evict {
        match decider.case_of(pod) {
            Case::Candidate => candidates.push(pod),
            Case::Surged(record) => decider.advance_surge(pod, record),
            Case::Waits(reason) => decider.wait(pod, reason),
        }
        if decider.is_surging(pod) {
            decider.surging_in.insert(pod.namespace.clone());
        }
    }
    decider.move_in_turn(candidates, &plan.evict);
    decider.finish()
}

/// Finishes or undoes the surge of each of the view's pods, and leaves no note of one behind.
pub fn cancel_surges(mut view: DrainView, context: &DrainContext<'_>) -> DrainStep {
    let clock = StepClock::new(context.now);
    let pods = link_to_model(&mut view, context);
    let workloads = availability::of_workloads(&pods, &view.snapshot, context, &clock);
    let mut decider = Decider::new(view, workloads, context, &clock, DrainStep::default());
    decider.is_cancelled = true;
    for pod in pods.iter().filter(|pod| pod.is_at_stake()) {
        if context.recent.is_ahead_of(pod, &clock) {
            decider.wait(pod, WaitReason::Surging);
        } else if let Some(record) = pod.open_surge() {
            decider.advance_surge(pod, record);
        } else if pod.has_undone_surge() {
            decider.act_unless_backing_off(pod, ActionKind::ForgetSurge);
        }
    }
    decider.finish()
}

/// Takes the view's pods, each with its place in the model. What the drain has removed is Terminating in both.
fn link_to_model(view: &mut DrainView, context: &DrainContext<'_>) -> Vec<DrainPod> {
    let snapshot = &mut view.snapshot;
    let ids: HashMap<&str, PodId> = snapshot.pods().map(|(id, pod)| (&*pod.uid, id)).collect();
    let mut pods = std::mem::take(&mut view.pods);
    for pod in &mut pods {
        pod.deletion = pod.deletion.or(context.recent.removed_at(&pod.uid));
        pod.id = ids.get(&*pod.uid).copied();
        pod.template_owner = pod.id.and_then(|id| snapshot.pod(id).template_owner());
        pod.next = pod.id.and_then(|id| snapshot.pod(id).next.clone());
    }
    let removed = context.recent.removed();
    let removed: Vec<_> = removed
        .filter_map(|done| Some((*ids.get(&*done.pod.uid)?, done.at)))
        .collect();
    for (id, at) in removed {
        if snapshot.pod(id).deletion.is_none() {
            snapshot.note_deletion(id, at);
        }
    }
    pods
}

fn sort_pods(
    view: &mut DrainView,
    options: &EvictionOptions,
    context: &DrainContext<'_>,
    clock: &StepClock,
) -> EvictionPlan {
    let mut pods = link_to_model(view, context);
    replacements::predict(&mut pods, &mut view.snapshot);
    for pod in pods.iter_mut().filter(|pod| pod.recovery.is_some()) {
        replacements::weigh_admission(pod, view, context);
        let is_strict = |budget: &&DisruptionBudget| budget.never_allows(pod);
        pod.surges_past_budget = !options.wait_for_budgets
            && guarding(&view.budgets, pod).iter().any(is_strict)
            && surge::check(pod, view, context).is_ok();
    }
    EvictionPlan::make(pods, &view.daemon_sets, &view.budgets, options, clock)
}

/// What can be said of a pod, whichever others go now.
enum Case<'p> {
    Waits(WaitReason),
    Surged(&'p SurgeRecord),
    /// It is left to `move_in_turn`.
    Candidate,
}

struct Decider<'a> {
    view: DrainView,
    /// With the pods that this step removes taken out as it goes.
    workloads: Availabilities,
    context: &'a DrainContext<'a>,
    clock: &'a StepClock,
    step: DrainStep,
    is_cancelled: bool,
    /// The namespaces in which a surge is open, and so takes up quota and capacity for a while.
    surging_in: HashSet<String>,
    /// The pods that this step removes.
    removed: HashSet<PodId>,
}

impl<'a> Decider<'a> {
    fn new(
        view: DrainView,
        workloads: Availabilities,
        context: &'a DrainContext<'a>,
        clock: &'a StepClock,
        step: DrainStep,
    ) -> Self {
        Self {
            view,
            workloads,
            context,
            clock,
            step,
            is_cancelled: false,
            surging_in: HashSet::new(),
            removed: HashSet::new(),
        }
    }

    fn finish(mut self) -> DrainStep {
        self.step.waiting.sort_by(|a, b| a.pod.cmp(&b.pod));
        self.step.next_deadline = self.clock.next_deadline();
        self.step
    }

    fn wait(&mut self, pod: &DrainPod, reason: WaitReason) {
        self.step.waiting.push(ListedPod::new(pod, reason));
    }

    /// `target` is the node that the model has for the replacement, if that matters.
    fn act(&mut self, pod: &DrainPod, kind: ActionKind, target: Option<&str>) {
        if matches!(kind, ActionKind::Evict { .. } | ActionKind::DeleteSurged) {
            self.removed.extend(pod.id);
            if let Some(workload) = self.workloads.get_mut(&pod.workload) {
                workload.remove(pod);
            }
        }
        let budget_refusal = self.budget_refusal(pod);
        let snapshot = &self.view.snapshot;
        let lost = self
            .workloads
            .get(&pod.workload)
            .map_or(1, |job| job.terminating);
        self.step.actions.push(PodAction {
            basis: basis::of(pod, &kind, target, snapshot, self.context.options),
            uses_last_retry: pod
                .id
                .is_some_and(|id| snapshot.uses_last_retry(snapshot.pod(id), lost)),
            budget_refusal,
            pod: pod.clone(),
            kind,
            budget_versions: self.budget_versions(pod),
        });
    }

    fn act_unless_backing_off(&mut self, pod: &DrainPod, kind: ActionKind) {
        match self.last_error(pod) {
            Some(reason) => self.wait(pod, reason),
            None => self.act(pod, kind, None),
        }
    }

    fn budget_versions(&self, pod: &DrainPod) -> Vec<String> {
        let guards = guarding(&self.view.budgets, pod);
        guards
            .iter()
            .map(|budget| budget.version().into())
            .collect()
    }

    /// Why the last action on the pod failed, unless it is time for another try.
    fn last_error(&mut self, pod: &DrainPod) -> Option<WaitReason> {
        let context = self.context;
        let since = context.draining_since(&pod.node, self.clock);
        let deadline = context
            .options
            .delete_after
            .and_then(|after| since.checked_add(after).ok());
        let error =
            context
                .recent
                .backing_off(pod, &self.budget_versions(pod), deadline, self.clock)?;
        Some(match (error, self.budget_refusal(pod)) {
            (ActionError::RefusedByBudget(_), Some(reason)) => reason,
            _ => WaitReason::Error(error.clone()),
        })
    }

    /// What to say if a budget refuses the pod's eviction. None if no budget is known to cover it.
    fn budget_refusal(&mut self, pod: &DrainPod) -> Option<WaitReason> {
        let budget = *guarding(&self.view.budgets, pod).first()?;
        let name = budget.name();
        if budget.holds_unhealthy(pod) {
            return Some(WaitReason::UnhealthyBudget(name));
        }
        if budget.never_allows(pod)
            && !pod.is_surged()
            && let Err(no_surge) = surge::check(pod, &mut self.view, self.context)
        {
            return Some(WaitReason::StrictBudget {
                budget: name,
                no_surge,
            });
        }
        let why = format!("PodDisruptionBudget {name} allows no disruption now");
        Some(WaitReason::Error(ActionError::RefusedByBudget(why)))
    }

    fn is_surging(&self, pod: &DrainPod) -> bool {
        let is_open = pod.is_surged() && !pod.finished;
        pod.deletion.is_none() && (is_open || self.context.recent.is_ahead_of(pod, self.clock))
    }

    fn case_of<'p>(&mut self, pod: &'p DrainPod) -> Case<'p> {
        let context = self.context;
        let reason = if let Some(deletion) = pod.deletion {
            // From then on the model counts it as stuck.
            self.clock.has_passed(deletion, STOPPING_TIME);
            WaitReason::Terminating
        } else if context.recent.is_ahead_of(pod, self.clock) {
            WaitReason::Surging
        } else if let Some(record) = pod.open_surge().filter(|_| !pod.finished) {
            return Case::Surged(record);
        } else if let Some(reason) = self.last_error(pod) {
            reason
        } else if pod.finished {
            return Case::Candidate;
        } else if returning_pods::keeps_returning(pod, &self.view.snapshot, context) {
            WaitReason::KeepsReturning
        } else if let Some(record) = surge::undone(pod, &self.view.snapshot, context)
            && !record.no_node
            && pod.ready
        {
            record
                .refused
                .clone()
                .map_or(WaitReason::NeverReady, WaitReason::SurgeRefused)
        } else if let Some(reason) = self.stays_in_any_order(pod) {
            reason
        } else {
            return Case::Candidate;
        };
        Case::Waits(reason)
    }

    /// Such a pod must not keep room from the others.
    fn stays_in_any_order(&mut self, pod: &DrainPod) -> Option<WaitReason> {
        let (snapshot, options) = (&self.view.snapshot, self.context.options);
        let prospect = match Prospect::of(pod.recovery.as_ref(), snapshot, options) {
            unknown @ Prospect::Unknown(_) => unknown,
            _ => Prospect::Fine(None),
        };
        match self.judge(pod, &prospect) {
            EvictionVerdict::Stay(reason) => Some(reason),
            _ => None,
        }
    }

    fn judge(&mut self, pod: &DrainPod, prospect: &Prospect) -> EvictionVerdict {
        let check = EvictionCheck {
            pod,
            workload: self.workloads.get(&pod.workload),
            prospect,
            is_surge_open: self.surging_in.contains(&pod.namespace),
            context: self.context,
            clock: self.clock,
        };
        check.judge(&mut self.view).0
    }

    fn advance_surge(&mut self, pod: &DrainPod, record: &SurgeRecord) {
        let (context, clock) = (self.context, self.clock);
        let held_until = record.held_until(context.now);
        let is_anothers = self.context.hold_until().is_none()
            && held_until.is_some_and(|until| !clock.has_passed(until, Duration::ZERO));
        let Some(deployment) = self.workloads.get(&pod.workload).filter(|_| !is_anothers) else {
            return self.wait(pod, WaitReason::Surging);
        };
        let kind = match surge::state(pod, record, deployment, context, clock) {
            SurgeState::Replaced => ActionKind::Evict {
                guard: Some(deployment.guard(pod, deployment.min_ready)),
                may_delete: context.may_delete(&pod.node, clock),
                downtime: None,
                after_hold: false,
            },
            SurgeState::Unwanted => ActionKind::DeleteSurged,
            // Only its cause gives it back.
            _ if record.cause.is_some() => return self.wait(pod, WaitReason::Surging),
            _ if self.is_cancelled => ActionKind::UndoSurge(UndoReason::Cancelled),
            SurgeState::Failed(reason) => ActionKind::UndoSurge(reason),
            SurgeState::Waiting => return self.renew_or_wait(pod, held_until, WaitReason::Surging),
            SurgeState::AwaitsNode => {
                let answer = pod.next.as_ref().map(|next| self.view.snapshot.ask(next));
                let why = answer.map(|answer| match answer.reason() {
                    Some(why) => format!(": {why}"),
                    // It keeps the placement that it was made with, whatever the policy says now.
                    None => {
                        ", though a new one would get a node; if that lasts, delete the Pending pod"
                            .into()
                    }
                });
                return self.renew_or_wait(
                    pod,
                    held_until,
                    WaitReason::AwaitsNode(why.unwrap_or_default()),
                );
            }
        };
        if matches!(kind, ActionKind::UndoSurge(_))
            && !pod.id.is_some_and(|id| self.view.snapshot.serves(id))
        {
            return self.renew_or_wait(pod, held_until, WaitReason::Error(DOES_NOT_SERVE));
        }
        match self.last_error(pod) {
            Some(reason) => self.renew_or_wait(pod, held_until, reason),
            None => self.act(pod, kind, None),
        }
    }

    fn renew_or_wait(&mut self, pod: &DrainPod, held_until: Option<Timestamp>, reason: WaitReason) {
        let renewed_at = held_until.and_then(|until| until.checked_sub(COMMAND_HOLD).ok());
        let is_due = || renewed_at.is_none_or(|at| self.clock.has_passed(at, COMMAND_HOLD / 3));
        match self.context.hold_until() {
            Some(until)
                if !self.is_cancelled
                    && is_due()
                    && self.context.recent.may_renew(pod, self.clock) =>
            {
                self.act(pod, ActionKind::RenewSurge { until }, None);
            }
            _ => self.wait(pod, reason),
        }
    }

    /// `all` are the pods that must leave, the candidates among them.
    fn move_in_turn(&mut self, mut candidates: Vec<&DrainPod>, all: &[DrainPod]) {
        let context = self.context;
        let ids: Vec<PodId> = candidates.iter().filter_map(|pod| pod.id).collect();
        let ids = self.view.snapshot.in_order_of_placing(&ids);
        let rank: HashMap<PodId, usize> = ids.iter().copied().zip(0..).collect();
        candidates.sort_by_key(|pod| pod.id.map(|id| rank[&id]));
        let mut capacity = capacity_check::CapacityCheck::default();
        if context.options.waits_for_room() && !candidates.is_empty() {
            let is_surging =
                |pod: &&DrainPod| pod.is_surged() || context.recent.is_ahead_of(pod, self.clock);
            let surging: Vec<&DrainPod> = all.iter().filter(is_surging).collect();
            let snapshot = &mut self.view.snapshot;
            let owed = capacity_check::owed(snapshot, &surging, context, self.clock);
            capacity = capacity_check::check(snapshot, &ids, owed, context.options);
        }
        let mut prospects = HashMap::new();
        for pod in &candidates {
            // The model has no place for a pod that it could not read.
            let prospect = pod.id.and_then(|id| capacity.prospects.remove(&id));
            let prospect = prospect.unwrap_or_else(|| {
                Prospect::of(pod.recovery.as_ref(), &self.view.snapshot, context.options)
            });
            if !prospect.takes_room()
                && let EvictionVerdict::Stay(reason) = self.judge(pod, &prospect)
            {
                self.wait(pod, reason);
            } else {
                prospects.insert(&pod.uid, prospect);
            }
        }
        candidates.retain(|pod| prospects.contains_key(&pod.uid));
        let under_way = self
            .step
            .waiting
            .iter()
            .filter(|entry| entry.reason.is_under_way());
        let acted_on = self.step.actions.iter().map(|action| &action.pod.node);
        let busy: BTreeSet<&String> = under_way.map(|entry| &entry.node).chain(acted_on).collect();
        let mut turns = EvictionOrder::new(
            &candidates,
            busy,
            &capacity,
            &self.view.snapshot,
            context.options,
        );
        for pod in candidates {
            if turns.is_turn_of(pod) {
                self.take_turn(pod, &prospects[&pod.uid], &mut turns);
            } else {
                self.wait(pod, WaitReason::Queued);
            }
        }
    }

    fn take_turn(&mut self, pod: &DrainPod, prospect: &Prospect, turns: &mut EvictionOrder) {
        let context = self.context;
        if !context.options.force && awaits_webhook(pod, &self.removed, &self.view.snapshot) {
            return self.wait(pod, WaitReason::Queued);
        }
        let kind = match self.judge(pod, prospect) {
            EvictionVerdict::Stay(reason) => return self.wait(pod, reason),
            EvictionVerdict::Hold { reason, since } => {
                if !context.has_hold_ended(&pod.node, since, self.clock) {
                    turns.reserve_for(pod);
                }
                record_update::note_hold(&mut self.step.records, pod, since);
                return self.wait(pod, reason);
            }
            EvictionVerdict::Surge { known } => ActionKind::BeginSurge {
                known,
                until: context.hold_until(),
            },
            EvictionVerdict::Evict {
                guard,
                downtime,
                after_hold,
            } => ActionKind::Evict {
                guard,
                may_delete: context.may_delete(&pod.node, self.clock),
                downtime,
                after_hold,
            },
        };
        turns.take(pod);
        self.act(pod, kind, prospect.node());
    }
}

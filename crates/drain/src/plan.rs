//! Classifies the pods of some nodes by kubectl's filters, in kubectl's order, and adds the budgets.

use std::collections::HashSet;

use berth_scheduler::{Recovery, SchedulingResult};
use jiff::Timestamp;

use crate::DisruptionBudget;
use crate::disruption_budget::guarding;
use crate::options::EvictionOptions;
use crate::pod::DrainPod;
use crate::step_clock::StepClock;
use crate::wait_reasons::{Blocker, Staying, WaitReason};

/// A pod in one of a plan's lists, and why it is there.
#[derive(Clone, Debug)]
pub struct ListedPod<Reason> {
    /// As `namespace/name`.
    pub pod: String,
    pub node: String,
    pub reason: Reason,
}

impl<Reason> ListedPod<Reason> {
    pub fn new(pod: &DrainPod, reason: Reason) -> Self {
        Self {
            pod: pod.title(),
            node: pod.node.clone(),
            reason,
        }
    }
}

#[derive(Debug, Default)]
pub struct EvictionPlan {
    pub evict: Vec<DrainPod>,
    pub stay: Vec<ListedPod<Staying>>,
    pub blockers: Vec<ListedPod<Blocker>>,
    blocked: Vec<DrainPod>,
    pub nowhere_to_go: Vec<ListedPod<String>>,
    pub may_return: Vec<ListedPod<&'static str>>,
    pub fit_unknown: Vec<ListedPod<String>>,
    /// Those whose replacements fit only by preempting other pods.
    pub preempting: Vec<ListedPod<String>>,
    /// Those that can go only once their budget, or its pods, have changed.
    pub waits_for_budget: Vec<ListedPod<String>>,
    /// Those that no eviction will pass, and that are deleted once the time for it has come.
    pub to_be_deleted: Vec<ListedPod<Blocker>>,
    /// What the run would need, and the user may not do.
    pub missing_rights: Vec<String>,
    /// What the model took for granted.
    pub assumptions: Vec<String>,
}

impl EvictionPlan {
    /// The pods to evict, and those that would be but for a blocker.
    pub fn leaving(&self) -> impl Iterator<Item = &DrainPod> {
        self.evict.iter().chain(&self.blocked)
    }

    /// `daemon_sets` are those that exist, as `namespace/name`.
    pub(super) fn make(
        mut pods: Vec<DrainPod>,
        daemon_sets: &HashSet<String>,
        budgets: &[DisruptionBudget],
        options: &EvictionOptions,
        clock: &StepClock,
    ) -> Self {
        pods.sort_by(|a, b| {
            (&a.node, &a.namespace, &a.name).cmp(&(&b.node, &b.namespace, &b.name))
        });
        let mut plan = Self::default();
        for pod in pods {
            let own_kind = pod.daemon_set.as_ref();
            let is_orphan = own_kind.is_some_and(|name| !daemon_sets.contains(name));
            let is_daemon = pod.is_daemon && !is_orphan && !pod.finished;
            let staying = if own_kind.is_some() {
                Staying::DaemonSet
            } else {
                Staying::OtherDaemon
            };
            if pod
                .deletion
                .is_some_and(|deletion| clock.is_over(deletion, options.skip_wait))
            {
                plan.stay.push(ListedPod::new(&pod, Staying::LongDeleted));
            } else if is_daemon && options.ignore_daemon_sets {
                plan.stay.push(ListedPod::new(&pod, staying));
            } else if is_daemon {
                plan.blockers.push(ListedPod::new(&pod, Blocker::DaemonSet));
            } else if pod.mirror {
                plan.stay.push(ListedPod::new(&pod, Staying::MirrorPod));
            } else if pod.is_surged() {
                plan.evict.push(pod);
            } else {
                plan.weigh(pod, budgets, options);
            }
        }
        plan
    }

    fn weigh(&mut self, pod: DrainPod, budgets: &[DisruptionBudget], options: &EvictionOptions) {
        let guards = guarding(budgets, &pod);
        let mut blockers = Vec::new();
        if pod.is_at_stake() {
            blockers.extend(losses(&pod, options));
            self.note_replacement(&pod, &guards);
        }
        match budget_blocker(&pod, &guards) {
            Some(blocker) if options.delete_after.is_some() => {
                self.to_be_deleted.push(ListedPod::new(&pod, blocker))
            }
            Some(Blocker::StrictBudget(name)) if guards.iter().any(|budget| budget.has_owner()) => {
                let why = format!(
                    "PodDisruptionBudget {name} allows no eviction now, but its operator may act on the cordon"
                );
                self.waits_for_budget.push(ListedPod::new(&pod, why));
            }
            Some(Blocker::StrictBudget(name))
                if options.wait_for_budgets || pod.surges_past_budget =>
            {
                self.waits_for_budget.push(ListedPod::new(
                    &pod,
                    format!("PodDisruptionBudget {name} allows no eviction now"),
                ));
            }
            Some(blocker) => blockers.push(blocker),
            None => {
                if let Some(budget) = guards.iter().find(|budget| budget.holds_unhealthy(&pod)) {
                    let why = WaitReason::UnhealthyBudget(budget.name()).to_string();
                    self.waits_for_budget.push(ListedPod::new(&pod, why));
                }
            }
        }
        if blockers.is_empty() {
            self.evict.push(pod);
            return;
        }
        for blocker in blockers {
            self.blockers.push(ListedPod::new(&pod, blocker));
        }
        self.blocked.push(pod);
    }

    /// Notes what will become of the pod's replacement.
    fn note_replacement(&mut self, pod: &DrainPod, guards: &[&DisruptionBudget]) {
        if pod.may_return() {
            let why = if pod.tolerates_cordon() {
                "it tolerates node.kubernetes.io/unschedulable"
            } else {
                "its template names its node"
            };
            self.may_return.push(ListedPod::new(pod, why));
        }
        let Some(recovery) = pod.recovery.as_ref().filter(|recovery| !recovery.is_sure()) else {
            return;
        };
        let (list, reason) = match recovery {
            Recovery::Recreated(scheduling @ SchedulingResult::Fits { .. }) => (
                &mut self.preempting,
                scheduling.reason().unwrap_or_default(),
            ),
            Recovery::Recreated(SchedulingResult::Unknown(unknown_reason)) => {
                (&mut self.fit_unknown, unknown_reason.to_string())
            }
            _ => {
                let mut reason = recovery.to_string();
                if let Some(budget) = guards.first() {
                    reason += &format!(
                        "; PodDisruptionBudget {} may then hold up the rest",
                        budget.name()
                    );
                }
                (&mut self.nowhere_to_go, reason)
            }
        };
        list.push(ListedPod::new(pod, reason));
    }
}

/// Whether none of `pods` has to leave.
pub fn may_all_stay(
    pods: Vec<DrainPod>,
    daemon_sets: &HashSet<String>,
    options: &EvictionOptions,
    now: Timestamp,
) -> bool {
    let plan = EvictionPlan::make(pods, daemon_sets, &[], options, &StepClock::new(now));
    plan.evict.is_empty() && plan.blockers.is_empty()
}

/// What would be lost permanently with the pod.
fn losses(pod: &DrainPod, options: &EvictionOptions) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    if pod.empty_dir && !options.delete_empty_dir {
        blockers.push(Blocker::EmptyDir);
    }
    if options.force {
        return blockers;
    }
    if let Some(cause) = &pod.unreadable {
        blockers.push(Blocker::Unreadable(cause.clone()));
    } else if let Some(name) = &pod.daemon_set {
        blockers.push(Blocker::DaemonSetGone(name.clone()));
    } else if !pod.has_controller {
        blockers.push(Blocker::NoController);
    } else if let Some(SchedulingResult::Refused(why)) = pod.scheduling() {
        blockers.push(Blocker::ReplacementRefused(why.to_string()));
    }
    blockers
}

fn budget_blocker(pod: &DrainPod, guards: &[&DisruptionBudget]) -> Option<Blocker> {
    match guards {
        [only] if only.never_allows(pod) => Some(Blocker::StrictBudget(only.name())),
        [] | [_] => None,
        several => Some(Blocker::SeveralBudgets(
            several.iter().map(|budget| budget.name()).collect(),
        )),
    }
}

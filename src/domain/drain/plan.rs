//! Sorts the pods of some nodes by kubectl's filters, in kubectl's order, and adds the budgets.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Blocker, Budget, EvictionOptions, Resident, Staying};
use crate::domain::fit::Landing;

/// A pod in one of a plan's lists, and why it is there.
#[derive(Clone, Debug)]
pub struct Listed<Reason> {
    /// As `namespace/name`.
    pub pod: String,
    pub node: String,
    pub reason: Reason,
}

impl<Reason> Listed<Reason> {
    pub fn map<Other>(self, change: impl FnOnce(Reason) -> Other) -> Listed<Other> {
        Listed {
            pod: self.pod,
            node: self.node,
            reason: change(self.reason),
        }
    }

    pub fn new(pod: &Resident, reason: Reason) -> Self {
        Self {
            pod: pod.title(),
            node: pod.node.clone(),
            reason,
        }
    }
}

#[derive(Debug, Default)]
pub struct EvictionPlan {
    pub evict: Vec<Resident>,
    pub stay: Vec<Listed<Staying>>,
    pub blockers: Vec<Listed<Blocker>>,
    pub nowhere_to_go: Vec<Listed<String>>,
    pub may_return: Vec<Listed<&'static str>>,
    pub fit_unknown: Vec<Listed<String>>,
    /// Those whose replacements fit only by preempting other pods.
    pub preempting: Vec<Listed<String>>,
    /// Those that can go only once their budget, or its pods, have changed.
    pub waits_for_budget: Vec<Listed<String>>,
    /// Those that no eviction will pass, and that are deleted once the time for it has come.
    pub to_be_deleted: Vec<Listed<Blocker>>,
    /// What the run would need, and the user may not do.
    pub missing_rights: Vec<String>,
    /// What the model took for granted.
    pub assumptions: Vec<String>,
    /// All that there were when the plan was made.
    pub budgets: Vec<Budget>,
}

impl EvictionPlan {
    /// `daemon_sets` are those that exist, as `namespace/name`.
    pub fn make(
        mut pods: Vec<Resident>,
        daemon_sets: &HashSet<String>,
        budgets: Vec<Budget>,
        options: &EvictionOptions,
        now: Timestamp,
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
            if options.gives_up_on(pod.deletion, now) {
                plan.stay.push(Listed::new(&pod, Staying::LongDeleted));
            } else if is_daemon && options.ignore_daemon_sets {
                plan.stay.push(Listed::new(&pod, staying));
            } else if is_daemon {
                plan.blockers.push(Listed::new(&pod, Blocker::DaemonSet));
            } else if pod.mirror {
                plan.stay.push(Listed::new(&pod, Staying::Mirror));
            } else {
                plan.weigh(pod, &budgets, options);
            }
        }
        plan.budgets = budgets;
        plan
    }

    fn weigh(&mut self, pod: Resident, budgets: &[Budget], options: &EvictionOptions) {
        let guards: Vec<&Budget> = budgets
            .iter()
            .filter(|budget| budget.guards(&pod))
            .collect();
        let mut blockers = Vec::new();
        if pod.is_at_stake() {
            blockers.extend(losses(&pod, options));
            self.foresee(&pod, &guards);
        }
        match budget_blocker(&pod, &guards) {
            Some(blocker) if options.delete_after.is_some() => {
                self.to_be_deleted.push(Listed::new(&pod, blocker))
            }
            Some(Blocker::StrictBudget(name)) if guards.iter().any(|budget| budget.has_owner()) => {
                let why = format!(
                    "budget {name} allows no eviction now, but its operator may act on the cordon"
                );
                self.waits_for_budget.push(Listed::new(&pod, why));
            }
            Some(Blocker::StrictBudget(name))
                if options.wait_for_budgets
                    || (options.surge && pod.workload.kind == "Deployment") =>
            {
                self.waits_for_budget.push(Listed::new(
                    &pod,
                    format!("budget {name} allows no eviction now"),
                ));
            }
            blocker => blockers.extend(blocker),
        }
        if blockers.is_empty() {
            self.evict.push(pod);
            return;
        }
        for blocker in blockers {
            self.blockers.push(Listed::new(&pod, blocker));
        }
    }

    /// Notes what will become of the pod's replacement.
    fn foresee(&mut self, pod: &Resident, guards: &[&Budget]) {
        if pod.has_controller && pod.tolerates_cordon() {
            let why = "it tolerates node.kubernetes.io/unschedulable";
            self.may_return.push(Listed::new(pod, why));
        } else if matches!(&pod.landing, Some(Landing::Fits { node, .. }) if *node == pod.node) {
            self.may_return
                .push(Listed::new(pod, "its template names its node"));
        }
        let Some(landing) = &pod.landing else {
            return;
        };
        let Some(mut reason) = landing.reason() else {
            return;
        };
        let list = match landing {
            Landing::Fits { .. } => &mut self.preempting,
            Landing::Unknown(_) => &mut self.fit_unknown,
            _ => {
                reason = format!("its replacement {landing}");
                if let Some(budget) = guards.first() {
                    reason += &format!("; budget {} may then hold up the rest", budget.name());
                }
                &mut self.nowhere_to_go
            }
        };
        list.push(Listed::new(pod, reason));
    }
}

/// What would be lost for good with the pod.
fn losses(pod: &Resident, options: &EvictionOptions) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    if pod.empty_dir && !options.delete_empty_dir {
        blockers.push(Blocker::EmptyDir);
    }
    if options.force {
        return blockers;
    }
    if let Some(name) = &pod.daemon_set {
        blockers.push(Blocker::DaemonSetGone(name.clone()));
    } else if !pod.has_controller {
        blockers.push(Blocker::NoController);
    } else if let Some(Landing::Refused(why)) = &pod.landing {
        blockers.push(Blocker::ReplacementRefused(why.to_string()));
    }
    blockers
}

fn budget_blocker(pod: &Resident, guards: &[&Budget]) -> Option<Blocker> {
    match guards {
        [only] if only.never_allows(pod) => Some(Blocker::StrictBudget(only.name())),
        [] | [_] => None,
        several => Some(Blocker::SeveralBudgets(
            several.iter().map(|budget| budget.name()).collect(),
        )),
    }
}

//! What a whole drain is expected to do to each workload, for its plan.

use std::collections::BTreeMap;

use berth_admission::policy::Downtime;
use berth_scheduler::needs::InvalidAnnotation;
use berth_scheduler::{Recovery, WorkloadName};

use crate::DisruptionBudget;
use crate::availability::{Availabilities, Availability};
use crate::context::{DrainContext, DrainView, Requester};
use crate::disruption_budget::guarding;
use crate::downtime::{DowntimeCause, ExpectedDowntime};
use crate::eviction_check::{EvictionCheck, EvictionVerdict, shared_volume};
use crate::plan::ListedPod;
use crate::pod::DrainPod;
use crate::prospect::Prospect;
use crate::step_clock::StepClock;
use crate::wait_reasons::{NoSurge, WaitReason};

#[derive(Debug, Default)]
pub struct Preview {
    /// The pods that get their replacements first, as `namespace/name`.
    pub surged: Vec<String>,
    /// Those that need a surge, and get none although it is on.
    pub not_surged: Vec<ListedPod<NoSurge>>,
    pub downtime: Vec<ExpectedDowntime>,
    /// Those that stay where they are, however long the drain waits.
    pub staying_up: Vec<ListedPod<WaitReason>>,
    /// Those that `Wait` holds until their replacements would run, as `namespace/name`.
    pub waiting_for_capacity: Vec<String>,
    invalid_annotations: Vec<(WorkloadName, InvalidAnnotation)>,
    /// The Jobs that have no retry left afterwards.
    last_retries: Vec<WorkloadName>,
}

impl Preview {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (workload, error) in &self.invalid_annotations {
            warnings.push(format!(
                "{workload}: {error}; it counts as all the replicas"
            ));
        }
        for job in &self.last_retries {
            warnings.push(format!(
                "{job}: an eviction uses up the last retry of its backoffLimit, so its next failure ends it"
            ));
        }
        warnings
    }

    /// `pods` are those to evict.
    pub(super) fn of<'p>(
        pods: impl IntoIterator<Item = &'p DrainPod>,
        workloads: &Availabilities,
        view: &mut DrainView,
        context: &DrainContext<'_>,
    ) -> Self {
        let mut leaving: BTreeMap<&WorkloadName, Vec<&DrainPod>> = BTreeMap::new();
        for pod in pods {
            if pod.is_at_stake() && !pod.is_surged() {
                leaving.entry(&pod.workload).or_default().push(pod);
            }
        }
        let mut preview = Self::default();
        for (name, pods) in leaving {
            let Some(workload) = workloads.get(name) else {
                continue;
            };
            let mut known = pods.iter().filter_map(|pod| pod.id);
            let snapshot = &view.snapshot;
            if known.any(|id| snapshot.uses_last_retry(snapshot.pod(id), pods.len())) {
                preview.last_retries.push(name.clone());
            }
            if let Some(error) = &workload.invalid_min_ready
                && workload.is_protected()
            {
                preview
                    .invalid_annotations
                    .push((name.clone(), error.clone()));
            }
            preview.add(name, workload, &pods, view, context);
        }
        preview
    }

    fn add(
        &mut self,
        name: &WorkloadName,
        workload: &Availability,
        pods: &[&DrainPod],
        view: &mut DrainView,
        context: &DrainContext<'_>,
    ) {
        let mut remaining = workload.clone();
        let mut leaving = Vec::new();
        let mut exposed = None;
        for pod in pods {
            let prospect = Prospect::of(pod.recovery.as_ref(), &view.snapshot, context.options);
            let check = EvictionCheck {
                pod,
                workload: Some(&remaining),
                prospect: &prospect,
                is_surge_open: false,
                context,
                clock: &StepClock::new(context.now),
            };
            let (verdict, no_surge) = check.judge(view);
            if !prospect.takes_room() {
                self.waiting_for_capacity.push(pod.title());
            }
            let is_needed = pod.ready && workload.is_protected() && remaining.is_down_without(pod);
            match verdict {
                EvictionVerdict::Surge { .. } => self.surged.push(pod.title()),
                EvictionVerdict::Stay(reason) => {
                    if reason.is_final() {
                        self.staying_up.push(ListedPod::new(pod, reason));
                    } else if prospect.takes_room() {
                        self.waiting_for_capacity.push(pod.title());
                    }
                    continue;
                }
                EvictionVerdict::Evict { .. } | EvictionVerdict::Hold { .. } => {
                    // One whose fit is unknown goes only once it is spare.
                    let may_go_down = is_needed && matches!(prospect, Prospect::Fine(_));
                    if may_go_down && !is_kept_up_by_budget(pod, workload, view, context) {
                        exposed.clone_from(&no_surge);
                    }
                    match no_surge {
                        None | Some(NoSurge::NotADeployment | NoSurge::NotAskedFor) => {}
                        Some(why) => self.not_surged.push(ListedPod::new(pod, why)),
                    }
                }
            }
            remaining.remove(pod);
            if pod.ready {
                leaving.push(*pod);
            }
        }
        let shares_a_volume = |pod: &&DrainPod| shared_volume(pod, &view.snapshot).is_some();
        let (cause, no_surge) = if leaving.iter().any(shares_a_volume) {
            (
                Some(DowntimeCause::SharedVolume),
                exposed.or(Some(NoSurge::NotAskedFor)),
            )
        } else {
            (cause(workload, &leaving, context), exposed)
        };
        if let (Some(cause), Some(no_surge)) = (cause, no_surge) {
            self.downtime.push(ExpectedDowntime {
                workload: name.clone(),
                min_ready: workload.min_ready,
                cause,
                no_surge,
            });
        }
    }
}

/// A budget that blocks a command must be lifted or overridden for it to go on, so it keeps nothing up.
fn is_kept_up_by_budget(
    pod: &DrainPod,
    workload: &Availability,
    view: &DrainView,
    context: &DrainContext<'_>,
) -> bool {
    let is_command = matches!(context.requester, Requester::Command { .. });
    let keeps_up = |budget: &&DisruptionBudget| {
        budget.desired_healthy() >= workload.min_ready && !(is_command && budget.never_allows(pod))
    };
    context.options.delete_after.is_none() && guarding(&view.budgets, pod).iter().any(keeps_up)
}

/// Why waiting would not keep up a workload that has too few pods outside the drain.
fn cause(
    workload: &Availability,
    pods: &[&DrainPod],
    context: &DrainContext<'_>,
) -> Option<DowntimeCause> {
    let siblings = || workload.pods.values();
    let lost = pods
        .iter()
        .filter(|pod| pod.recovery.as_ref().is_some_and(Recovery::is_no));
    // Those that don't come back may go first, and then one more is away for a while.
    let away = (lost.count() + 1).min(pods.len());
    let schedulable = workload.most_pods() - siblings().filter(|pod| pod.is_unschedulable).count();
    let available = siblings().filter(|pod| pod.is_available).count();
    // In a drain that is under way, replacements are starting, and that is no news.
    let is_before_start = matches!(context.requester, Requester::Command { .. });
    match context.options.downtime {
        Downtime::Never => None,
        _ if !workload.can_spare_one() => Some(DowntimeCause::NoSparePod),
        Downtime::Allow => Some(DowntimeCause::Allowed),
        Downtime::Avoid if schedulable < workload.min_ready + away => {
            Some(DowntimeCause::TooFewReplacements)
        }
        Downtime::Avoid if is_before_start && available < workload.min_ready + away => {
            Some(DowntimeCause::TooFewAvailable)
        }
        Downtime::Avoid => None,
    }
}

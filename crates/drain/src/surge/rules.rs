//! When a Deployment's pod gets its replacement first, and when that surge is over.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use berth_admission::policy::Downtime;
use berth_admission::wording::clipped;
use berth_scheduler::{
    ClusterSnapshot, Filters, ObjectKind, PodId, Recovery, Replacement, SchedulingResult,
};

use super::record::{Generations, SurgeRecord};
use crate::action::UndoReason;
use crate::availability::{Availability, Sibling};
use crate::context::{DrainContext, DrainView};
use crate::disruption_budget::{DisruptionBudget, guarding};
use crate::options::EvictionOptions;
use crate::pod::DrainPod;
use crate::prospect::is_harmless;
use crate::step_clock::StepClock;
use crate::wait_reasons::NoSurge;

/// For the ReplicaSet to make a replacement, and the scheduler to try it.
const SCHEDULING_TIME: Duration = Duration::from_secs(10);

/// The record of the pod's last surge, if that was undone under today's pool and Deployment.
pub(crate) fn undone<'p>(
    pod: &'p DrainPod,
    snapshot: &ClusterSnapshot,
    context: &DrainContext<'_>,
) -> Option<&'p SurgeRecord> {
    let record = pod.surge.as_ref()?;
    let deployment = snapshot.objects.workloads.get(&pod.workload)?;
    let is_current =
        record.undone == Some(Generations(context.generation(), deployment.generation));
    (context.options.surge && is_current).then_some(record)
}

/// The replacement of a Deployment's pod, unless its strategy or a volume rules out two copies.
pub(crate) fn second_copy(
    id: PodId,
    snapshot: &ClusterSnapshot,
) -> Result<Arc<Replacement>, NoSurge> {
    let pod = snapshot.pod(id);
    let (Some(deployment), Some(next)) = (snapshot.objects.workloads.get(&pod.workload), &pod.next)
    else {
        return Err(NoSurge::Unread);
    };
    if !deployment.may_surge {
        return Err(NoSurge::Strategy);
    }
    match snapshot
        .objects
        .storage
        .single_node_claim(&next.requirements)
    {
        Some(claim) => Err(NoSurge::Volume(claim.into())),
        None => Ok(next.clone()),
    }
}

/// Fails if two copies of the pod must not run at once, or can't.
pub(crate) fn check(
    pod: &DrainPod,
    view: &mut DrainView,
    context: &DrainContext<'_>,
) -> Result<(), NoSurge> {
    let has_waited = undone(pod, &view.snapshot, context).is_some_and(|record| record.no_node);
    check_in(
        pod,
        &mut view.snapshot,
        &view.budgets,
        context.options,
        has_waited,
    )?;
    match view.dry_runs.refused_surges.get(&pod.workload) {
        Some(why) => Err(NoSurge::NotPermitted(why.clone())),
        None => Ok(()),
    }
}

/// The same by the model alone. `has_waited` if an earlier surge of the pod got no node.
pub(crate) fn check_in(
    pod: &DrainPod,
    snapshot: &mut ClusterSnapshot,
    budgets: &[DisruptionBudget],
    options: &EvictionOptions,
    has_waited: bool,
) -> Result<(), NoSurge> {
    if pod.workload.kind != "Deployment" {
        return Err(NoSurge::NotADeployment);
    }
    if !options.surge {
        return Err(NoSurge::NotAskedFor);
    }
    let id = pod.id.ok_or(NoSurge::Unread)?;
    let next = &second_copy(id, snapshot)?;
    let guards = guarding(budgets, pod);
    if guards.len() > 1 || guards.iter().any(|budget| !budget.is_met()) {
        return Err(NoSurge::BudgetUnmet);
    }
    if let Some(cause) = snapshot.objects.missing.get(&ObjectKind::Services) {
        return Err(NoSurge::NotPermitted(cause.clone()));
    }
    let mut selectors = snapshot.objects.hash_selectors.iter();
    if selectors
        .any(|(namespace, selector)| *namespace == pod.namespace && selector.all_on(&pod.labels))
    {
        return Err(NoSurge::HashSelector);
    }
    if let Recovery::Recreated(scheduling) =
        snapshot.simulate(|snapshot| snapshot.recreate(id, next, 0).0)
        && !is_harmless(&scheduling, snapshot, options)
    {
        if has_waited {
            return Err(NoSurge::NoNodeCame);
        }
        if !is_worth_a_try(&scheduling, id, next, snapshot, options) {
            return Err(NoSurge::Replacement(scheduling.to_string()));
        }
    }
    if could_break_spread(id, next, snapshot) {
        return Err(NoSurge::Spread);
    }
    Ok(())
}

/// Whether the replacement may fit, or lacks only a node. While it is Pending, an autoscaler may add one.
fn is_worth_a_try(
    scheduling: &SchedulingResult,
    id: PodId,
    next: &Replacement,
    snapshot: &mut ClusterSnapshot,
    options: &EvictionOptions,
) -> bool {
    (options.waits_for_room() || options.avoids_downtime())
        && may_get_a_node(scheduling, next, snapshot)
        // If only the old pod is in its way, no new node may help.
        && (!scheduling.is_no() || snapshot.ask_in_place_of(next, Some(id)).is_no())
}

/// For a replacement that is not sure to fit.
pub(crate) fn may_get_a_node(
    scheduling: &SchedulingResult,
    next: &Replacement,
    snapshot: &ClusterSnapshot,
) -> bool {
    let pod = &next.requirements;
    let mut volumes = pod
        .claims
        .iter()
        .map(|claim| snapshot.objects.storage.volume_of(&pod.namespace, claim));
    match scheduling {
        // A volume that can't be read may attach to one node.
        SchedulingResult::Unknown(_) => volumes.all(|volume| volume.is_some()),
        SchedulingResult::NoRoom(_) | SchedulingResult::NoNode(_) => {
            pod.node_name.is_none()
                && volumes.all(|volume| volume.is_some_and(|volume| volume.is_shared))
        }
        SchedulingResult::Fits { .. } | SchedulingResult::Refused(_) => false,
    }
}

pub(crate) fn could_break_spread(
    id: PodId,
    next: &Replacement,
    snapshot: &mut ClusterSnapshot,
) -> bool {
    if next.requirements.spread.is_empty() {
        return false;
    }
    let open = |snapshot: &mut ClusterSnapshot| -> HashSet<_> {
        let filters = Filters::prepare(snapshot, &next.requirements);
        snapshot
            .node_infos()
            .map(|(node_id, _)| node_id)
            .filter(|node_id| filters.first_failure(*node_id, &[]).is_none())
            .collect()
    };
    let beside = open(snapshot);
    let afterwards = snapshot.simulate(|snapshot| {
        snapshot.remove(id);
        open(snapshot)
    });
    !beside.is_subset(&afterwards)
}

pub(crate) enum SurgeState {
    Waiting,
    /// The scheduler has found no node for its replacement.
    AwaitsNode,
    /// Its Deployment has all that it needs without it.
    Replaced,
    /// Its Deployment is at 0.
    Unwanted,
    Failed(UndoReason),
}

/// Judged by the pods. The Deployment's status still counts the surged one, for a moment.
pub(crate) fn state(
    pod: &DrainPod,
    record: &SurgeRecord,
    deployment: &Availability,
    context: &DrainContext<'_>,
    clock: &StepClock,
) -> SurgeState {
    if deployment.is_owner_known && deployment.replicas == 0 {
        return SurgeState::Unwanted;
    }
    let attached = || {
        deployment
            .pods
            .iter()
            .filter(|(_, sibling)| !sibling.is_detached)
    };
    let new = attached().filter(|(uid, _)| !record.known.contains(uid));
    let new: Vec<&Sibling> = new.map(|(_, sibling)| sibling).collect();
    // A Deployment that has shrunk makes no new pod.
    let is_whole = attached()
        .filter(|(_, sibling)| sibling.is_available)
        .count()
        >= deployment.replicas;
    let is_replaced = is_whole || new.iter().any(|sibling| sibling.is_available);
    let (options, generation) = (context.options, context.generation());
    let has_node = deployment.has_placed_a_replacement();
    if is_replaced && !deployment.is_down_without(pod) && (has_node || !options.waits_for_room()) {
        return SurgeState::Replaced;
    }
    let since = clock.stored(record.since);
    // It keeps nothing up, and is either past hope or was only there to get its replacement a node.
    if !pod.ready
        && has_node
        && (!record.known.contains(&pod.uid) || clock.is_over(since, options.timeout))
    {
        return SurgeState::Replaced;
    }
    if let Some(why) = &deployment.refusal
        && deployment.missing > 0
        && clock.has_passed(since, SCHEDULING_TIME)
    {
        let why = clipped(why, 500).into();
        return SurgeState::Failed(UndoReason::Refused { generation, why });
    }
    let is_pending = new.iter().any(|sibling| !sibling.has_node);
    let is_over = if options.waits_for_room() || !(is_pending || new.is_empty()) {
        clock.is_over(since, options.timeout)
    } else {
        options.downtime != Downtime::Never && context.has_hold_ended(&pod.node, since, clock)
    };
    let lacks_node = is_pending || (new.is_empty() && !options.waits_for_room());
    if is_over && !lacks_node {
        SurgeState::Failed(UndoReason::NeverReady { generation })
    } else if is_over && clock.has_passed(since, SCHEDULING_TIME.min(options.longest_hold())) {
        SurgeState::Failed(UndoReason::NoNode { generation })
    } else if options.waits_for_room()
        && !has_node
        && new.iter().any(|sibling| sibling.is_unschedulable)
    {
        SurgeState::AwaitsNode
    } else {
        SurgeState::Waiting
    }
}

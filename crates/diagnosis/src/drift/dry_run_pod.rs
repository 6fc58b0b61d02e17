//! Whether a restart can help, judged by a trial pod that the API server admits and doesn't keep.

use berth_admission::decide::{Rules, update_in_place};
use berth_admission::model::pod::PodRef;
use berth_scheduler::{ClusterSnapshot, PodId, Recovery, Replacement, SchedulingResult, Strategy};

use super::{PendingPod, RestartBlocker, TargetNodes};

/// Judges the trial pod as the API server admitted it. `due` is where the running pods should be.
pub fn judge(
    admitted: PodRef<'_>,
    json: &str,
    rules: &Rules,
    due: &TargetNodes,
) -> Result<Replacement, RestartBlocker> {
    rules.afresh(admitted, |decision, _| {
        if update_in_place(decision).needs_restart {
            Err(RestartBlocker::WebhookDiffers)
        } else if TargetNodes::of(decision) != *due {
            Err(RestartBlocker::TemplateDiffers)
        } else {
            Replacement::admitted(json)
                .map_err(|error| RestartBlocker::Unreadable(error.to_string()))
        }
    })
}

/// The model's own next pod, for when the dry run gave none.
pub fn stand_in(snapshot: &ClusterSnapshot, pods: &[PodId]) -> Result<Replacement, RestartBlocker> {
    let next = pods.iter().find_map(|id| snapshot.pod(*id).next.as_deref());
    next.cloned().ok_or(RestartBlocker::Unreadable(
        "none of its pods can be read".into(),
    ))
}

/// Simulates the rollout. If it is to go ahead, its pods keep their new nodes in `snapshot`, and
/// the result is what to warn of.
pub fn rehearse(
    snapshot: &mut ClusterSnapshot,
    pods: &[PodId],
    new: &Replacement,
    strategy: Strategy,
    despite_no_room: bool,
) -> Result<Option<SchedulingResult>, RestartBlocker> {
    match strategy {
        Strategy::OneByOne => check_none_is_pending(snapshot, pods)?,
        Strategy::Rolling { unavailable: 0 } => check_no_volume_is_held(snapshot, new)?,
        Strategy::Rolling { .. } => {}
    }
    let worst = snapshot.simulate(|snapshot| snapshot.roll(pods, new, strategy));
    let worst = match worst {
        None => return Ok(None),
        Some(Recovery::NotRecreated(blocker)) => return Err(RestartBlocker::NotRecreated(blocker)),
        Some(Recovery::Recreated(scheduling)) => scheduling,
    };
    let is_overridden = despite_no_room && matches!(worst, SchedulingResult::NoRoom(_));
    if worst.is_no() && !is_overridden {
        return Err(RestartBlocker::CannotLand(worst.into()));
    }
    snapshot.roll(pods, new, strategy);
    Ok(worst.reason().is_some().then_some(worst))
}

fn check_none_is_pending(snapshot: &ClusterSnapshot, pods: &[PodId]) -> Result<(), RestartBlocker> {
    for pod in pods.iter().map(|id| snapshot.pod(*id)) {
        if let Some(reason) = &pod.unschedulable {
            return Err(RestartBlocker::Pending(PendingPod {
                namespace: pod.requirements.namespace.clone(),
                name: pod.name.clone(),
                reason: reason.to_string(),
            }));
        }
    }
    Ok(())
}

fn check_no_volume_is_held(
    snapshot: &ClusterSnapshot,
    new: &Replacement,
) -> Result<(), RestartBlocker> {
    match snapshot
        .objects
        .storage
        .single_node_claim(&new.requirements)
    {
        Some(claim) => Err(RestartBlocker::VolumeInUse(claim.into())),
        None => Ok(()),
    }
}

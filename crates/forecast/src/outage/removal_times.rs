//! When a lost pod is evicted, when it is gone, and when its owner makes another.

use berth_admission::model::FailoverWrite;
use berth_admission::model::Wait;
use berth_admission::model::owners::Replaces;
use berth_scheduler::{
    AdmissionRefusal, ClusterSnapshot, POD_OBJECTS, PodId, PodInfo, SchedulingResult,
};

use super::node_fate::NodeFate;
use super::recovery_blocker::RecoveryBlocker;
use super::report::Stage;
use super::timing::{Phases, SecondsRange, Timing};
use crate::fence;

/// For the controllers and the scheduler to act.
pub(super) const REACTION: SecondsRange = SecondsRange::between(0, 3);
/// Kubernetes detaches a volume by force six minutes after the last pod that wanted it has gone.
pub(super) const FORCED_DETACH: SecondsRange = SecondsRange::between(360, 375);
/// The pod garbage collector looks at fenced nodes every 20 s.
const FENCED_POD_GONE: SecondsRange = SecondsRange::between(0, 25);
pub(super) const FENCED_DETACH: SecondsRange = SecondsRange::between(0, 15);
/// Kubernetes gives an eviction up within a second. The rest allows for a slow controller.
const OVERDUE: i64 = 15;
/// A quota may be counted again only at its controller's next resync.
const QUOTA_RESYNC: i64 = 300;

#[derive(Clone, Debug)]
pub(super) struct RemovalTimes {
    pub id: PodId,
    pub phases: Phases,
    /// None if that never comes.
    pub evicted: Option<SecondsRange>,
    /// When its replacement is created.
    pub created: Result<SecondsRange, RecoveryBlocker>,
    /// When a volume that it holds is free for another node, if it holds one.
    pub volume_free: Option<Result<SecondsRange, RecoveryBlocker>>,
    pub waits_for_quota: bool,
    /// Its `replaceAfterSeconds`, if the job early-replacement would surge it.
    pub replaced_after: Option<i64>,
    /// When fencing has removed it.
    pub fenced_off: Option<SecondsRange>,
    /// Only in a failure that is going on.
    pub stage: Option<Stage>,
}

/// What the pods that are lost with one add to its delay.
#[derive(Clone, Copy)]
pub(super) struct PeerDelay<'a> {
    /// Of its own workload, itself included.
    pub siblings: usize,
    /// Whether its quota is too full for the first replacement.
    pub first_exceeds_quota: bool,
    pub last_exceeds_quota: bool,
    /// A quota whose `count/pods` has no room for all their replacements.
    pub out_of_objects: Option<&'a str>,
}

impl RemovalTimes {
    pub fn from_dead_node(
        snapshot: &ClusterSnapshot,
        id: PodId,
        fate: &NodeFate,
        wait: Wait,
        peer_delay: PeerDelay<'_>,
        timing: &Timing,
        stage: Option<Stage>,
    ) -> Self {
        let pod = snapshot.pod(id);
        let mut evicted = match stage {
            Some(Stage::Terminating | Stage::WaitingForVolume) => Ok(SecondsRange::default()),
            _ => eviction(fate, wait, timing),
        };
        if let (Some(fenced), Some(wait)) = (
            fate.fenced,
            fence::taint()
                .evicts_after(&pod.requirements.tolerations)
                .seconds(),
        ) {
            let by_fence = fenced
                + SecondsRange::exactly(wait)
                + fate
                    .queue
                    .clone()
                    .unwrap_or_default()
                    .earlier(FENCED_POD_GONE);
            evicted = Ok(evicted.map_or(by_fence, |evicted| evicted.earlier(by_fence)));
        }
        let fenced_off = fate
            .fenced
            .zip(evicted.clone().ok())
            .map(|(fenced, evicted)| fenced.later(evicted) + FENCED_POD_GONE);
        let ended = [fenced_off, timing.pods_collected()]
            .into_iter()
            .flatten()
            .reduce(SecondsRange::earlier);
        // With no grace period the object goes at once, with no word from the kubelet.
        let gone = evicted
            .clone()
            .ok()
            .filter(|_| pod.requirements.grace_seconds == 0)
            .or(ended);
        let mut created = evicted.clone().and_then(|evicted| {
            creation(
                snapshot,
                pod,
                peer_delay.siblings,
                OwnerTriggers {
                    evicted,
                    gone,
                    ended,
                },
            )
        });
        if let Some(quota) = peer_delay.out_of_objects {
            let refusal = AdmissionRefusal::OverQuota {
                quota: quota.into(),
                resource: POD_OBJECTS.into(),
            };
            let refused = RecoveryBlocker::NotScheduled(SchedulingResult::Refused(refusal));
            created = created.and_then(|created| Ok(created.later(gone.ok_or(refused)?)));
        }
        let waits_for_quota = peer_delay.last_exceeds_quota && pod.requirements.grace_seconds > 0;
        if waits_for_quota {
            created = created.map(|created| created + quota_delay(pod, peer_delay));
        }
        // The replacement's claims leave out the ephemeral ones, which are not used again.
        let claim = pod.next.as_ref().and_then(|next| {
            snapshot
                .objects
                .storage
                .single_node_claim(&next.requirements)
        });
        let volume_free = |claim: &str| {
            let forced = gone.map(|gone| gone + FORCED_DETACH);
            let by_fence = fenced_off.map(|gone| gone + FENCED_DETACH);
            match (by_fence, forced) {
                // The Node's deletion undoes its fencing.
                (Some(by_fence), Some(forced))
                    if timing
                        .nodes_deleted_after_seconds
                        .is_some_and(|deleted| deleted < by_fence.max) =>
                {
                    Ok(by_fence.or(forced))
                }
                _ => [by_fence, forced]
                    .into_iter()
                    .flatten()
                    .reduce(SecondsRange::earlier)
                    .ok_or(RecoveryBlocker::VolumeHeld(claim.into())),
            }
        };
        let unless_kubelet_acts = |blocker| match blocker {
            RecoveryBlocker::OwnerWaits(_) | RecoveryBlocker::VolumeHeld(_) if !fate.is_silent => {
                RecoveryBlocker::KubeletStillReports
            }
            other => other,
        };
        Self {
            id,
            phases: Phases {
                detection: fate.detection.max,
                queue: fate.queue.as_ref().ok().map(|queue| queue.max),
                wait: wait.seconds(),
            },
            evicted: evicted.ok(),
            created: created.map_err(unless_kubelet_acts),
            volume_free: claim.map(|claim| volume_free(claim).map_err(unless_kubelet_acts)),
            waits_for_quota,
            replaced_after: None,
            fenced_off,
            stage,
        }
    }

    /// A replacement that exists already.
    pub fn of_replacement(id: PodId, stage: Stage) -> Self {
        Self {
            id,
            phases: Phases::default(),
            evicted: Some(SecondsRange::default()),
            created: Ok(REACTION),
            volume_free: None,
            waits_for_quota: false,
            replaced_after: None,
            fenced_off: None,
            stage: Some(stage),
        }
    }

    /// The first write of its failover that is still to come.
    pub fn next_write(&self, pod: &PodInfo) -> FailoverWrite {
        match self.stage {
            None => FailoverWrite::MarkNode,
            Some(Stage::CountingDown) => FailoverWrite::SetPodStatus,
            Some(Stage::WaitingForTaint) => FailoverWrite::TaintNode,
            Some(Stage::Terminating) if !pod.workload.replaces_at_once() => {
                FailoverWrite::DeletePod
            }
            Some(Stage::Terminating) => FailoverWrite::CreatePod,
            Some(Stage::Pending) => FailoverWrite::BindPod,
            Some(Stage::WaitingForVolume) => FailoverWrite::DetachVolume,
            Some(Stage::Starting) => FailoverWrite::AttachVolume,
        }
    }

    /// Whether its replacement has a node already.
    pub fn is_placed(&self) -> bool {
        matches!(self.stage, Some(Stage::Starting | Stage::WaitingForVolume))
    }

    /// A pod that makes way for the replacement of `preemptor`, which is created `at`.
    pub fn preempted(
        snapshot: &ClusterSnapshot,
        id: PodId,
        preemptor: &Self,
        at: SecondsRange,
    ) -> Self {
        let pod = snapshot.pod(id);
        let gone = Some(at + SecondsRange::between(0, pod.requirements.grace_seconds));
        Self {
            id,
            phases: preemptor.phases,
            evicted: Some(at),
            created: creation(
                snapshot,
                pod,
                1,
                OwnerTriggers {
                    evicted: at,
                    gone,
                    ended: gone,
                },
            ),
            volume_free: None,
            waits_for_quota: false,
            replaced_after: None,
            fenced_off: None,
            stage: preemptor.stage.map(|_| Stage::CountingDown),
        }
    }
}

/// By its taint, or with its Node.
fn eviction(fate: &NodeFate, wait: Wait, timing: &Timing) -> Result<SecondsRange, RecoveryBlocker> {
    let tainted = fate
        .queue
        .clone()
        .map(|queue| fate.detection + queue)
        .map_err(RecoveryBlocker::NoTaint);
    let by_taint = tainted.clone().and_then(|tainted| {
        let wait = wait.seconds().ok_or(RecoveryBlocker::UnlimitedWait)?;
        let due = tainted + SecondsRange::exactly(wait);
        if due.max < -OVERDUE {
            return Err(RecoveryBlocker::EvictionOverdue);
        }
        Ok(due.later(SecondsRange::default()))
    });
    let (Some(deleted), Some(collected)) =
        (timing.nodes_deleted_after_seconds, timing.pods_collected())
    else {
        return by_taint;
    };
    Ok(match (tainted, by_taint) {
        (Ok(tainted), Ok(by_taint)) if tainted.max <= deleted => by_taint.earlier(collected),
        // The Node may go before its taint comes.
        (Ok(tainted), Ok(by_taint)) if tainted.min <= deleted => {
            by_taint.earlier(collected).or(collected)
        }
        _ => collected,
    })
}

/// What owners wait for. None if it never comes.
struct OwnerTriggers {
    evicted: SecondsRange,
    /// The object no longer exists.
    gone: Option<SecondsRange>,
    /// Its phase is Failed.
    ended: Option<SecondsRange>,
}

fn creation(
    snapshot: &ClusterSnapshot,
    pod: &PodInfo,
    siblings: usize,
    triggers: OwnerTriggers,
) -> Result<SecondsRange, RecoveryBlocker> {
    if let Some(blocker) = snapshot.owner_blocker(pod, siblings) {
        return Err(RecoveryBlocker::NotRecreated(blocker));
    }
    let stuck = RecoveryBlocker::OwnerWaits(None);
    let created = match pod.workload.replaces() {
        Some(Replaces::AtOnce) => triggers.evicted,
        Some(Replaces::WhenGone) => triggers.gone.ok_or(stuck)?,
        Some(Replaces::AsAJob) => {
            let controller = snapshot.objects.workloads.get(&pod.workload);
            let job = controller.ok_or(RecoveryBlocker::UnreadJob)?.job;
            let failures = job.failed.saturating_add(siblings);
            let start = if job.waits_for_failure {
                triggers.ended.ok_or(stuck)?
            } else {
                triggers.evicted
            };
            start + job_backoff(failures)
        }
        _ => return Err(RecoveryBlocker::UnknownOwner(None)),
    };
    Ok(created + REACTION)
}

/// The old pod counts for two grace periods. Its controller's back-off may then double the delay.
fn quota_delay(pod: &PodInfo, peer_delay: PeerDelay<'_>) -> SecondsRange {
    let counted = pod.requirements.grace_seconds.saturating_mul(2);
    let longest = counted.saturating_add(QUOTA_RESYNC).saturating_mul(2);
    SecondsRange::between(
        if peer_delay.first_exceeds_quota {
            counted
        } else {
            0
        },
        longest,
    )
}

/// It doubles from 10 s, and runs from when the pod was last ready, so it may be over already.
fn job_backoff(failures: usize) -> SecondsRange {
    SecondsRange::between(0, (5 << failures.min(7)).min(600))
}

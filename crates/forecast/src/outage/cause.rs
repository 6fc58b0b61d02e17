//! Why a workload fares as it does, in words.

use berth_admission::model::owners::Replaces;
use berth_admission::wording::listed;
use berth_scheduler::{ClusterSnapshot, PodInfo};

use super::recovery_blocker::RecoveryBlocker;
use super::report::Stage;
use super::taint_queue::TaintingStop;
use super::workload_impact::WorkloadImpact;

/// What to add if the scheduler's order decides which of these workloads get capacity.
pub(super) fn of_contest(workloads: &[String]) -> String {
    match workloads {
        [_] => "; the scheduler's order decides, so it may yet fit".into(),
        several => format!(
            "; the scheduler's order decides, and it could be any of {}",
            listed(several)
        ),
    }
}

/// `contested` is from `of_contest`.
pub(super) fn of(snapshot: &ClusterSnapshot, impact: &WorkloadImpact, contested: &str) -> String {
    let mut cause = match &impact.example.result {
        Ok(_) => of_delay(
            impact,
            !snapshot
                .pod(impact.example.removal.id)
                .workload
                .replaces_at_once(),
        ),
        Err(blocker) => of_blocker(blocker, snapshot.pod(impact.example.removal.id)),
    };
    if impact.example.result.is_err() && impact.replaced > 0 {
        cause = format!(
            "for {} of its {} lost pods, {cause}",
            impact.lost.len() - impact.replaced,
            impact.lost.len()
        );
    }
    if let Some(preemptor) = impact.example.preempted_for {
        cause = format!(
            "it is preempted for {}, unless the scheduler picks another victim; {cause}",
            snapshot.pod(preemptor).workload
        );
    }
    if impact.is_contested && impact.example.result.is_err() {
        cause += contested;
    }
    cause
}

fn of_delay(impact: &WorkloadImpact, waits_until_gone: bool) -> String {
    let removal = &impact.example.removal;
    if impact.example.preempted_for.is_some() {
        "its replacement fits elsewhere".into()
    } else if removal.stage == Some(Stage::Starting) {
        "its replacement has a node, and is not ready yet".into()
    } else if removal.stage == Some(Stage::Pending) {
        "its replacement has no node yet".into()
    } else if removal.fenced_off.is_some() && (removal.volume_free.is_some() || waits_until_gone) {
        "it is replaced once its node has been fenced".into()
    } else if removal.volume_free.is_some() {
        "its volume is detached six minutes after its pod has gone".into()
    } else if let Some(webhook) = &impact.waits_for_webhook {
        format!("its failover is held up until the webhook {webhook} is back")
    } else if removal.waits_for_quota {
        "its quota is full until the old pod stops counting".into()
    } else if impact.example.waits_for_victims() {
        format!(
            "its replacement preempts a pod that may take {}s to stop",
            impact.example.victims_grace
        )
    } else if impact.example.waits_for_node {
        "its replacement is Pending until the autoscaler has added a node".into()
    } else if let Some(seconds) = removal.replaced_after {
        format!("its replacement starts once its node has been silent for {seconds}s")
    } else if let Some(wait) = removal.phases.wait {
        format!("its tolerationSeconds keeps it on a dead node for {wait}s")
    } else {
        "it stays until its Node is deleted".into()
    }
}

fn of_blocker(blocker: &RecoveryBlocker, pod: &PodInfo) -> String {
    let kind = pod.workload.shown_kind();
    match blocker {
        RecoveryBlocker::NotScheduled(scheduling) => format!("its replacement {scheduling}"),
        RecoveryBlocker::OwnerWaits(Some(then)) => format!(
            "its {kind} waits for a pod that never finishes, and after fencing its replacement {then}"
        ),
        RecoveryBlocker::OwnerWaits(None) if pod.workload.replaces() == Some(Replaces::AsAJob) => {
            "its Job replaces only a pod that has failed, which a dead node never reports".into()
        }
        RecoveryBlocker::OwnerWaits(None) => {
            format!("its pod stays Terminating, and a {kind} replaces only one that is gone")
        }
        RecoveryBlocker::VolumeHeld(claim) => {
            format!("the volume of its PVC {claim} stays attached to the dead node")
        }
        RecoveryBlocker::UnlimitedWait => "it tolerates a dead node with no time limit".into(),
        RecoveryBlocker::NoTaint(stop) => of_tainting_stop(stop),
        RecoveryBlocker::EvictionOverdue => {
            "its eviction is overdue, and Kubernetes doesn't try a refused one again".into()
        }
        RecoveryBlocker::WriteRefused {
            webhook,
            write,
            is_sure,
        } => {
            let (is, cannot) = if *is_sure {
                ("is", "can't")
            } else {
                ("may be", "may be unable to")
            };
            format!(
                "the webhook {webhook} fails closed and {is} down, so Kubernetes {cannot} {}",
                write.request().purpose
            )
        }
        RecoveryBlocker::ControlPlane(loss) => format!(
            "nothing is replaced without the control plane, and {}",
            loss.what
        ),
        RecoveryBlocker::NotRecreated(blocker) => blocker.to_string(),
        RecoveryBlocker::UnknownOwner(None) => {
            format!("Berth doesn't know when a {kind} replaces a pod")
        }
        RecoveryBlocker::UnknownOwner(Some(then)) => format!(
            "Berth doesn't know when a {kind} replaces a pod, but a pod like this one {then}"
        ),
        RecoveryBlocker::KubeletStillReports => {
            "its node reports that it is not ready, and its kubelet may or may not stop the pod"
                .into()
        }
        RecoveryBlocker::UnreadJob => {
            "its Job was not read; let the forecast list jobs, or add them to the dump".into()
        }
    }
}

fn of_tainting_stop(stop: &TaintingStop) -> String {
    let why = match stop {
        TaintingStop::Zone { zone, down, nodes } if zone.is_empty() => {
            &format!("{down} of {nodes} nodes are down")
        }
        TaintingStop::Zone { zone, down, nodes } => {
            &format!("{down} of the {nodes} nodes in zone {zone} are down")
        }
        TaintingStop::Everywhere => "every node is down",
        TaintingStop::RateIsZero => "the node eviction rate is 0",
    };
    format!("{why}, so Kubernetes stops tainting them and evicts no more")
}

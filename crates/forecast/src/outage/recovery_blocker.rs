//! Why a lost pod doesn't come back.

use berth_admission::model::FailoverWrite;
use berth_scheduler::ControlPlaneLoss;
use berth_scheduler::{OwnerBlocker, SchedulingResult};

use super::report::Outcome;
use super::taint_queue::TaintingStop;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum RecoveryBlocker {
    /// A "no", or unknown.
    NotScheduled(SchedulingResult),
    /// Its owner waits for a pod that no kubelet will finish. With what would then stop its replacement.
    OwnerWaits(Option<SchedulingResult>),
    /// The volume of this claim stays attached to the dead node.
    VolumeHeld(String),
    UnlimitedWait,
    NoTaint(TaintingStop),
    /// Its wait ended a while ago, and it is still there.
    EvictionOverdue,
    /// By a webhook that is down. A refused creation is `NotScheduled`.
    WriteRefused {
        webhook: String,
        write: FailoverWrite,
        is_sure: bool,
    },
    ControlPlane(ControlPlaneLoss),
    NotRecreated(OwnerBlocker),
    /// With what would stop a replacement, whatever the owner does.
    UnknownOwner(Option<SchedulingResult>),
    UnreadJob,
    /// Its node is not ready, but its kubelet may still stop it.
    KubeletStillReports,
}

impl RecoveryBlocker {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::NotScheduled(SchedulingResult::NoRoom(_)) => Outcome::NoRoom,
            Self::NotScheduled(SchedulingResult::NoNode(_)) => Outcome::NoNode,
            Self::NotScheduled(SchedulingResult::Refused(_)) => Outcome::Refused,
            Self::OwnerWaits(_) | Self::VolumeHeld(_) => Outcome::NeedsFencing,
            Self::WriteRefused { is_sure: false, .. }
            | Self::ControlPlane(ControlPlaneLoss { is_sure: false, .. }) => Outcome::Unknown,
            Self::WriteRefused { write, .. } if !write.is_of_the_eviction() => Outcome::Refused,
            Self::UnlimitedWait
            | Self::NoTaint(_)
            | Self::EvictionOverdue
            | Self::WriteRefused { .. }
            | Self::ControlPlane(_) => Outcome::NeverEvicted,
            Self::NotRecreated(_) => Outcome::NotReplaced,
            Self::NotScheduled(_)
            | Self::UnknownOwner(_)
            | Self::UnreadJob
            | Self::KubeletStillReports => Outcome::Unknown,
        }
    }
}

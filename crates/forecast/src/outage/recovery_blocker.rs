//! Why a lost pod doesn't come back.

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
            Self::UnlimitedWait | Self::NoTaint(_) => Outcome::NeverEvicted,
            Self::NotRecreated(_) => Outcome::NotReplaced,
            Self::NotScheduled(_)
            | Self::UnknownOwner(_)
            | Self::UnreadJob
            | Self::KubeletStillReports => Outcome::Unknown,
        }
    }
}

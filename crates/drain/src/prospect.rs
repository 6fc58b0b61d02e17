//! What the options make of the model's answer for a pod's replacement.

use berth_scheduler::{ClusterSnapshot, Recovery, SchedulingResult, UnknownReason};

use crate::options::EvictionOptions;
use crate::wait_reasons::WaitReason;

#[derive(Clone, Debug)]
pub(super) enum Prospect {
    /// It is no reason for the pod to stay. With the node that the model has for it, if that matters.
    Fine(Option<String>),
    Unknown(UnknownReason),
    /// An autoscaler could cure that.
    LacksNode(WaitReason),
    WouldNotRun(WaitReason),
}

impl Prospect {
    pub fn of(
        recovery: Option<&Recovery>,
        snapshot: &ClusterSnapshot,
        options: &EvictionOptions,
    ) -> Self {
        let Some(recovery) = recovery.filter(|_| options.waits_for_room()) else {
            return Self::Fine(None);
        };
        let no_room = || WaitReason::NoRoom(recovery.to_string());
        match recovery {
            Recovery::NotRecreated(_) | Recovery::Recreated(SchedulingResult::Refused(_))
                if options.force =>
            {
                Self::Fine(None)
            }
            Recovery::NotRecreated(blocker) => {
                Self::WouldNotRun(WaitReason::NotRecreated(blocker.to_string()))
            }
            Recovery::Recreated(scheduling) => match scheduling {
                SchedulingResult::Fits { node, .. }
                    if is_harmless(scheduling, snapshot, options) =>
                {
                    Self::Fine(Some(node.clone()))
                }
                SchedulingResult::Unknown(why) => Self::Unknown(why.clone()),
                SchedulingResult::NoRoom(_) | SchedulingResult::NoNode(_) => {
                    Self::LacksNode(no_room())
                }
                SchedulingResult::Fits { .. } | SchedulingResult::Refused(_) => {
                    Self::WouldNotRun(no_room())
                }
            },
        }
    }

    /// Whether the replacement is taken to get a node.
    pub fn takes_room(&self) -> bool {
        matches!(self, Self::Fine(_) | Self::Unknown(_))
    }

    pub fn node(&self) -> Option<&str> {
        match self {
            Self::Fine(node) => node.as_deref(),
            _ => None,
        }
    }
}

/// Whether it fits, and preempts none but pods of negative priority. Those are how a cluster with
/// an autoscaler keeps spare room.
pub(super) fn is_harmless(
    scheduling: &SchedulingResult,
    snapshot: &ClusterSnapshot,
    options: &EvictionOptions,
) -> bool {
    let mut victims = scheduling.victims().iter();
    matches!(scheduling, SchedulingResult::Fits { .. })
        && victims.all(|victim| {
            !options.needs_sure_fit && snapshot.pod(victim.id).requirements.rank() < 0
        })
}

//! Why Berth left something alone or spoke up. One list feeds warnings, explanations, audit
//! annotations and metric labels.

use serde::{Serialize, Serializer};
use strum::{EnumIter, IntoStaticStr};

use crate::wording::{clipped, printable};

const MAX_MESSAGE_BYTES: usize = 700;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    OutOfScope,
    NoPolicy,
    MirrorPod,
    #[strum(serialize = "daemonset_pod")]
    DaemonSetPod,
    InvalidPod,
    Skipped,
    #[strum(serialize = "wait_unchanged")]
    Unchanged,
    WithinBounds,
    NodeName,
    Denied,
    OwnWait,
    #[strum(serialize = "wildcard_toleration")]
    Wildcard,
    OwnTimedToleration,
    SelectorConflict,
    AffinityConflict,
    Pinned,
    MissingPool,
    ReservedPool,
    SkipIgnored,
    UnknownSkip,
    NoRoomForStamp,
    Audit,
    WaitRestored,
    NotSpread,
    SpreadKeyMissing,
    SpreadRelaxed,
}

impl Reason {
    /// Whether the client that sent the pod is told.
    pub fn warns(self) -> bool {
        !matches!(
            self,
            Self::OutOfScope
                | Self::NoPolicy
                | Self::MirrorPod
                | Self::DaemonSetPod
                | Self::InvalidPod
                | Self::Skipped
                | Self::Unchanged
                | Self::WithinBounds
                | Self::NodeName
                | Self::Denied
                | Self::NotSpread
                | Self::SpreadRelaxed
        )
    }

    /// JSON lists these apart, so that its `notes` have no reason that a program doesn't know.
    pub fn is_about_spread(self) -> bool {
        matches!(
            self,
            Self::NotSpread | Self::SpreadKeyMissing | Self::SpreadRelaxed
        )
    }

    pub fn note(self, message: impl AsRef<str>) -> Note {
        Note {
            reason: self,
            message: printable(&clipped(message.as_ref(), MAX_MESSAGE_BYTES)).into_owned(),
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Note {
    pub reason: Reason,
    /// Short, on one line, and safe to print.
    pub message: String,
}

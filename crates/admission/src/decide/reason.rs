//! Why Berth left something alone or spoke up. One list feeds warnings, explanations, audit
//! annotations and metric labels.

use serde::{Serialize, Serializer};

use crate::wording::{clipped, printable};

const MAX_MESSAGE_BYTES: usize = 700;

macro_rules! reasons {
    ($($name:ident { label: $label:literal, warns: $warns:literal },)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Reason {
            $($name,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$name => $label,)*
                }
            }

            /// Whether the client that sent the pod is told.
            pub fn warns(self) -> bool {
                match self {
                    $(Self::$name => $warns,)*
                }
            }
        }
    };
}

reasons! {
    OutOfScope { label: "out_of_scope", warns: false },
    NoPolicy { label: "no_policy", warns: false },
    MirrorPod { label: "mirror_pod", warns: false },
    DaemonSetPod { label: "daemonset_pod", warns: false },
    InvalidPod { label: "invalid_pod", warns: false },
    Skipped { label: "skipped", warns: false },
    Unchanged { label: "wait_unchanged", warns: false },
    WithinBounds { label: "within_bounds", warns: false },
    NodeName { label: "node_name", warns: false },
    Denied { label: "denied", warns: false },
    OwnWait { label: "own_wait", warns: true },
    Wildcard { label: "wildcard_toleration", warns: true },
    OwnTimedToleration { label: "own_timed_toleration", warns: true },
    SelectorConflict { label: "selector_conflict", warns: true },
    AffinityConflict { label: "affinity_conflict", warns: true },
    Pinned { label: "pinned", warns: true },
    MissingPool { label: "missing_pool", warns: true },
    ReservedPool { label: "reserved_pool", warns: true },
    SkipIgnored { label: "skip_ignored", warns: true },
    UnknownSkip { label: "unknown_skip", warns: true },
    NoRoomForStamp { label: "no_room_for_stamp", warns: true },
    Audit { label: "audit", warns: true },
    WaitRestored { label: "wait_restored", warns: true },
    NotSpread { label: "not_spread", warns: false },
    SpreadKeyMissing { label: "spread_key_missing", warns: true },
    SpreadRelaxed { label: "spread_relaxed", warns: false },
}

impl Reason {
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
        serializer.serialize_str(self.label())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Note {
    pub reason: Reason,
    /// Short, on one line, and safe to print.
    pub message: String,
}

//! Why Berth left something alone or spoke up. One list feeds warnings, explanations, audit
//! annotations and metric labels.

use serde::{Serialize, Serializer};

use crate::domain::wording::clipped;
use crate::domain::wording::printable;

const MAX_MESSAGE_BYTES: usize = 700;

macro_rules! reasons {
    ($($name:ident $label:literal $warns:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reason {
            $($name,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn label(self) -> &'static str {
                [$($label,)*][self as usize]
            }

            /// Whether the client that sent the pod is told.
            pub fn warns(self) -> bool {
                [$($warns,)*][self as usize]
            }
        }
    };
}

reasons! {
    OutOfScope "out_of_scope" false,
    NoPolicy "no_policy" false,
    MirrorPod "mirror_pod" false,
    DaemonSetPod "daemonset_pod" false,
    InvalidPod "invalid_pod" false,
    Skipped "skipped" false,
    Unchanged "wait_unchanged" false,
    NodeName "node_name" false,
    Denied "denied" false,
    OwnWait "own_wait" true,
    Wildcard "wildcard_toleration" true,
    OwnTimedToleration "own_timed_toleration" true,
    SelectorConflict "selector_conflict" true,
    AffinityConflict "affinity_conflict" true,
    MissingPool "missing_pool" true,
    SkipIgnored "skip_ignored" true,
    UnknownSkip "unknown_skip" true,
    Audit "audit" true,
    WaitRestored "wait_restored" true,
}

impl Reason {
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

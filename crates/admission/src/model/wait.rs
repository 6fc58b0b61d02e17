//! How long a pod stays on a tainted node.

use serde::{Serialize, Serializer};

/// How long a pod stays on a node after the node is tainted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Wait {
    #[display("{_0}s")]
    Seconds(i64),
    #[display("never")]
    Forever,
}

impl Default for Wait {
    fn default() -> Self {
        Self::Seconds(0)
    }
}

impl Wait {
    pub fn from_seconds(seconds: Option<i64>) -> Self {
        match seconds {
            None | Some(i64::MAX) => Self::Forever,
            Some(seconds) => Self::Seconds(seconds.max(0)),
        }
    }

    pub fn seconds(self) -> Option<i64> {
        match self {
            Self::Seconds(seconds) => Some(seconds),
            Self::Forever => None,
        }
    }
}

/// A number of seconds, or `null` for a pod that is never evicted.
impl Serialize for Wait {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.seconds().serialize(serializer)
    }
}

//! Why a pod is not evicted.

use std::fmt;

use crate::domain::wording::listed;

/// A pod that is left where it is, and holds nothing up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staying {
    LongDeleted,
    DaemonSet,
    OtherDaemon,
    Mirror,
}

impl fmt::Display for Staying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LongDeleted => "long deleted",
            Self::DaemonSet => "DaemonSet pod",
            Self::OtherDaemon => "daemon pod",
            Self::Mirror => "mirror pod",
        })
    }
}

/// A pod that stops the whole run, unless an option overrides that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    DaemonSet,
    EmptyDir,
    DaemonSetGone(String),
    NoController,
    ReplacementRefused(String),
    StrictBudget(String),
    SeveralBudgets(Vec<String>),
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DaemonSet => write!(f, "it belongs to a DaemonSet"),
            Self::EmptyDir => write!(f, "its emptyDir data would be lost"),
            Self::DaemonSetGone(name) => write!(f, "its DaemonSet {name} no longer exists"),
            Self::NoController => write!(f, "no controller would replace it"),
            Self::ReplacementRefused(why) => write!(f, "its replacement would be refused: {why}"),
            Self::StrictBudget(name) => write!(f, "budget {name} can never allow its eviction"),
            Self::SeveralBudgets(names) => {
                write!(f, "no eviction passes two budgets: {}", listed(names))
            }
        }
    }
}

/// Why a pod that must leave is still there after a pass. What needs a person comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Blocked(String),
    /// `may_surge` if it is a Deployment's, and no surge was asked for.
    StrictBudget {
        why: String,
        may_surge: bool,
    },
    NoRoom(String),
    HeldUp(String),
    Surging,
    Queued,
    Leaving,
}

impl Cause {
    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Surging | Self::Leaving)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked(why) | Self::StrictBudget { why, .. } | Self::HeldUp(why) => {
                write!(f, "{why}")
            }
            Self::NoRoom(landing) => write!(f, "its replacement {landing}"),
            Self::Surging => write!(f, "its replacement is not ready yet"),
            Self::Queued => write!(f, "its turn has not come"),
            Self::Leaving => write!(f, "it is Terminating"),
        }
    }
}

impl Blocker {
    /// The field of a pool that overrides it.
    pub fn field(&self) -> &'static str {
        match self {
            Self::EmptyDir => "drain.deleteEmptyDirData",
            Self::StrictBudget(_) | Self::SeveralBudgets(_) => "drain.deleteAfterSeconds",
            _ => "drain.force",
        }
    }
}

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

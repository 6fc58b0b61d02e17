//! Whether and where one pod would be scheduled, in words and as data.

use std::cmp::Reverse;
use std::fmt;

use berth_admission::reserve::Violation;
use berth_admission::webhook_configuration::PODS_ENTRY;
use berth_admission::wording::listed;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::filters::Filter;
use crate::node_info::PodId;
use crate::replacement::AddedSelector;
use crate::unknown_reason::UnknownReason;

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum SchedulingResult {
    Fits {
        node: String,
        preempts: Vec<Victim>,
    },
    /// Some node would take it, but for resources, its pod count or its attach limit.
    NoRoom(FitError),
    NoNode(FitError),
    Refused(AdmissionRefusal),
    Unknown(UnknownReason),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Victim {
    pub id: PodId,
    /// As `namespace/name`.
    pub title: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FitError {
    /// In the order of the filters. Each node counts once, for the first filter that it fails.
    pub nodes: Vec<FilteredNodes>,
    /// Set only if the pod would be scheduled without Berth's selector.
    pub added_selector: Option<Box<AddedSelector>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FilteredNodes {
    pub filter: Filter,
    pub about: String,
    pub nodes: usize,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AdmissionRefusal {
    #[error("{0}")]
    Denied(String),
    #[error("{}", .0.message)]
    Reserved(Violation),
    #[error("it would exceed {resource} in quota {quota}")]
    OverQuota { quota: String, resource: String },
    #[error("quota {quota} needs {resource} on every container")]
    Unstated {
        quota: String,
        resource: &'static str,
    },
    #[error("the webhook {0} is down, and its failurePolicy is Fail")]
    WebhookDown(String),
    /// As the API server told the pod's controller.
    #[error("{0}")]
    Reported(String),
}

impl SchedulingResult {
    pub fn is_no(&self) -> bool {
        matches!(self, Self::NoRoom(_) | Self::NoNode(_) | Self::Refused(_))
    }

    pub fn label(&self) -> &'static str {
        self.into()
    }

    pub fn worst(results: impl IntoIterator<Item = Self>) -> Option<Self> {
        results
            .into_iter()
            .min_by_key(|scheduling| Reverse(scheduling.severity()))
    }

    pub fn fits_without_preemption(&self) -> bool {
        matches!(self, Self::Fits { preempts, .. } if preempts.is_empty())
    }

    /// Sorts the worst last.
    pub fn severity(&self) -> u8 {
        match self {
            Self::Fits { preempts, .. } if preempts.is_empty() => 0,
            Self::Fits { .. } => 1,
            Self::Unknown(_) => 2,
            Self::NoRoom(_) => 3,
            Self::NoNode(_) => 4,
            Self::Refused(_) => 5,
        }
    }

    pub fn is_caused_by_berth(&self) -> bool {
        match self {
            Self::NoRoom(fit_error) | Self::NoNode(fit_error) => fit_error.added_selector.is_some(),
            Self::Refused(AdmissionRefusal::WebhookDown(name)) => name == PODS_ENTRY,
            Self::Refused(refusal) => matches!(
                refusal,
                AdmissionRefusal::Denied(_) | AdmissionRefusal::Reserved(_)
            ),
            Self::Fits { .. } | Self::Unknown(_) => false,
        }
    }

    pub fn victims(&self) -> &[Victim] {
        match self {
            Self::Fits { preempts, .. } => preempts,
            _ => &[],
        }
    }

    /// None where it simply fits.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Fits { preempts, .. } if preempts.is_empty() => None,
            Self::Fits { preempts, .. } => {
                let titles = preempts.iter().map(|victim| &victim.title);
                Some(format!("only by preempting {}", listed(titles)))
            }
            Self::NoRoom(fit_error) | Self::NoNode(fit_error) => Some(fit_error.to_string()),
            Self::Refused(refusal) => Some(refusal.to_string()),
            Self::Unknown(unknown_reason) => Some(unknown_reason.to_string()),
        }
    }
}

/// What follows "its next pod".
impl fmt::Display for SchedulingResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.reason()) {
            (_, None) => write!(f, "would be scheduled"),
            (Self::Fits { .. }, Some(how)) => write!(f, "would be scheduled {how}"),
            (Self::NoRoom(_), Some(why)) => {
                write!(f, "would stay Pending until capacity is added: {why}")
            }
            (Self::NoNode(_), Some(why)) => write!(f, "would stay Pending: {why}"),
            (Self::Refused(_), Some(why)) => write!(f, "would be refused: {why}"),
            (Self::Unknown(_), Some(why)) => write!(f, "may or may not be scheduled: {why}"),
        }
    }
}

impl Serialize for SchedulingResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let preempts: Vec<&str> = self.victims().iter().map(|victim| &*victim.title).collect();
        let data = json!({
            "answer": self.label(),
            "reason": self.reason(),
            "causedByBerth": self.is_caused_by_berth(),
            "preempts": preempts,
        });
        data.serialize(serializer)
    }
}

impl fmt::Display for FitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all: usize = self.nodes.iter().map(|filtered| filtered.nodes).sum();
        if all == 0 {
            return write!(f, "the cluster has no nodes");
        }
        // The last filters are the ones that the nearest misses failed.
        let nearest_first = self.nodes.iter().rev();
        let counts =
            nearest_first.map(|filtered| filtered.filter.worded(filtered.nodes, &filtered.about));
        write!(f, "0/{all} nodes are available: {}", listed(counts))?;
        if let Some(added_selector) = &self.added_selector {
            write!(
                f,
                "; Berth's placement is the cause, because {added_selector}"
            )?;
        }
        Ok(())
    }
}

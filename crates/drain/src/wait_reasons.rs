//! Why a pod is not evicted.

use std::fmt;

use berth_admission::wording::listed;

/// A pod that is left where it is, and holds nothing up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staying {
    LongDeleted,
    DaemonSet,
    OtherDaemon,
    MirrorPod,
}

impl fmt::Display for Staying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LongDeleted => "Terminating, and not waited for",
            Self::DaemonSet => "DaemonSet pod",
            Self::OtherDaemon => "daemon pod",
            Self::MirrorPod => "mirror pod",
        })
    }
}

/// A pod that stops the whole run, unless an option overrides that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocker {
    DaemonSet,
    EmptyDir,
    DaemonSetGone(String),
    NoController,
    Unreadable(String),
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
            Self::Unreadable(cause) => write!(f, "Berth can't read it: {cause}"),
            Self::ReplacementRefused(why) => write!(f, "its replacement would be refused: {why}"),
            Self::StrictBudget(name) => {
                write!(
                    f,
                    "PodDisruptionBudget {name} allows no eviction as it stands"
                )
            }
            Self::SeveralBudgets(names) => {
                write!(
                    f,
                    "the API server evicts no pod that has several PodDisruptionBudgets: {}",
                    listed(names)
                )
            }
        }
    }
}

/// Why a pod that needs a surge gets none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum NoSurge {
    #[error("only a Deployment's pods can surge")]
    NotADeployment,
    #[error("surge is off (--surge, or drain.surge in a pool)")]
    NotAskedFor,
    #[error("you may not surge it: {0}")]
    NotPermitted(String),
    #[error("its Deployment could not be read")]
    Unread,
    #[error("its Deployment uses Recreate or maxSurge: 0")]
    Strategy,
    #[error("its maxUnavailable lets old pods go before new ones are available")]
    MaxUnavailable,
    #[error("its volume {0} attaches to one node")]
    Volume(String),
    #[error("one more pod would not satisfy its PodDisruptionBudget")]
    BudgetUnmet,
    #[error("a Service selects its pod-template-hash")]
    HashSelector,
    /// With the model's answer.
    #[error("while it still runs, its replacement {0}")]
    Replacement(String),
    #[error(
        "its replacement could be scheduled where it breaks the topology spread once the old pod has gone"
    )]
    Spread,
    #[error("a surge was tried, and no node came for its replacement")]
    NoNodeCame,
}

/// Why an action on a pod failed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum ActionError {
    #[error(
        "it is surged, and can't be given back to its ReplicaSet, since {0}; it runs on until a new pod is available"
    )]
    CannotUndoSurge(&'static str),
    /// In the words of an admission policy, a webhook or the authorizer.
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    RefusedByBudget(String),
    /// A fault that may pass.
    #[error("{0}")]
    Failed(String),
    #[error("its workload has just changed")]
    Outdated,
    /// Of two that meet, the one that doesn't give way tries again first.
    #[error("another drain is about to evict a pod of its workload, or to use the same room")]
    Contended { gives_way: bool },
}

/// Why a pod that must leave is still there. What needs a person comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitReason {
    Blocked(Blocker),
    KeepsReturning,
    /// Its replacement was refused in these words, or else had a node and did not get ready.
    SurgeUndone(Option<String>),
    /// Its replacement and that of the pod `with` may go to different nodes.
    SharedVolume {
        claim: String,
        with: String,
    },
    /// It is the last pod of a webhook that must admit its replacement.
    LastOfWebhook {
        webhook: String,
        no_surge: NoSurge,
    },
    /// Under `Never`.
    WouldBeDown {
        min_ready: usize,
        no_surge: NoSurge,
    },
    /// Its eviction was refused by a budget that can't allow it as it stands.
    StrictBudget {
        budget: String,
        no_surge: NoSurge,
    },
    /// With what the scheduler would make of its replacement.
    NoRoom(String),
    /// It is surged, and its replacement is Pending. With what the model makes of that.
    AwaitsNode(String),
    FitUnknown {
        why: String,
        may_pass: bool,
    },
    /// It is not Ready, and its budget is not met.
    UnhealthyBudget(String),
    /// The last try failed.
    Error(ActionError),
    /// Its owner would not replace it now.
    NotRecreated(String),
    MinReady(usize),
    /// Its workload's pods go one at a time.
    Sibling,
    Surging,
    Queued,
    Terminating,
}

impl WaitReason {
    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Surging | Self::Terminating)
    }

    pub fn is_for_want_of_a_node(&self) -> bool {
        matches!(
            self,
            Self::NoRoom(_) | Self::AwaitsNode(_) | Self::FitUnknown { .. }
        )
    }

    /// Whether it stays until someone changes the pod, its workload or the options.
    pub fn needs_a_person(&self) -> bool {
        (self.is_final() && !self.is_for_want_of_a_node())
            || matches!(
                self,
                Self::Blocked(_)
                    | Self::StrictBudget { .. }
                    | Self::Error(ActionError::Denied(_) | ActionError::CannotUndoSurge(_))
            )
    }

    /// Whether a command has nothing to gain by waiting. A refusal may end with a quota or an outage.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Blocked(blocker) => !matches!(blocker, Blocker::ReplacementRefused(_)),
            Self::FitUnknown { may_pass, .. } => !may_pass,
            Self::KeepsReturning
            | Self::SurgeUndone(_)
            | Self::SharedVolume { .. }
            | Self::LastOfWebhook { .. }
            | Self::WouldBeDown { .. } => true,
            _ => false,
        }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked(blocker) => write!(f, "{blocker}"),
            Self::KeepsReturning => {
                write!(
                    f,
                    "it tolerates the cordon or has a nodeName, and keeps coming back"
                )
            }
            Self::SurgeUndone(None) => write!(f, "its replacement did not get ready in time"),
            Self::SurgeUndone(Some(why)) => write!(f, "its replacement was refused: {why}"),
            Self::SharedVolume { claim, with } => write!(
                f,
                "it shares the volume {claim} with {with}; that attaches to one node, so one of their replacements may never start"
            ),
            Self::LastOfWebhook { webhook, no_surge } => write!(
                f,
                "it is the last pod of the webhook {webhook}, which fails closed and would refuse its own replacement, and {no_surge}"
            ),
            Self::AwaitsNode(why) => {
                write!(f, "it is surged, and its replacement is Pending{why}")
            }
            Self::WouldBeDown {
                min_ready,
                no_surge,
            } => write!(
                f,
                "its workload would fall below its min-ready of {min_ready}, and {no_surge}"
            ),
            Self::StrictBudget { budget, no_surge } => {
                write!(
                    f,
                    "PodDisruptionBudget {budget} allows no eviction as it stands, and {no_surge}"
                )
            }
            Self::NoRoom(why) | Self::NotRecreated(why) | Self::FitUnknown { why, .. } => {
                write!(f, "{why}")
            }
            Self::UnhealthyBudget(budget) => write!(
                f,
                "it is not Ready, and PodDisruptionBudget {budget} lets no such pod go while too few are; \
                 its unhealthyPodEvictionPolicy: AlwaysAllow would"
            ),
            Self::Error(error) => write!(f, "{error}"),
            Self::MinReady(min_ready) => write!(
                f,
                "its workload needs {min_ready} available (min-ready), so it waits for another pod"
            ),
            Self::Sibling => write!(
                f,
                "another pod of its workload is terminating, missing or starting"
            ),
            Self::Surging => write!(f, "its replacement is not ready yet"),
            Self::Queued => write!(
                f,
                "it waits until other pods have left, or their replacements are scheduled"
            ),
            Self::Terminating => write!(f, "it is Terminating"),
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

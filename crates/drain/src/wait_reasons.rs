//! Why a pod is not evicted.

use berth_admission::wording::listed;

/// A pod that is left where it is, and holds nothing up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Staying {
    #[display("Terminating, and not waited for")]
    LongDeleted,
    #[display("DaemonSet pod")]
    DaemonSet,
    #[display("daemon pod")]
    OtherDaemon,
    #[display("mirror pod")]
    MirrorPod,
}

/// A pod that stops the whole run, unless an option overrides that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Blocker {
    #[display("it belongs to a DaemonSet")]
    DaemonSet,
    #[display("its emptyDir data would be lost")]
    EmptyDir,
    #[display("its DaemonSet {_0} no longer exists")]
    DaemonSetGone(String),
    #[display("no controller would replace it")]
    NoController,
    #[display("Berth can't read it: {_0}")]
    Unreadable(String),
    #[display("its replacement would be refused: {_0}")]
    ReplacementRefused(String),
    #[display("PodDisruptionBudget {_0} allows no eviction as it stands")]
    StrictBudget(String),
    #[display(
        "the API server evicts no pod that has several PodDisruptionBudgets: {}",
        listed(_0)
    )]
    SeveralBudgets(Vec<String>),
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
    #[error("its replacement could be scheduled on the same node")]
    MayReturn,
    #[error("it was bound to its node after that was tainted")]
    BoundLate,
    #[error("its replacement would preempt another pod")]
    Preempts,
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum WaitReason {
    Blocked(Blocker),
    #[display("it tolerates the cordon or has a nodeName, and keeps coming back")]
    KeepsReturning,
    /// Its surge was undone for this.
    #[display("its replacement did not get ready in time")]
    NeverReady,
    /// Its surge was undone for this.
    #[display("its replacement was refused: {_0}")]
    SurgeRefused(String),
    /// Its replacement and that of the pod `with` may go to different nodes.
    #[display(
        "it shares the volume {claim} with {with}; that attaches to one node, so one of their replacements may never start"
    )]
    SharedVolume {
        claim: String,
        with: String,
    },
    /// It is the last pod of a webhook that must admit its replacement.
    #[display(
        "it is the last pod of the webhook {webhook}, which fails closed and would refuse its own replacement, and {no_surge}"
    )]
    LastOfWebhook {
        webhook: String,
        no_surge: NoSurge,
    },
    /// Under `Never`.
    #[display("its workload would fall below its min-ready of {min_ready}, and {no_surge}")]
    WouldBeDown {
        min_ready: usize,
        no_surge: NoSurge,
    },
    /// Its eviction was refused by a budget that can't allow it as it stands.
    #[display("PodDisruptionBudget {budget} allows no eviction as it stands, and {no_surge}")]
    StrictBudget {
        budget: String,
        no_surge: NoSurge,
    },
    /// With what the scheduler would make of its replacement.
    NoRoom(String),
    /// It is surged, and its replacement is Pending. With what the model makes of that.
    #[display("it is surged, and its replacement is Pending{_0}")]
    AwaitsNode(String),
    #[display("{why}")]
    FitUnknown {
        why: String,
        may_pass: bool,
    },
    /// It is not Ready, and its budget is not met.
    #[display(
        "it is not Ready, and PodDisruptionBudget {_0} lets no such pod go while too few are; its unhealthyPodEvictionPolicy: AlwaysAllow would"
    )]
    UnhealthyBudget(String),
    /// The last try failed.
    Error(ActionError),
    /// Its owner would not replace it now.
    NotRecreated(String),
    #[display("its workload needs {_0} available (min-ready), so it waits for another pod")]
    MinReady(usize),
    /// Its workload's pods go one at a time.
    #[display("another pod of its workload is terminating, missing or starting")]
    Sibling,
    #[display("its replacement is not ready yet")]
    Surging,
    #[display("it waits until other pods have left, or their replacements are scheduled")]
    Queued,
    #[display("it is Terminating")]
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
            | Self::NeverReady
            | Self::SurgeRefused(_)
            | Self::SharedVolume { .. }
            | Self::LastOfWebhook { .. }
            | Self::WouldBeDown { .. } => true,
            _ => false,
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

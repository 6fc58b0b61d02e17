//! Why a restart would be of no use, or do harm.

use berth_admission::shell;
use berth_scheduler::{OwnerBlocker, SchedulingResult};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RestartBlocker {
    #[error("it is paused")]
    Paused,
    #[error("its update strategy is OnDelete, so delete its pods yourself")]
    OnDelete,
    #[error("its rolling update has a partition")]
    Partitioned,
    #[error("{0}")]
    Unreadable(String),
    #[error(
        "the webhook would not change it as the policy says; run {}",
        shell::inline("berth doctor")
    )]
    WebhookDiffers,
    #[error(
        "its new pods would not be placed as its running ones should be, since the policy goes by something that they got after their creation, such as a label"
    )]
    TemplateDiffers,
    #[error("a pod would not come back: {0}")]
    NotRecreated(OwnerBlocker),
    #[error("a new pod {0}")]
    CannotLand(Box<SchedulingResult>),
    #[error(
        "its new pod would wait for the volume {0}, which the old one keeps until the new one is ready; use the Recreate strategy"
    )]
    VolumeInUse(String),
    #[error(
        "its rollout may leave the webhook {0} with no pod, and that fails closed on its own pods"
    )]
    LastOfWebhook(String),
    #[error("{0}")]
    Pending(PendingPod),
}

/// It holds a rollout up. A StatefulSet won't replace it, whatever the template says.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "its pod {name} is Pending, and the scheduler says: {reason} To go back, fix the policy, then have the pod recreated with {}",
    shell::inline(format_args!("kubectl delete pod -n {namespace} {name}"))
)]
pub struct PendingPod {
    pub namespace: String,
    pub name: String,
    pub reason: String,
}

//! Why it is unknown whether a pod would be scheduled.

/// A part of a cluster that the model reads, and may have to do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    Nodes,
    Pods,
    Namespaces,
    Claims,
    Volumes,
    Policies,
    Workloads,
    Quotas,
    LimitRanges,
    AttachLimits,
    Drivers,
    Webhooks,
    Services,
}

impl ObjectKind {
    /// What is taken for granted without it. None where its lack makes answers unknown instead.
    pub fn assumption(self) -> Option<&'static str> {
        match self {
            Self::Workloads => Some(
                "for those, a new pod is taken to have the old one's labels, and neither a workload's annotations nor workloads with no pod are seen",
            ),
            Self::Quotas => Some("no quota is taken to be in the way"),
            Self::AttachLimits => Some("no node is taken to be at its limit of attached volumes"),
            Self::Drivers => Some("every CSI volume is taken to need attaching"),
            Self::Webhooks => Some("no such admission webhook is taken to be in the way"),
            Self::Services => Some("other products' admission webhooks are taken to stay up"),
            Self::Nodes
            | Self::Pods
            | Self::Namespaces
            | Self::Claims
            | Self::Volumes
            | Self::Policies
            | Self::LimitRanges => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum UnknownReason {
    #[error("it has scheduling gates")]
    Gates,
    #[error(
        "it is for the scheduler {0}; if that has the default filters, name it in the chart's forecast.schedulerNames"
    )]
    OtherScheduler(String),
    #[error("it claims devices")]
    DeviceClaims,
    #[error("it names a disk without a PVC")]
    InlineDisk,
    #[error("it is scheduled together with a group of pods")]
    SchedulingGroup,
    #[error("it can run only where the CSI driver {0} is installed")]
    NeedsDriver(String),
    #[error("it requests {0}, which is served from devices and not listed by nodes")]
    DeviceResource(String),
    #[error("it tolerates the taints of a dead node, so the scheduler may bind it to {0}")]
    DeadNode(String),
    #[error(
        "it needs {os}, and nothing keeps the scheduler from binding it to {node}, which runs another OS"
    )]
    OtherOs { os: String, node: String },
    #[error(
        "it shares the PVC {claim} with {other}, whose volume attaches to one node, and nothing keeps the two on one node"
    )]
    SharedDisk { claim: String, other: String },
    #[error("its PVC {0} is not bound to a volume")]
    UnboundClaim(String),
    #[error("it may preempt other pods, by the priority of its class {0}")]
    Priority(String),
    #[error("quota {quota} needs {resource} on every container, which a LimitRange may supply")]
    Defaults {
        quota: String,
        resource: &'static str,
    },
    #[error(
        "the webhook {0} fails closed and is down, and Berth can't tell whether it covers the pod"
    )]
    WebhookMayCover(String),
    #[error("the webhook {0} fails closed, and Berth can't tell when it is up")]
    WebhookMayBeDown(String),
    #[error("it may be created while Berth is down, and then keeps its hard topology spread")]
    NotRelaxed,
    #[error("it may be created while Berth is down, and then lacks the tolerations that it needs")]
    NotPlaced,
    #[error("admission may go by the user, and refused it in a dry run with your rights: {0}")]
    RefusedToYou(String),
    /// With the cause, such as the right that is missing.
    #[error("{0}")]
    Unread(String),
}

impl UnknownReason {
    /// Whether it may become known by itself.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::DeadNode(_)
                | Self::UnboundClaim(_)
                | Self::WebhookMayCover(_)
                | Self::WebhookMayBeDown(_)
        )
    }
}

//! A failover is a chain of writes to the API server, and a webhook that is down can refuse each.

const STORAGE: &str = "storage.k8s.io";
const ATTACHMENTS: &str = "volumeattachments";

/// In their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum FailoverWrite {
    /// Only early replacement makes this one.
    SurgePod,
    MarkNode,
    TaintNode,
    SetPodStatus,
    DeletePod,
    CreatePod,
    BindPod,
    DetachVolume,
    AttachVolume,
    ConfirmVolume,
    MarkReady,
    EnterService,
}

/// A write as a webhook's rules see it.
pub struct Request {
    pub operation: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
    pub subresource: &'static str,
    /// What can't be done while it is refused.
    pub purpose: &'static str,
}

impl FailoverWrite {
    pub fn request(self) -> Request {
        let (operation, group, resource, subresource, purpose) = match self {
            Self::SurgePod => ("UPDATE", "", "pods", "", "surge the pod"),
            Self::MarkNode => ("UPDATE", "", "nodes", "status", "mark the dead node"),
            Self::TaintNode => ("UPDATE", "", "nodes", "", "taint the dead node"),
            Self::SetPodStatus => ("UPDATE", "", "pods", "status", "set the pod's status"),
            Self::DeletePod => ("DELETE", "", "pods", "", "delete the pod"),
            Self::CreatePod => ("CREATE", "", "pods", "", "create a pod"),
            Self::BindPod => ("CREATE", "", "pods", "binding", "bind a pod"),
            Self::DetachVolume => ("DELETE", STORAGE, ATTACHMENTS, "", "move a volume"),
            Self::AttachVolume => ("CREATE", STORAGE, ATTACHMENTS, "", "move a volume"),
            Self::ConfirmVolume => ("UPDATE", STORAGE, ATTACHMENTS, "status", "move a volume"),
            Self::MarkReady => ("UPDATE", "", "pods", "status", "mark the new pod ready"),
            Self::EnterService => (
                "UPDATE",
                "discovery.k8s.io",
                "endpointslices",
                "",
                "add the new pod to its Service",
            ),
        };
        Request {
            operation,
            group,
            resource,
            subresource,
            purpose,
        }
    }

    pub fn is_namespaced(self) -> bool {
        matches!(self.request().resource, "pods" | "endpointslices")
    }

    /// Whether the old pod stays until it is made.
    pub fn is_of_the_eviction(self) -> bool {
        self < Self::CreatePod
    }
}

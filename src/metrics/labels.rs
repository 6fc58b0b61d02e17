//! The labels of each metric, and their values. The values are spelled out, since the crate's
//! derive would give each variant's Rust name.

use std::fmt::{self, Write};

use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder};

use crate::domain::admission::ReviewOutcome;
use crate::domain::decide::Reason;
use crate::domain::policy::Kind;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct AdmissionLabels {
    pub call: Call,
    pub outcome: ReviewOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct ReasonLabels {
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct RejectionLabels {
    pub cause: Rejection,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct ReloadLabels {
    pub source: Reloadable,
    pub result: Attempt,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct SourceLabels {
    pub source: Reloadable,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct ResourceLabels {
    pub kind: Kind,
    pub state: ResourceState,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct ApiCallLabels {
    pub activity: Activity,
    pub result: Attempt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    PodCreate,
    PodUpdate,
    NodeCreate,
    Other,
}

impl Call {
    pub(super) const ALL: [Self; 4] = [
        Self::PodCreate,
        Self::PodUpdate,
        Self::NodeCreate,
        Self::Other,
    ];
}

impl EncodeLabelValue for Call {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(match self {
            Self::PodCreate => "pod_create",
            Self::PodUpdate => "pod_update",
            Self::NodeCreate => "node_create",
            Self::Other => "other",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rejection {
    Malformed,
    TooLarge,
    TooSlow,
    Overloaded,
    NotReady,
    NamespaceUnknown,
}

impl Rejection {
    pub(super) const ALL: [Self; 6] = [
        Self::Malformed,
        Self::TooLarge,
        Self::TooSlow,
        Self::Overloaded,
        Self::NotReady,
        Self::NamespaceUnknown,
    ];
}

impl EncodeLabelValue for Rejection {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::TooSlow => "too_slow",
            Self::Overloaded => "overloaded",
            Self::NotReady => "not_ready",
            Self::NamespaceUnknown => "namespace_unknown",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reloadable {
    Policy,
    Certificate,
}

impl Reloadable {
    pub(super) const ALL: [Self; 2] = [Self::Policy, Self::Certificate];
}

impl EncodeLabelValue for Reloadable {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(match self {
            Self::Policy => "policy",
            Self::Certificate => "certificate",
        })
    }
}

/// What Berth asks of the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Watch,
    NamespaceRead,
    StatusWrite,
    NodeWrite,
    CertificateWrite,
}

impl Activity {
    pub(super) const ALL: [Self; 5] = [
        Self::Watch,
        Self::NamespaceRead,
        Self::StatusWrite,
        Self::NodeWrite,
        Self::CertificateWrite,
    ];
}

impl EncodeLabelValue for Activity {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(match self {
            Self::Watch => "watch",
            Self::NamespaceRead => "namespace_read",
            Self::StatusWrite => "status_write",
            Self::NodeWrite => "node_write",
            Self::CertificateWrite => "certificate_write",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attempt {
    Success,
    Failure,
}

impl Attempt {
    pub(super) const ALL: [Self; 2] = [Self::Success, Self::Failure];

    pub(super) fn of(succeeded: bool) -> Self {
        if succeeded {
            Self::Success
        } else {
            Self::Failure
        }
    }
}

impl EncodeLabelValue for Attempt {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(match self {
            Self::Success => "success",
            Self::Failure => "failure",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceState {
    Valid,
    Invalid,
}

impl ResourceState {
    pub(super) const ALL: [Self; 2] = [Self::Valid, Self::Invalid];
}

impl EncodeLabelValue for ResourceState {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(match self {
            Self::Valid => "valid",
            Self::Invalid => "invalid",
        })
    }
}

impl EncodeLabelValue for ReviewOutcome {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(match self {
            Self::Patched => "patched",
            Self::Unchanged => "unchanged",
            Self::Refused => "refused",
        })
    }
}

impl EncodeLabelValue for Reason {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(self.label())
    }
}

impl EncodeLabelValue for Kind {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        encoder.write_str(self.name())
    }
}

//! A workload's name, and what its kind says about it.

use berth_admission::model::metadata::MetadataView;
use berth_admission::model::owners::{self, Replaces, Role};
use serde::{Deserialize, Serialize};

/// Drains store its displayed form.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    derive_more::Display,
    Serialize,
    Deserialize,
)]
#[display("{kind} {namespace}/{name}")]
pub struct WorkloadName {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    /// Empty for Kubernetes' own kinds.
    #[serde(skip)]
    pub group: String,
}

impl WorkloadName {
    /// Of one of Kubernetes' own kinds.
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            kind: kind.into(),
            name: name.into(),
            group: String::new(),
        }
    }

    pub fn of_pod(metadata: &MetadataView<'_>) -> Self {
        let workload = metadata.workload();
        Self {
            group: workload.group.into(),
            ..Self::new(workload.kind, &metadata.namespace, workload.name)
        }
    }

    /// The reverse of `to_string`, which leaves the group out.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, title) = text.split_once(' ')?;
        let (namespace, name) = title.split_once('/')?;
        Some(Self::new(kind, namespace, name))
    }

    /// As `Kind.group` for a custom resource, since many operators have a kind named `Cluster`.
    pub fn shown_kind(&self) -> String {
        match self.group.as_str() {
            "" => self.kind.clone(),
            group => format!("{}.{group}", self.kind),
        }
    }

    /// None for a bare pod, and for an owner that Berth doesn't know.
    pub fn replaces(&self) -> Option<Replaces> {
        Some(owners::find(&self.group, &self.kind)?.0)
    }

    /// Whether it makes a pod's replacement while that pod is still Terminating.
    pub fn replaces_at_once(&self) -> bool {
        self.replaces() == Some(Replaces::AtOnce)
    }

    /// Whether it makes a pod's replacement only once that pod is gone.
    pub fn replaces_when_gone(&self) -> bool {
        self.replaces() == Some(Replaces::WhenGone)
    }

    pub fn is_deployment(&self) -> bool {
        self.group.is_empty() && self.kind == "Deployment"
    }

    /// Whether it can be down. A Job or a bare pod can't.
    pub fn is_service(&self) -> bool {
        match owners::find(&self.group, &self.kind) {
            Some((_, role)) => role == Role::Service,
            None => self.kind != "Pod",
        }
    }
}

//! A narrow view of an object's metadata: its names, its owner, and who wrote which field.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::capped_collections::{List, Pairs, decode, or_default};
use super::owners::ARGO;
use super::{Labelled, Text};

pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// On the pods of a Deployment, and of an Argo Rollout. Each ends the name of their ReplicaSet.
pub const HASH_LABEL: &str = "pod-template-hash";
pub const ROLLOUT_HASH_LABEL: &str = "rollouts-pod-template-hash";
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

/// The name that the API server takes from Berth's user agent.
pub const FIELD_MANAGER: &str = "berth";

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct MetadataView<'a> {
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub creation_timestamp: Text<'a>,
    pub deletion_timestamp: Text<'a>,
    pub generation: Option<i64>,
    pub labels: Pairs<'a>,
    /// Left encoded: most are never read, and some are large.
    pub annotations: Pairs<'a, &'a RawValue>,
    pub owner_references: List<Owner<'a>>,
    pub managed_fields: List<Manager<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Owner<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub controller: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Manager<'a> {
    manager: Text<'a>,
    pub operation: Text<'a>,
    #[serde(rename = "fieldsV1", deserialize_with = "or_default")]
    fields: OwnedFields,
}

#[derive(Debug, Default, Deserialize)]
struct OwnedFields {
    #[serde(rename = "f:spec", default, deserialize_with = "or_default")]
    spec: OwnedSpecFields,
}

#[derive(Debug, Default, Deserialize)]
struct OwnedSpecFields {
    #[serde(rename = "f:tolerations")]
    tolerations: Option<IgnoredAny>,
    #[serde(rename = "f:nodeName")]
    node_name: Option<IgnoredAny>,
    #[serde(rename = "f:unschedulable")]
    unschedulable: Option<IgnoredAny>,
}

#[derive(Clone, Copy)]
pub struct WorkloadRef<'a> {
    /// Empty for Kubernetes' own kinds.
    pub group: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

impl Owner<'_> {
    /// Empty for Kubernetes' own kinds.
    pub fn custom_group(&self) -> &str {
        match self.api_version.split_once('/') {
            None | Some(("apps" | "batch", _)) => "",
            Some((group, _)) => group,
        }
    }
}

impl<'a> MetadataView<'a> {
    pub fn annotation(&self, key: &str) -> Option<Text<'a>> {
        self.annotations
            .iter()
            .rfind(|(name, _)| *name == key)
            .map(|(_, value)| decode(Some(value)))
    }

    /// Whether the API server would take the annotations with `key` set to `value`.
    pub fn has_capacity_for(&self, key: &str, value: &str) -> bool {
        let total = |size: fn(&'a RawValue) -> usize| {
            let others = self.annotations.iter().filter(|(name, _)| **name != *key);
            others
                .map(|(name, raw)| name.len() + size(raw))
                .sum::<usize>()
                + key.len()
                + value.len()
        };
        // A value is no longer than its encoding, which costs nothing to measure.
        total(|raw| raw.get().len()) <= MAX_ANNOTATION_BYTES
            || total(|raw| decode::<Text<'_>>(Some(raw)).len()) <= MAX_ANNOTATION_BYTES
    }

    pub fn controller(&self) -> Option<&Owner<'a>> {
        self.owner_references
            .iter()
            .find(|owner| owner.controller == Some(true))
    }

    pub fn is_mirror(&self) -> bool {
        self.annotation(MIRROR_ANNOTATION).is_some()
    }

    /// In any API group.
    pub fn has_daemon_set(&self) -> bool {
        self.controller()
            .is_some_and(|owner| owner.kind == "DaemonSet")
    }

    /// Directly, as only a surge leaves a pod.
    pub fn is_owned_by_deployment(&self) -> bool {
        self.controller()
            .is_some_and(|owner| owner.kind == "Deployment" && owner.api_version == "apps/v1")
    }

    /// The name of the Deployment whose ReplicaSet made this pod.
    pub fn deployment(&self) -> Option<&str> {
        self.owner_of_replica_set(HASH_LABEL)
    }

    fn owner_of_replica_set(&self, hash_label: &str) -> Option<&str> {
        let owner = self
            .controller()
            .filter(|owner| owner.kind == "ReplicaSet")?;
        let hash = self.labels.label(hash_label)?;
        let stem = owner
            .name
            .strip_suffix(hash)
            .and_then(|name| name.strip_suffix('-'));
        Some(stem.unwrap_or(&owner.name))
    }

    /// The top owner of this pod, or else the pod itself.
    pub fn workload(&self) -> WorkloadRef<'_> {
        let (group, kind, name) = if let Some(name) = self.deployment() {
            ("", "Deployment", name)
        } else if let Some(name) = self.owner_of_replica_set(ROLLOUT_HASH_LABEL) {
            (ARGO, "Rollout", name)
        } else if let Some(owner) = self.controller()
            && !self.is_mirror()
        {
            (owner.custom_group(), &*owner.kind, &*owner.name)
        } else {
            ("", "Pod", &*self.name)
        };
        WorkloadRef { group, kind, name }
    }

    pub(super) fn another_set_unschedulable(&self) -> bool {
        self.managed_fields
            .iter()
            .any(|m| m.fields.spec.unschedulable.is_some() && m.manager != FIELD_MANAGER)
    }

    /// As after a `sync` that was killed between its two writes.
    pub fn berth_owns_tolerations(&self) -> bool {
        let mut managers = self.managed_fields.iter();
        managers.any(|m| m.manager == FIELD_MANAGER && m.fields.spec.tolerations.is_some())
    }

    /// Managed fields are worked out before admission, so they show what the client itself sent.
    pub fn client_sent_no_tolerations(&self) -> bool {
        !self.managed_fields.is_empty()
            && self
                .managed_fields
                .iter()
                .all(|m| m.fields.spec.tolerations.is_none())
    }

    /// The scheduler's binding leaves `nodeName` without an owner.
    pub fn client_sent_node_name(&self) -> bool {
        self.managed_fields
            .iter()
            .any(|m| m.fields.spec.node_name.is_some())
    }
}

//! A narrow view of a pod, borrowed from its JSON. It is only read: changes are patches, so fields
//! that Berth doesn't know pass through untouched. A map or list that the webhook is to read
//! must also be named in `admission::sift`.

use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::affinity::{NodeAffinity, Preference};
use super::bounded::{List, Pairs, or_default};
use super::{Labelled, Text, Toleration, strict};

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// The name that the API server takes from Berth's user agent.
pub const FIELD_MANAGER: &str = "berth";
/// Affinity nests three lists deep, so its size is capped as a whole.
pub const MAX_AFFINITY_BYTES: usize = 256 * 1024;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod<'a> {
    #[serde(borrow, deserialize_with = "strict::optional")]
    pub metadata: Option<MetadataView<'a>>,
    #[serde(borrow, deserialize_with = "strict::optional")]
    pub spec: Option<PodSpecView<'a>>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct MetadataView<'a> {
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub deletion_timestamp: Text<'a>,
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodSpecView<'a> {
    pub tolerations: List<Toleration<'a>>,
    pub node_selector: Pairs<'a>,
    #[serde(deserialize_with = "strict::optional")]
    pub affinity: Option<Affinity>,
    pub node_name: Text<'a>,
    pub runtime_class_name: Text<'a>,
    pub host_network: Option<bool>,
    containers: List<Container<'a>>,
    init_containers: List<Container<'a>>,
    volumes: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(deserialize_with = "capped")]
    pub node_affinity: Option<NodeAffinity>,
}

fn capped<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<NodeAffinity>, D::Error> {
    let json = <&RawValue>::deserialize(deserializer)?.get();
    if json.len() > MAX_AFFINITY_BYTES {
        return Err(de::Error::custom(format_args!(
            "nodeAffinity is over {MAX_AFFINITY_BYTES} bytes"
        )));
    }
    strict::optional(&mut serde_json::Deserializer::from_str(json)).map_err(de::Error::custom)
}

#[derive(Debug, Deserialize)]
struct Container<'a> {
    #[serde(borrow)]
    resources: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "struct Status", bound(deserialize = "'de: 'a"))]
pub struct StatusView<'a> {
    pub phase: Text<'a>,
    conditions: List<ConditionView<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ConditionView<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    status: Text<'a>,
}

impl StatusView<'_> {
    pub fn is_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    pub fn is_ready(&self) -> bool {
        self.conditions
            .iter()
            .any(|c| c.kind == "Ready" && c.status == "True")
    }
}

/// Reads a part that was left encoded. One that the API server would refuse reads as empty.
fn decode<'a, T: Deserialize<'a> + Default>(raw: Option<&'a RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok())
        .unwrap_or_default()
}

impl<'a> MetadataView<'a> {
    pub fn annotation(&self, key: &str) -> Option<Text<'a>> {
        self.annotations
            .iter()
            .rfind(|(name, _)| *name == key)
            .map(|(_, value)| decode(Some(value)))
    }

    pub fn controller(&self) -> Option<&Owner<'a>> {
        self.owner_references
            .iter()
            .find(|owner| owner.controller == Some(true))
    }

    pub fn is_mirror(&self) -> bool {
        self.annotation(MIRROR_ANNOTATION).is_some()
    }

    pub fn is_daemon(&self) -> bool {
        self.controller()
            .is_some_and(|owner| owner.kind == "DaemonSet")
    }

    /// The name of the Deployment whose ReplicaSet made this pod.
    pub fn deployment(&self) -> Option<&str> {
        let owner = self
            .controller()
            .filter(|owner| owner.kind == "ReplicaSet")?;
        let hash = self.labels.label("pod-template-hash")?;
        Some(
            owner
                .name
                .strip_suffix(hash)
                .and_then(|name| name.strip_suffix('-'))
                .unwrap_or(&owner.name),
        )
    }

    /// The kind and name of the workload that this pod belongs to, or else its own.
    pub fn workload(&self) -> (&str, &str) {
        match (
            self.deployment(),
            self.controller().filter(|_| !self.is_mirror()),
        ) {
            (Some(name), _) => ("Deployment", name),
            (None, Some(owner)) => (&owner.kind, &owner.name),
            (None, None) => ("Pod", &self.name),
        }
    }

    pub(super) fn another_set_unschedulable(&self) -> bool {
        self.managed_fields
            .iter()
            .any(|m| m.fields.spec.unschedulable.is_some() && m.manager != FIELD_MANAGER)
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

impl PodSpecView<'_> {
    pub fn node_affinity(&self) -> Option<&NodeAffinity> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    pub fn preferences(&self) -> &[Preference] {
        self.node_affinity().map_or(&[], NodeAffinity::preferences)
    }

    /// The resources named in any container's requests or limits, sorted.
    pub fn resource_names(&self) -> Vec<Text<'_>> {
        #[derive(Default, Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'r"))]
        struct Resources<'r> {
            requests: Pairs<'r, IgnoredAny>,
            limits: Pairs<'r, IgnoredAny>,
        }

        let mut names = std::collections::BTreeSet::new();
        for container in self.containers.iter().chain(self.init_containers.iter()) {
            let resources: Resources<'_> = decode(container.resources);
            names.extend(
                resources
                    .requests
                    .iter()
                    .chain(resources.limits.iter())
                    .map(|(name, _)| name.clone()),
            );
        }
        names.into_iter().collect()
    }

    pub fn has_empty_dir(&self) -> bool {
        #[derive(Deserialize)]
        struct Volume {
            #[serde(rename = "emptyDir")]
            empty_dir: Option<IgnoredAny>,
        }

        decode::<List<Volume>>(self.volumes)
            .iter()
            .any(|volume| volume.empty_dir.is_some())
    }
}

/// A pod that has both its parts. One that lacks either is invalid, and is left to the API server.
#[derive(Clone, Copy, Debug)]
pub struct PodRef<'a> {
    pub metadata: &'a MetadataView<'a>,
    pub spec: &'a PodSpecView<'a>,
    status: Option<&'a RawValue>,
}

impl Pod<'_> {
    pub fn whole(&self) -> Option<PodRef<'_>> {
        Some(PodRef {
            metadata: self.metadata.as_ref()?,
            spec: self.spec.as_ref()?,
            status: self.status,
        })
    }
}

impl<'a> PodRef<'a> {
    pub fn status(&self) -> StatusView<'a> {
        decode(self.status)
    }
}

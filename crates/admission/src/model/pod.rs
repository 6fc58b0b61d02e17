//! A narrow view of a pod, borrowed from its JSON. It is only read: changes are patches, so fields
//! that Berth doesn't know pass through untouched.

use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::affinity::{NodeAffinity, Preference};
use super::capped_collections::{List, Pairs, decode};
use super::metadata::MetadataView;
use super::status::StatusView;
use super::{Labelled, Pin, Text, Toleration, strict};

/// Affinity nests three lists deep, so its size is capped as a whole.
pub const MAX_AFFINITY_BYTES: usize = 256 * 1024;

/// The cluster autoscaler's mark for a per-node pod whose controller is no DaemonSet.
pub const DAEMON_ANNOTATION: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";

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
pub struct PodSpecView<'a> {
    pub tolerations: List<Toleration<'a>>,
    pub node_selector: Pairs<'a>,
    #[serde(deserialize_with = "strict::optional")]
    pub affinity: Option<Affinity>,
    pub topology_spread_constraints: List<SpreadConstraintView<'a>>,
    pub node_name: Text<'a>,
    pub runtime_class_name: Text<'a>,
    pub host_network: Option<bool>,
    #[serde(deserialize_with = "strict::optional")]
    pub os: Option<PodOs<'a>>,
    containers: List<Container<'a>>,
    init_containers: List<Container<'a>>,
    volumes: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct PodOs<'a> {
    pub name: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(deserialize_with = "capped")]
    pub node_affinity: Option<NodeAffinity>,
    pod_affinity: Option<PodAffinityTerms>,
    pod_anti_affinity: Option<PodAffinityTerms>,
}

#[derive(Debug, Deserialize)]
struct PodAffinityTerms {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<IgnoredAny>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct SpreadConstraintView<'a> {
    pub topology_key: Text<'a>,
    when_unsatisfiable: Text<'a>,
    pub min_domains: Option<i64>,
    pub max_skew: Option<i64>,
    node_affinity_policy: Text<'a>,
    pub node_taints_policy: Text<'a>,
}

impl SpreadConstraintView<'_> {
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable == "DoNotSchedule"
    }

    pub fn honours_affinity(&self) -> bool {
        self.node_affinity_policy != "Ignore"
    }

    pub fn honours_taints(&self) -> bool {
        self.node_taints_policy == "Honor"
    }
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

impl PodSpecView<'_> {
    pub fn node_affinity(&self) -> Option<&NodeAffinity> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    /// Affinity or anti-affinity, required or preferred.
    pub fn has_pod_affinity(&self) -> bool {
        let both = self
            .affinity
            .iter()
            .flat_map(|affinity| [&affinity.pod_affinity, &affinity.pod_anti_affinity]);
        both.flatten()
            .any(|terms| terms.required.is_some() || terms.preferred.is_some())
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

    /// As `whole`, for a pod that should be valid.
    pub fn parts(&self) -> serde_json::Result<PodRef<'_>> {
        self.whole()
            .ok_or_else(|| de::Error::custom("a pod lacks metadata or spec"))
    }
}

impl<'a> PodRef<'a> {
    pub fn status(&self) -> StatusView<'a> {
        decode(self.status)
    }

    /// Whether it runs, or is yet to. One that has ended or is leaving is past changing.
    pub fn is_alive(&self) -> bool {
        self.metadata.deletion_timestamp.is_empty() && !self.status().is_finished()
    }

    /// Whether it belongs to its node, as a DaemonSet's pod does.
    pub fn is_daemon(&self) -> bool {
        self.metadata.has_daemon_set() || self.claims_to_be_daemon()
    }

    /// Anyone who creates a pod can write the annotation.
    pub fn claims_to_be_daemon(&self) -> bool {
        let spec = self.spec;
        let pin = || Pin::of(|key| spec.node_selector.label(key), spec.node_affinity());
        let annotation = self.metadata.annotation(DAEMON_ANNOTATION);
        annotation.is_some_and(|value| value == "true") && matches!(pin(), Some(Pin::Node(_)))
    }
}

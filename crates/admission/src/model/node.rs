//! Nodes: a borrowed view to patch from, and the few facts worth keeping.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::affinity::NodeAffinity;
use super::capped_collections::{List, or_default};
use super::effect::NO_SCHEDULE;
use super::metadata::MetadataView;
use super::status::StatusView;
use super::taint::NOT_READY;
use super::taint::SILENT;
use super::taint::{OUT_OF_SERVICE, UNREACHABLE, UNSCHEDULABLE};
use super::{Labelled, Labels, Patch, Taint, Toleration, Wait, strict};

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const OS_LABEL: &str = "kubernetes.io/os";
pub const BETA_OS_LABEL: &str = "beta.kubernetes.io/os";
pub const TOPOLOGY_LABELS: [&str; 4] = [
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];
/// Karpenter's, before and since its 1.0, and the cluster autoscaler's. Neither tool cordons.
const DRAINERS_TAINTS: [&str; 3] = [
    "karpenter.sh/disruption",
    "karpenter.sh/disrupted",
    "ToBeDeletedByClusterAutoscaler",
];
pub const CONTROL_PLANE_LABELS: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct NodeView<'a> {
    #[serde(deserialize_with = "strict::required")]
    pub metadata: MetadataView<'a>,
    #[serde(default, deserialize_with = "strict::optional")]
    pub spec: Option<NodeSpec>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: StatusView<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub taints: List<Taint>,
    unschedulable: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub labels: Labels,
    /// Only those under `berth.dev/`.
    pub annotations: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub cordoned_by_another: bool,
    pub ready: bool,
    /// When its Ready last changed.
    pub changed_at: Option<Timestamp>,
    /// Whether it has never been Ready.
    pub is_joining: bool,
}

impl From<&NodeView<'_>> for Node {
    fn from(view: &NodeView<'_>) -> Self {
        let metadata = &view.metadata;
        let spec = view.spec.as_ref();
        let ours = metadata
            .annotations
            .iter()
            .filter(|(key, _)| key.starts_with("berth.dev/"))
            .take(16);
        Self {
            name: metadata.name.to_string(),
            labels: Labels::from(&metadata.labels),
            annotations: ours
                .filter_map(|(key, _)| Some((&**key, metadata.annotation(key)?.to_string())))
                .collect(),
            taints: spec.map(|spec| spec.taints.to_vec()).unwrap_or_default(),
            cordoned: spec.is_some_and(|spec| spec.unschedulable == Some(true)),
            cordoned_by_another: metadata.another_set_unschedulable(),
            ready: view.status.is_ready(),
            changed_at: view.status.ready_changed_at(),
            is_joining: view
                .status
                .is_joining(metadata.creation_timestamp.parse().ok()),
        }
    }
}

impl NodeView<'_> {
    pub fn add_taints(&self, patch: &mut Patch, taints: &[impl Serialize]) {
        match &self.spec {
            _ if taints.is_empty() => {}
            Some(spec) if spec.taints.is_present() => {
                for taint in taints {
                    patch.add(&["spec", "taints", "-"], taint);
                }
            }
            Some(_) => patch.add(&["spec", "taints"], taints),
            None => patch.add(&["spec"], json!({"taints": taints})),
        }
    }

    /// Sets an annotation, or with None removes it, unless the node has it so.
    pub fn annotate(&self, patch: &mut Patch, key: &str, value: Option<&str>) {
        if self.metadata.annotation(key).as_deref() != value {
            patch.annotate(self.metadata.annotations.is_present(), key, value);
        }
    }
}

impl Node {
    /// By anyone. With another effect, the taint evicts nothing.
    pub fn is_fenced(&self) -> bool {
        self.taints
            .iter()
            .any(|taint| taint.key == OUT_OF_SERVICE && taint.evicts())
    }

    pub fn parse(json: &str) -> serde_json::Result<Self> {
        Ok(Self::from(&serde_json::from_str::<NodeView<'_>>(json)?))
    }

    pub fn zone(&self) -> Option<&str> {
        let [zone, _, older, _] = TOPOLOGY_LABELS;
        self.labels.label(older).or(self.labels.label(zone))
    }

    pub fn region(&self) -> Option<&str> {
        let [_, region, _, older] = TOPOLOGY_LABELS;
        self.labels.label(older).or(self.labels.label(region))
    }

    /// As it is once the node lifecycle controller has given up on it.
    pub fn fall_silent(&mut self) {
        self.ready = false;
        self.is_joining = false;
        self.taints.push(Taint::new(UNREACHABLE, NO_SCHEDULE));
    }

    /// As kubectl, a cloud's upgrade, Karpenter or the cluster autoscaler marks it.
    pub fn is_being_drained(&self) -> bool {
        self.drain_marks().next().is_some()
    }

    /// The taints by which that keeps pods off it.
    pub fn drain_marks(&self) -> impl Iterator<Item = Taint> {
        let taints = self
            .taints
            .iter()
            .filter(|taint| DRAINERS_TAINTS.contains(&taint.key.as_str()));
        taints.cloned().chain(
            self.cordoned
                .then(|| Taint::new(UNSCHEDULABLE, NO_SCHEDULE)),
        )
    }

    pub fn has_silent_taint(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == SILENT)
    }

    /// Whether it has run, and Kubernetes or Berth has marked it as failed.
    pub fn is_down(&self) -> bool {
        self.is_marked_down() || self.has_silent_taint()
    }

    /// The same, by Kubernetes alone.
    pub fn is_marked_down(&self) -> bool {
        let marks = |taint: &Taint| {
            [NOT_READY, UNREACHABLE].contains(&taint.key.as_str())
                && (taint.evicts() || !self.ready)
        };
        !self.is_joining && self.taints.iter().any(marks)
    }

    pub fn is_control_plane(&self) -> bool {
        CONTROL_PLANE_LABELS
            .iter()
            .any(|key| self.labels.label(key).is_some())
    }

    /// As it is once the node lifecycle controller has seen the cordon.
    pub fn cordon(&mut self) {
        self.cordoned = true;
        self.taints.push(Taint::new(UNSCHEDULABLE, NO_SCHEDULE));
    }

    pub fn is_selected_by(&self, selector: &Labels, affinity: Option<&NodeAffinity>) -> bool {
        selector.all_on(&self.labels)
            && affinity.is_none_or(|affinity| affinity.admits(&self.name, &self.labels))
    }

    /// How long its present taints let such a pod stay.
    pub fn evicts_after(&self, tolerations: &[Toleration<'_>]) -> Wait {
        self.taints
            .iter()
            .map(|taint| taint.evicts_after(tolerations))
            .min()
            .unwrap_or(Wait::Forever)
    }

    /// Whether no taint keeps such a pod off, leaving aside those that follow the node's health.
    pub fn lets_in(&self, tolerations: &[Toleration<'_>]) -> bool {
        self.taints
            .iter()
            .all(|taint| !taint.repels() || taint.is_lifecycle() || taint.tolerated_by(tolerations))
    }
}

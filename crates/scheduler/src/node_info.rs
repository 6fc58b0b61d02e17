//! A node, with what it can allocate and what its pods request.

use std::net::SocketAddr;

use berth_admission::model::Node;
use berth_admission::model::capped_collections::{List, or_default};
use berth_admission::model::effect::NO_EXECUTE;
use berth_admission::model::node::NodeView;
use berth_admission::model::taint::SILENT;
use jiff::Timestamp;
use serde::Deserialize;

use crate::resource_list::{CPU, MEMORY, ResourceList};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodId(pub(super) usize);

/// Sorts the emptiest first: by its shares of processor and memory, then by its pods. Dead and unknown nodes come last.
pub(super) type Load = (bool, i64, usize);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeInfo {
    pub node: Node,
    pub allocatable: ResourceList,
    /// When it got the first of its NoExecute taints that has a time.
    pub tainted_at: Option<Timestamp>,
    /// When Berth tainted it as silent.
    pub silent_taint_at: Option<Timestamp>,
    /// As the node says it: its InternalIP, and its kubelet's port.
    pub kubelet: Option<SocketAddr>,
    pub uid: String,
    pub boot_id: String,
    pub is_of_eks: bool,
    /// Whether its Ready is Unknown.
    pub is_silent: bool,

    /// The unique name of each volume that is attached to it.
    pub attached: Vec<String>,
    pub(super) requested: ResourceList,
    pub(super) pods: Vec<PodId>,
    /// Why one of its pods can't be read, so that its free capacity is unknown.
    pub(super) unreadable_pod: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AllocatableView {
    #[serde(deserialize_with = "or_default")]
    spec: TaintTimes,
    #[serde(deserialize_with = "or_default")]
    status: Allocatable,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TaintTimes {
    taints: List<TaintTime>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaintTime {
    key: String,
    effect: String,
    time_added: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allocatable {
    volumes_attached: Vec<Attachment>,
    allocatable: ResourceList,
    node_info: SystemInfo,
    addresses: List<Address>,
    daemon_endpoints: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SystemInfo {
    #[serde(rename = "bootID")]
    boot_id: String,
    #[serde(rename = "kubeletVersion")]
    kubelet_version: String,
}

#[derive(Deserialize)]
struct Attachment {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    #[serde(rename = "type")]
    kind: String,
    address: String,
}

impl Allocatable {
    fn kubelet(&self) -> Option<SocketAddr> {
        let internal = self.addresses.iter().find(|one| one.kind == "InternalIP")?;
        let port = self.daemon_endpoints["kubeletEndpoint"]["Port"].as_u64()?;
        Some(SocketAddr::new(
            internal.address.parse().ok()?,
            port.try_into().ok()?,
        ))
    }
}

impl NodeInfo {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let view: AllocatableView = serde_json::from_str(json)?;
        let tainted_at = view
            .spec
            .taints
            .iter()
            .filter(|taint| taint.effect == NO_EXECUTE)
            .filter_map(|taint| taint.time_added.as_ref()?.parse().ok())
            .min();
        let silent_taint = view.spec.taints.iter().find(|taint| taint.key == SILENT);
        let node: NodeView<'_> = serde_json::from_str(json)?;
        Ok(Self {
            node: Node::from(&node),
            kubelet: view.status.kubelet(),
            silent_taint_at: silent_taint.and_then(|taint| taint.time_added.as_ref()?.parse().ok()),
            uid: node.metadata.uid.to_string(),
            is_of_eks: view.status.node_info.kubelet_version.contains("-eks-"),
            boot_id: view.status.node_info.boot_id,
            is_silent: node.status.is_silent(),

            allocatable: view.status.allocatable,
            tainted_at,
            attached: view
                .status
                .volumes_attached
                .into_iter()
                .map(|volume| volume.name)
                .collect(),
            requested: ResourceList::default(),
            pods: Vec::new(),
            unreadable_pod: None,
        })
    }

    pub fn pods(&self) -> &[PodId] {
        &self.pods
    }

    pub fn is_open(&self) -> bool {
        self.node.ready && !self.node.cordoned
    }

    pub fn free(&self, resource: &str) -> i64 {
        let allocatable = self.allocatable.get(resource);
        allocatable.saturating_sub(self.requested.get(resource))
    }

    pub(super) fn load(&self) -> Load {
        let thousandths = |resource| {
            let requested = self.requested.get(resource).saturating_mul(1000);
            requested / self.allocatable.get(resource).max(1)
        };
        let shares = thousandths(CPU).saturating_add(thousandths(MEMORY));
        (
            !self.node.ready || self.unreadable_pod.is_some(),
            shares,
            self.pods.len(),
        )
    }
}

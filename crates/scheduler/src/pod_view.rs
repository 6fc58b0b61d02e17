//! The fields of a pod that the scheduler reads and the webhook doesn't. They have a view of their
//! own, so that the webhook pays nothing for them.

use berth_admission::model::Text;
use berth_admission::model::capped_collections::{List, or_default};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::pod_constraints::{PodTerm, Spread};
use crate::resource_list::ResourceList;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct SchedulerView<'a> {
    pub spec: Spec<'a>,
    #[serde(deserialize_with = "or_default")]
    pub status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Spec<'a> {
    pub containers: List<Container<'a>>,
    pub init_containers: List<Container<'a>>,
    pub resources: Option<Resources>,
    pub overhead: ResourceList,
    #[serde(deserialize_with = "or_default")]
    pub affinity: PodAffinityView,
    pub topology_spread_constraints: List<Spread>,
    pub volumes: List<Volume<'a>>,
    pub node_name: Text<'a>,
    pub restart_policy: Text<'a>,
    pub priority: Option<i32>,
    pub priority_class_name: Text<'a>,
    pub preemption_policy: Text<'a>,
    pub scheduler_name: Text<'a>,
    pub scheduling_gates: List<IgnoredAny>,
    pub scheduling_group: Option<IgnoredAny>,
    /// The name of `schedulingGroup` in 1.35.
    pub workload_ref: Option<IgnoredAny>,
    pub resource_claims: List<IgnoredAny>,
    pub active_deadline_seconds: Option<i64>,
    pub termination_grace_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Container<'a> {
    pub name: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    pub resources: Resources,
    pub ports: List<Port<'a>>,
    restart_policy: Text<'a>,
}

impl Container<'_> {
    /// Asked of an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resources {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Port<'a> {
    pub container_port: Option<u16>,
    pub host_port: Option<u16>,
    #[serde(rename = "hostIP")]
    pub host_ip: Text<'a>,
    pub protocol: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodAffinityView {
    #[serde(deserialize_with = "or_default")]
    pub pod_affinity: Terms,
    #[serde(deserialize_with = "or_default")]
    pub pod_anti_affinity: Terms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Terms {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: List<PodTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Volume<'a> {
    pub name: Text<'a>,
    pub persistent_volume_claim: Option<ClaimSource<'a>>,
    pub ephemeral: Option<IgnoredAny>,
    #[serde(alias = "gcePersistentDisk", alias = "azureDisk", alias = "cinder")]
    #[serde(alias = "awsElasticBlockStore", alias = "iscsi", alias = "rbd")]
    #[serde(alias = "fc", alias = "vsphereVolume", alias = "portworxVolume")]
    pub disk: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ClaimSource<'a> {
    pub claim_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Status<'a> {
    pub nominated_node_name: Text<'a>,
    pub start_time: Text<'a>,
    pub container_statuses: List<ContainerStatus<'a>>,
    pub init_container_statuses: List<ContainerStatus<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ContainerStatus<'a> {
    pub name: Text<'a>,
    pub resources: Option<Resources>,
    pub allocated_resources: ResourceList,
}

//! The state that a pool declares. The doc comments become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PoolState {
    Active,
    Cordoned,
    Drained,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenNoRoom {
    Wait,
    #[default]
    Evict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Downtime {
    #[default]
    Allow,
    Avoid,
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainSettings {
    /// After so long the drain reports TimedOut, and keeps trying. The default is 900, and 0 is never.
    #[schemars(range(max = 31_536_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    /// So long after a node's drain begins, pods whose eviction is refused are deleted, whatever their budgets.
    #[schemars(range(max = 31_536_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_after_seconds: Option<u32>,
    /// Evict pods with an emptyDir volume, whose data is then lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_empty_dir_data: Option<bool>,
    /// Evict pods that no controller would replace, or whose replacements would be refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force: Option<bool>,
    /// Seconds that each pod gets to stop. The default is each pod's own.
    #[schemars(range(max = 31_536_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period_seconds: Option<u32>,
    /// A pod this long past its deletion time counts as gone, as on a dead node.
    #[schemars(range(max = 31_536_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_wait_for_delete_timeout_seconds: Option<u32>,
    /// How many nodes to empty at a time. The default is 5.
    #[schemars(range(min = 1, max = 10_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel: Option<u16>,
    /// Start the replacement first, for a pod that its Deployment can't spare. It is on, unless downtime is Allow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surge: Option<bool>,
    /// Wait leaves a pod whose replacement would not run, and Evict evicts it. The default is Wait, unless downtime is Allow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_no_room: Option<WhenNoRoom>,
    /// Avoid (the default) holds a pod that its workload can't spare, for up to half the timeout. Never holds it without end. Allow leaves that to PodDisruptionBudgets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downtime: Option<Downtime>,
}

//! The state that a pool declares. The doc comments become the CRD's descriptions.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PoolState {
    Active,
    Cordoned,
    Drained,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[value(rename_all = "PascalCase")]
pub enum WhenNoRoom {
    Wait,
    #[default]
    Evict,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[value(rename_all = "PascalCase")]
pub enum Downtime {
    #[default]
    Allow,
    Avoid,
    Never,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainSettings {
    /// After so long the drain reports TimedOut, and keeps trying. The default is 900, and 0 is never.
    #[schemars(range(max = 31_536_000))]
    pub timeout_seconds: Option<u32>,
    /// So long after a node's drain begins, pods whose eviction is refused are deleted, whatever their budgets.
    #[schemars(range(max = 31_536_000))]
    pub delete_after_seconds: Option<u32>,
    /// Evict pods with an emptyDir volume, whose data is then lost.
    pub delete_empty_dir_data: Option<bool>,
    /// Evict pods that no controller would replace, or whose replacements would be refused.
    pub force: Option<bool>,
    /// Seconds that each pod gets to stop. The default is each pod's own.
    #[schemars(range(max = 31_536_000))]
    pub grace_period_seconds: Option<u32>,
    /// A pod this long past its deletion time counts as gone, as on a dead node.
    #[schemars(range(max = 31_536_000))]
    pub skip_wait_for_delete_timeout_seconds: Option<u32>,
    /// How many nodes to empty at a time. The default is 5.
    #[schemars(range(min = 1, max = 10_000))]
    pub parallel: Option<u16>,
    /// Start the replacement first, for a pod that its Deployment can't spare. It is on, unless downtime is Allow.
    pub surge: Option<bool>,
    /// Wait leaves a pod whose replacement would not run, and Evict evicts it. The default is Wait, unless downtime is Allow.
    pub when_no_room: Option<WhenNoRoom>,
    /// Avoid (the default) holds a pod that its workload can't spare, for up to half the timeout. Never holds it without end. Allow leaves that to PodDisruptionBudgets.
    pub downtime: Option<Downtime>,
}

//! What Berth writes to a resource's status. The doc comments become the CRDs' descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What Berth has seen of a resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceStatus {
    /// Ready means that Berth has accepted the resource. The other conditions report on its effect.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The generation of the resource that Ready describes.
    #[serde(rename = "observedGeneration", skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

/// What Berth has seen of the pool and its nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PoolStatus {
    #[serde(flatten)]
    pub common: ResourceStatus,
    /// The pool's member nodes.
    pub nodes: Option<usize>,
    /// Members that are Ready.
    pub ready: Option<usize>,
    /// Members that are cordoned.
    pub cordoned: Option<usize>,
    /// Members that lack one or more of the pool's taints.
    pub untainted: Option<usize>,
    /// Under the state Drained, the pods that have yet to leave.
    #[serde(rename = "podsRemaining", skip_serializing_if = "Option::is_none")]
    pub pods_remaining: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["type", "status"]))]
pub struct Condition {
    /// What the condition is about.
    #[serde(rename = "type")]
    pub kind: String,
    /// True or False.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, and what to do about it.
    pub message: String,
    /// The generation of the resource that the condition describes.
    pub observed_generation: i64,
    /// When the status last changed.
    pub last_transition_time: String,
}

//! Taints: what one does to a pod, and those that Kubernetes manages itself.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::effect::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};
use super::{Toleration, Wait, schema};

pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
/// Says that a node is powered off, so that Kubernetes frees its pods and volumes.
pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
pub const DISK_PRESSURE: &str = "node.kubernetes.io/disk-pressure";
pub const MEMORY_PRESSURE: &str = "node.kubernetes.io/memory-pressure";
pub const PID_PRESSURE: &str = "node.kubernetes.io/pid-pressure";
pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
pub const NETWORK_UNAVAILABLE: &str = "node.kubernetes.io/network-unavailable";

/// Berth's own, on a node that seems dead. The prefix keeps the cluster autoscaler from copying it
/// into its idea of a new node.
pub const SILENT: &str = "status-taint.cluster-autoscaler.kubernetes.io/berth-silent";

/// Keys that the node lifecycle controller adds and removes as a node's state changes.
pub const LIFECYCLE_KEYS: [&str; 7] = [
    NOT_READY,
    UNREACHABLE,
    DISK_PRESSURE,
    MEMORY_PRESSURE,
    PID_PRESSURE,
    UNSCHEDULABLE,
    NETWORK_UNAVAILABLE,
];

pub fn tolerates_cordon(tolerations: &[Toleration<'_>]) -> bool {
    let mut all = tolerations.iter();
    all.any(|toleration| toleration.tolerates(UNSCHEDULABLE, "", NO_SCHEDULE))
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
#[schemars(extend("required" = ["key", "effect"], "x-kubernetes-validations" = [{
    "rule": format!("!(self.key in {LIFECYCLE_KEYS:?})"),
    "message": "Kubernetes manages taints with this key itself",
}]))]
pub struct Taint {
    /// The taint's key.
    #[schemars(with = "schema::LabelKey")]
    pub key: String,
    /// The taint's value, if it has one.
    #[schemars(with = "schema::LabelValue")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// What the taint does to pods that don't tolerate it.
    #[schemars(extend("enum" = [NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]))]
    pub effect: String,
}

impl Taint {
    /// With no value.
    pub fn new(key: &str, effect: &str) -> Self {
        Self {
            key: key.into(),
            value: String::new(),
            effect: effect.into(),
        }
    }

    pub fn silent() -> Self {
        Self::new(SILENT, NO_SCHEDULE)
    }

    /// A node holds at most one taint for each key and effect.
    pub fn shares_slot(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    pub fn evicts(&self) -> bool {
        self.effect == NO_EXECUTE
    }

    pub fn repels(&self) -> bool {
        self.effect != PREFER_NO_SCHEDULE
    }

    /// Whether it comes and goes with the node's state.
    pub fn is_lifecycle(&self) -> bool {
        LIFECYCLE_KEYS.contains(&self.key.as_str()) || self.key == SILENT
    }

    pub fn tolerated_by(&self, tolerations: &[Toleration<'_>]) -> bool {
        tolerations
            .iter()
            .any(|t| t.tolerates(&self.key, &self.value, &self.effect))
    }

    /// Only the first toleration that matches counts, and with none the pod goes at once.
    pub fn evicts_after(&self, tolerations: &[Toleration<'_>]) -> Wait {
        if !self.evicts() {
            return Wait::Forever;
        }
        let first = tolerations
            .iter()
            .find(|t| t.tolerates(&self.key, &self.value, &self.effect));
        match first {
            Some(first) => Wait::from_seconds(first.seconds),
            None => Wait::Seconds(0),
        }
    }

    /// As it is written to a node, with the time from which waits are shown.
    pub fn added_at(&self, time: Timestamp) -> Value {
        let mut taint = json!(self);
        taint["timeAdded"] = format!("{time:.0}").into();
        taint
    }

    /// The narrowest toleration of this taint.
    pub fn toleration(&self) -> Toleration<'static> {
        Toleration {
            key: self.key.clone().into(),
            operator: "Equal".into(),
            value: self.value.clone().into(),
            effect: self.effect.clone().into(),
            seconds: None,
        }
    }
}

/// The form that kubectl and the kubelet take.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

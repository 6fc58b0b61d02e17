//! Taints, and the two that mark a failed node.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, Toleration, Wait, schema};

pub const NO_EXECUTE: &str = "NoExecute";
pub const NO_SCHEDULE: &str = "NoSchedule";
pub const PREFER_NO_SCHEDULE: &str = "PreferNoSchedule";

/// Keys that the node lifecycle controller adds and removes as a node's state changes.
pub const LIFECYCLE_KEYS: [&str; 7] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/network-unavailable",
];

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

    pub fn is_lifecycle(&self) -> bool {
        LIFECYCLE_KEYS.contains(&self.key.as_str())
    }

    pub fn tolerated_by(&self, tolerations: &[Toleration<'_>]) -> bool {
        tolerations
            .iter()
            .any(|t| t.tolerates(&self.key, &self.value, &self.effect))
    }

    /// Only the first toleration that matches counts, and with none the pod goes at once.
    pub fn evicts_after(&self, tolerations: &[Toleration<'_>]) -> Wait {
        match tolerations
            .iter()
            .find(|t| t.tolerates(&self.key, &self.value, &self.effect))
        {
            _ if !self.evicts() => Wait::Forever,
            Some(first) => Wait::from_seconds(first.seconds),
            None => Wait::Seconds(0),
        }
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

/// The two ways in which a node fails. Each has a NoExecute taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    NotReady,
    Unreachable,
}

static FAILURE_TOLERATIONS: [Toleration<'static>; 2] =
    [Failure::NotReady.shape(), Failure::Unreachable.shape()];

impl Failure {
    /// In the order in which the API server adds their tolerations. `as usize` indexes it.
    pub const BOTH: [Self; 2] = [Self::NotReady, Self::Unreachable];

    pub const fn key(self) -> &'static str {
        LIFECYCLE_KEYS[self as usize]
    }

    pub fn name(self) -> &'static str {
        ["not-ready", "unreachable"][self as usize]
    }

    pub fn setting(self) -> &'static str {
        ["notReadySeconds", "unreachableSeconds"][self as usize]
    }

    const fn shape(self) -> Toleration<'static> {
        Toleration {
            key: Text::borrowed(self.key()),
            operator: Text::borrowed("Exists"),
            value: Text::borrowed(""),
            effect: Text::borrowed(NO_EXECUTE),
            seconds: None,
        }
    }

    /// The toleration as the API server spells it, without its seconds.
    pub fn toleration(self) -> &'static Toleration<'static> {
        &FAILURE_TOLERATIONS[self as usize]
    }

    pub fn tolerated_by(self, toleration: &Toleration<'_>) -> bool {
        toleration.tolerates(self.key(), "", NO_EXECUTE)
    }

    /// Whether `toleration` is for this taint alone, rather than a wildcard that includes it.
    pub fn named_by(self, toleration: &Toleration<'_>) -> bool {
        self.tolerated_by(toleration) && !toleration.is_wildcard()
    }
}

/// The seconds that the API server gives a pod which names none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClusterDefault(pub [i64; 2]);

impl ClusterDefault {
    pub fn seconds(self, failure: Failure) -> i64 {
        self.0[failure as usize]
    }
}

impl Default for ClusterDefault {
    fn default() -> Self {
        Self([300; 2])
    }
}

impl std::str::FromStr for ClusterDefault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, second) = text.split_once(',').unwrap_or((text, text));
        match (first.trim().parse::<u32>(), second.trim().parse::<u32>()) {
            (Ok(first), Ok(second)) => Ok(Self([first.into(), second.into()])),
            _ => Err(format!(
                "{text:?} is not SECONDS or NOT_READY,UNREACHABLE, such as 300 or 60,120"
            )),
        }
    }
}

impl fmt::Display for ClusterDefault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [first, second] if first == second => write!(f, "{first}"),
            [first, second] => write!(f, "{first},{second}"),
        }
    }
}

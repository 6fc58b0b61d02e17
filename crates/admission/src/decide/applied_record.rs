//! The `berth.dev/applied` annotation: each value that Berth wrote, and what it replaced.
//!
//! It is a stored format. Version 1 must stay readable for as long as a pod may carry it.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::affinity::NodeAffinity;
use crate::model::affinity::Preference;
use crate::model::pod::{PodRef, PodSpecView};
use crate::model::selector::Requirement;
use crate::model::{Failure, Labelled, Labels, Toleration, toleration};

pub const ANNOTATION: &str = "berth.dev/applied";
const VERSION: u32 = 1;
/// Anyone can write the annotation. These bound the work that a forged one causes, and are well
/// above what a policy can give.
const MAX_BYTES: usize = 256 * 1024;
const MAX_VALUES: usize = 512;

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppliedRecord {
    v: u32,
    /// The pod's UID, which only `berth sync` writes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// Whether the pod had no record before `berth sync` wrote one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unseen: bool,
    #[serde(default)]
    not_ready: Option<WaitRecord>,
    #[serde(default)]
    unreachable: Option<WaitRecord>,
    /// More than one only after `berth sync`, which can't remove what an earlier policy gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<PlacementRecord>,
    /// An older replica ignores it, and may drop it.
    #[serde(default)]
    pub spread: Option<SpreadRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadRecord {
    pub policy: String,
    /// Of the constraints that Berth added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub topology_keys: Vec<String>,
    /// The topology keys of the pod's own constraints that Berth gave `nodeTaintsPolicy: Honor`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub relaxed: Vec<String>,
}

impl SpreadRecord {
    /// None if it would list nothing.
    pub(super) fn new(policy: &str, added: &[&str], relaxed: &[&str]) -> Option<Self> {
        let owned = |keys: &[&str]| keys.iter().map(ToString::to_string).collect();
        (!added.is_empty() || !relaxed.is_empty()).then(|| Self {
            policy: policy.into(),
            topology_keys: owned(added),
            relaxed: owned(relaxed),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaitRecord {
    pub policy: String,
    pub seconds: i64,
    /// None if Berth added the whole toleration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<Was>,
    /// Whether what it replaced was the cluster's default.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub default: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Was {
    Unlimited,
    #[serde(untagged)]
    Seconds(i64),
}

impl Was {
    pub fn seconds(self) -> Option<i64> {
        match self {
            Self::Unlimited => None,
            Self::Seconds(seconds) => Some(seconds),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlacementRecord {
    pub policy: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pool: String,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub node_selector: Labels,
    /// The pod's own values for the keys of `node_selector` that were overridden.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub was: Labels,
    #[serde(
        deserialize_with = "toleration::owned",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub tolerations: Vec<Toleration<'static>>,
    /// The labels of the preferred node affinity term.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub preferred: Labels,
    /// What `nodeAffinity` added to each required term.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required: Vec<Requirement>,
    /// The preferred terms that `nodeAffinity` added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<Preference>,
}

impl PlacementRecord {
    pub fn is_empty(&self) -> bool {
        !self.narrows()
            && self.tolerations.is_empty()
            && self.preferred.is_empty()
            && self.preferences.is_empty()
    }

    /// Whether it keeps the pod off some nodes.
    pub fn narrows(&self) -> bool {
        !self.node_selector.is_empty() || !self.required.is_empty()
    }

    pub fn all_preferences(&self) -> impl Iterator<Item = Preference> {
        self.pool_preference()
            .into_iter()
            .chain(self.preferences.iter().cloned())
    }

    fn pool_preference(&self) -> Option<Preference> {
        if self.preferred.is_empty() {
            return None;
        }
        Some(Preference::for_labels(&self.preferred))
    }
}

impl WaitRecord {
    /// Where `tolerations` hold the value that this records.
    pub fn position_in(&self, failure: Failure, tolerations: &[Toleration<'_>]) -> Option<usize> {
        let ours = |t: &Toleration<'_>| {
            failure.named_by(t) && (self.was.is_some() || t.same_entry(failure.toleration()))
        };
        tolerations
            .iter()
            .position(|t| ours(t) && t.seconds == Some(self.seconds))
    }
}

impl Default for AppliedRecord {
    fn default() -> Self {
        Self {
            v: VERSION,
            uid: String::new(),
            unseen: false,
            not_ready: None,
            unreachable: None,
            placement: Vec::new(),
            spread: None,
        }
    }
}

impl AppliedRecord {
    /// The pod's `berth.dev/applied`. One that can't be read counts as none.
    pub fn of(pod: PodRef<'_>) -> Option<Self> {
        Self::parse(&pod.metadata.annotation(ANNOTATION)?)
    }

    pub fn parse(text: &str) -> Option<Self> {
        if text.len() > MAX_BYTES {
            return None;
        }
        let applied: Self = serde_json::from_str(text).ok()?;
        let values: usize = applied
            .placement
            .iter()
            .map(|record| {
                1 + record.tolerations.len()
                    + record.node_selector.iter().count()
                    + record.required.len()
                    + record.preferences.len()
            })
            .sum();
        let keys = applied.spread.as_ref().map_or(0, |record| {
            record.topology_keys.len() + record.relaxed.len()
        });
        if applied.v != VERSION || values + keys > MAX_VALUES {
            return None;
        }
        Some(applied)
    }

    pub fn encode(&self) -> String {
        let mut json = Vec::with_capacity(512);
        let _ = serde_json::to_writer(&mut json, self);
        String::from_utf8(json).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        let Self {
            v: _,
            uid: _,
            unseen: _,
            not_ready,
            unreachable,
            placement,
            spread,
        } = self;
        not_ready.is_none() && unreachable.is_none() && placement.is_empty() && spread.is_none()
    }

    pub fn policies(&self) -> impl Iterator<Item = &String> {
        let waits = self
            .not_ready
            .iter()
            .chain(&self.unreachable)
            .map(|record| &record.policy);
        let placement = self.placement.iter().map(|record| &record.policy);
        waits
            .chain(placement)
            .chain(self.spread.iter().map(|record| &record.policy))
    }

    pub fn wait(&self, failure: Failure) -> Option<&WaitRecord> {
        match failure {
            Failure::NotReady => self.not_ready.as_ref(),
            Failure::Unreachable => self.unreachable.as_ref(),
        }
    }

    pub fn wait_mut(&mut self, failure: Failure) -> &mut Option<WaitRecord> {
        match failure {
            Failure::NotReady => &mut self.not_ready,
            Failure::Unreachable => &mut self.unreachable,
        }
    }

    /// Only those values that `pod` still holds.
    pub fn held_by(self, pod: PodRef<'_>) -> Self {
        self.held_in(pod.spec, &pod.spec.tolerations)
    }

    /// The same, with `tolerations` in place of the spec's own.
    pub fn held_in(mut self, spec: &PodSpecView<'_>, tolerations: &[Toleration<'_>]) -> Self {
        for failure in Failure::BOTH {
            self.wait_mut(failure)
                .take_if(|record| record.position_in(failure, tolerations).is_none());
        }
        for record in &mut self.placement {
            let held = |(key, value): &(&str, &str)| spec.node_selector.label(key) == Some(value);
            record.node_selector = record.node_selector.iter().filter(held).collect();
            record.was = record
                .was
                .iter()
                .filter(|(key, _)| record.node_selector.label(key).is_some())
                .collect();
            record
                .tolerations
                .retain(|toleration| tolerations.contains(toleration));
            let affinity = spec.node_affinity().unwrap_or(NodeAffinity::NONE);
            record
                .required
                .retain(|requirement| affinity.requires(requirement));
            record
                .preferences
                .retain(|preference| spec.preferences().contains(preference));
            if !record
                .pool_preference()
                .is_some_and(|preference| spec.preferences().contains(&preference))
            {
                record.preferred = Labels::default();
            }
        }
        self.placement.retain(|record| !record.is_empty());
        self
    }
}

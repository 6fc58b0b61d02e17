//! A narrow view of a pod's or a node's status.

use jiff::SignedDuration;
use jiff::Timestamp;
use serde::Deserialize;

use super::Text;
use super::capped_collections::List;

/// By how much two machines' times, each cut to a second, may differ.
pub const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "struct Status", bound(deserialize = "'de: 'a"))]
pub struct StatusView<'a> {
    pub phase: Text<'a>,
    conditions: List<ConditionView<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ConditionView<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    status: Text<'a>,
    reason: Text<'a>,
    message: Text<'a>,
    #[serde(rename = "lastTransitionTime")]
    since: Text<'a>,
}

impl StatusView<'_> {
    pub fn is_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    /// The scheduler's own words, if it has tried the pod and found no node.
    pub fn unschedulable(&self) -> Option<&str> {
        let condition = self.condition("PodScheduled", "Unschedulable")?;
        Some(&condition.message)
    }

    pub fn unschedulable_since(&self) -> Option<Timestamp> {
        self.condition("PodScheduled", "Unschedulable")?
            .since
            .parse()
            .ok()
    }

    /// When it got its node.
    pub fn bound_at(&self) -> Option<Timestamp> {
        let is_binding = |c: &&ConditionView<'_>| c.kind == "PodScheduled" && c.status == "True";
        self.conditions.iter().find(is_binding)?.since.parse().ok()
    }

    pub fn resize_is_infeasible(&self) -> bool {
        self.condition("PodResizePending", "Infeasible").is_some()
    }

    fn condition(&self, kind: &str, reason: &str) -> Option<&ConditionView<'_>> {
        let mut conditions = self.conditions.iter();
        conditions.find(|c| c.kind == kind && c.reason == reason)
    }

    /// Of a node: whether Kubernetes has stopped hearing from its kubelet.
    pub fn is_silent(&self) -> bool {
        self.conditions
            .iter()
            .any(|c| c.kind == "Ready" && c.status == "Unknown")
    }

    /// Of a node: whether it is yet to be Ready for the first time. A kubelet registers as not ready.
    pub fn is_joining(&self, created: Option<Timestamp>) -> bool {
        let Some(ready) = self.conditions.iter().find(|c| c.kind == "Ready") else {
            return true;
        };
        let is_first = |(created, changed): (Timestamp, Timestamp)| {
            changed.duration_since(created) <= CLOCK_SKEW
        };
        ready.reason == "NodeStatusNeverUpdated"
            || (ready.status == "False"
                && created.zip(self.ready_changed_at()).is_some_and(is_first))
    }

    /// When its Ready condition got its present status.
    pub fn ready_changed_at(&self) -> Option<Timestamp> {
        self.conditions
            .iter()
            .find(|c| c.kind == "Ready")?
            .since
            .parse()
            .ok()
    }

    pub fn is_ready(&self) -> bool {
        self.ready().is_some()
    }

    /// None if it is not Ready, or doesn't say since when.
    pub fn ready_since(&self) -> Option<Timestamp> {
        self.ready()?.since.parse().ok()
    }

    fn ready(&self) -> Option<&ConditionView<'_>> {
        let mut conditions = self.conditions.iter();
        conditions.find(|c| c.kind == "Ready" && c.status == "True")
    }
}

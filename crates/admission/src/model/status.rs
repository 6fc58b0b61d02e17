//! A narrow view of a pod's or a node's status.

use jiff::Timestamp;
use serde::Deserialize;

use super::Text;
use super::capped_collections::List;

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

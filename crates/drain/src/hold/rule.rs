//! Whether to hold one eviction, and how a held one ends.

use berth_admission::model::Node;
use berth_admission::policy::{DrainSettings, LONGEST_HOLD};
use berth_scheduler::{ClusterSnapshot, PodId};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use crate::capacity_check::promised;
use crate::disruption_budget::DisruptionBudget;
use crate::options::EvictionOptions;
use crate::pod::DrainPod;
use crate::surge::ending::Ending;
use crate::surge::reading::{Reading, node_of};
use crate::surge::record::{SurgeCause, SurgeRecord};
use crate::surge::{self, patch};
use crate::wait_reasons::NoSurge;

/// By how much two replicas' clocks may differ.
const CLOCKS: i64 = 30;

/// Each deadline is in seconds since the epoch.
#[derive(Debug, PartialEq)]
pub enum Holding {
    Needless,
    TimeIsUp,
    Impossible(NoSurge),
    Held {
        deadline: i64,
    },
    /// Once this merge patch is stored. If it detaches the pod, the model must allow that first.
    Begin {
        patch: Value,
        deadline: i64,
        detaches: bool,
    },
}

/// Anyone can write the annotation, and no hold may outlast the longest that a policy allows.
fn is_ahead(deadline: i64, now: Timestamp) -> bool {
    (1..=LONGEST_HOLD + CLOCKS).contains(&deadline.saturating_sub(now.as_second()))
}

/// `pod` is one of the reading's, and `seconds` is its `holdEvictionSeconds`.
pub fn judge(reading: &Reading, pod: &Pod, seconds: i64) -> Holding {
    let is_drained = node_of(pod)
        .and_then(|name| reading.live_nodes.get(name))
        .is_some_and(Node::is_being_drained);
    let is_available =
        pod.metadata.deletion_timestamp.is_none() && reading.node_that_serves(pod).is_some();
    if !is_drained || !is_available || reading.is_up() {
        return Holding::Needless;
    }
    let deadline = reading.now.as_second() + seconds;
    let with_deadline = |record| SurgeRecord {
        deadline: Some(deadline),
        ..record
    };
    match patch::record_of(pod) {
        Some(SurgeRecord {
            deadline: Some(deadline),
            ..
        }) if is_ahead(deadline, reading.now) => Holding::Held { deadline },
        Some(SurgeRecord {
            deadline: Some(_), ..
        }) => Holding::TimeIsUp,
        Some(record) => Holding::Begin {
            patch: patch::annotate(pod, Some(with_deadline(record))),
            deadline,
            detaches: false,
        },
        None if !patch::may_surge(&reading.deployment) => Holding::Impossible(NoSurge::Strategy),
        None => match patch::detach(
            pod,
            &reading.deployment,
            with_deadline(SurgeRecord::of(SurgeCause::Eviction, reading.now)),
        ) {
            Some(patch) => Holding::Begin {
                patch,
                deadline,
                detaches: true,
            },
            None => Holding::Impossible(NoSurge::NotADeployment),
        },
    }
}

/// A held eviction is a delayed one, so it is carried out even if the other tool has given up.
pub fn ending(record: &SurgeRecord, node: Option<&Node>, now: Timestamp) -> Ending {
    let is_held = record
        .deadline
        .is_some_and(|deadline| is_ahead(deadline, now));
    if is_held || node.is_none_or(Node::is_being_drained) {
        Ending::Leave
    } else {
        Ending::LeaveOrGiveBack
    }
}

/// Fails unless the pod can surge once its node is `drained`.
pub(super) fn check_surge(
    id: PodId,
    drained: &Node,
    snapshot: &mut ClusterSnapshot,
    budgets: &[DisruptionBudget],
) -> Result<(), NoSurge> {
    let pod = DrainPod::of_model(id, snapshot);
    let options = EvictionOptions::from(&DrainSettings::default());
    surge::check_in(&pod, snapshot, budgets, &options, false)?;
    let new = &pod.next.ok_or(NoSurge::Unread)?.requirements;
    let is_kept_off = drained
        .drain_marks()
        .any(|mark| mark.repels() && !mark.tolerated_by(&new.tolerations));
    if is_kept_off && new.node_name.is_none() {
        Ok(())
    } else {
        Err(NoSurge::MayReturn)
    }
}

/// One model for the evictions of a drain, which come together. It keeps their replacements.
pub struct SurgeModel {
    snapshot: ClusterSnapshot,
    budgets: Vec<DisruptionBudget>,
}

impl SurgeModel {
    pub fn new(mut snapshot: ClusterSnapshot, budgets: Vec<DisruptionBudget>) -> Self {
        for pod in promised(&mut snapshot, Vec::new()) {
            snapshot.place(&pod, None);
        }
        Self { snapshot, budgets }
    }

    /// `node` is the pod's, as it is now. A pod that the model lacks is left to the surge to try.
    pub fn check(&mut self, pod: &DrainPod, node: &Node) -> Result<(), NoSurge> {
        let snapshot = &mut self.snapshot;
        let found = snapshot
            .pods_in(&pod.namespace)
            .find(|(_, other)| other.uid == pod.uid);
        let Some((id, Some(node_id))) = found.map(|(id, pod)| (id, pod.node_id())) else {
            return Ok(());
        };
        snapshot.edit_node(node_id, |known| known.taints.extend(node.drain_marks()));
        check_surge(id, node, snapshot, &self.budgets)?;
        if let Some(next) = snapshot.pod(id).next.clone() {
            snapshot.place(&next, None);
        }
        Ok(())
    }
}

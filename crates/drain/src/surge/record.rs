//! The `berth.dev/surged` annotation: how to undo a surge.
//!
//! It is a stored format. Version 1 must stay readable for as long as a pod may carry it. It is a
//! drain's. The other causes write version 2, which 0.3.0 leaves alone: it would take a version 1
//! for an abandoned surge, and evict the pod.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::step_clock::still_holds;

pub const ANNOTATION: &str = berth_scheduler::SURGE_ANNOTATION;
pub const VERSION: u32 = 1;
const VERSION_WITH_CAUSE: u32 = 2;
/// How far ahead a command sets `until`.
pub(crate) const COMMAND_HOLD: Duration = Duration::from_secs(60);

/// Of the pool, and of the Deployment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generations(pub i64, pub i64);

/// Why a pod is surged, if not for a drain of Berth's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SurgeCause {
    SilentNode,
    /// Another tool has tried to evict it.
    Eviction,
}

/// On a pod that Berth has given the lowest deletion cost, so that its ReplicaSet drops it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spare {
    /// The cost that it had, if any.
    pub cost: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SurgeRecord {
    pub v: u32,
    /// The pod's `pod-template-hash`.
    pub hash: String,
    /// Its ReplicaSet.
    pub owner: OwnerReference,
    /// The uids of the Deployment's pods that were available then. Any other counts as new, since
    /// a quota may leave capacity only for the replacements that were already on their way.
    pub known: Vec<String>,
    /// In seconds since the epoch.
    pub since: i64,
    /// Once it is undone: the generations under which it is not tried again.
    pub undone: Option<Generations>,
    /// Whether it was undone because its replacement got no node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_node: bool,
    /// Why its replacement was refused, if it was undone for that.
    pub refused: Option<String>,
    /// Until when a command holds the surge, in seconds since the epoch. The controller's own is 0.
    pub until: Option<i64>,
    /// Until when another tool's eviction of the pod is held, in seconds since the epoch.
    pub deadline: Option<i64>,
    /// These two only in version 2.
    pub cause: Option<SurgeCause>,
    pub spare: Option<Spare>,
}

impl SurgeRecord {
    pub fn parse(text: &str) -> Option<Self> {
        let record: Self = serde_json::from_str(text).ok()?;
        let version = record.cause.map_or(VERSION, |_| VERSION_WITH_CAUSE);
        (record.v == version).then_some(record)
    }

    /// For `patch::detach`. `until` is None for the controller's own drain.
    pub fn of_drain(known: &[String], until: Option<i64>, now: Timestamp) -> Self {
        Self {
            v: VERSION,
            known: known.to_vec(),
            since: now.as_second(),
            until: Some(until.unwrap_or(0)),
            ..Self::default()
        }
    }

    /// The same for another cause.
    pub fn of(cause: SurgeCause, now: Timestamp) -> Self {
        Self {
            v: VERSION_WITH_CAUSE,
            cause: Some(cause),
            since: now.as_second(),
            ..Self::default()
        }
    }

    pub fn is_open(&self) -> bool {
        self.undone.is_none() && !self.hash.is_empty()
    }

    /// When the hold of the command that carries out this surge ends. None if it has ended.
    pub fn held_until(&self, now: Timestamp) -> Option<Timestamp> {
        let until = self.until?;
        if !still_holds(until, now) {
            return None;
        }
        Timestamp::from_second(until).ok()
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

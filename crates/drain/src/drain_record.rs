//! What a drain must still know about a node after a restart. The controller keeps it in
//! `berth.dev/held`, and a command in memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Times are in seconds since the epoch. The maps are by workload, as `Kind namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainRecord {
    /// None while the node is only cordoned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draining_since: Option<i64>,
    /// For the workloads whose pods can return to a cordoned node, how many were evicted from this one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub evictions: BTreeMap<String, usize>,
    /// For the workloads whose owners Berth can't read, how many pods each had at first.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replicas: BTreeMap<String, usize>,
    /// Since when a pod of each has been held here to keep it up.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub held_since: BTreeMap<String, i64>,
}

/// By node. It has each node that is being drained.
pub type DrainRecords = BTreeMap<String, DrainRecord>;

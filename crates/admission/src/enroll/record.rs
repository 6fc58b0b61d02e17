//! The `berth.dev/enrolled` annotation: what Berth added to a node, for each pool.
//!
//! It is a stored format. Version 1 must stay readable for as long as a node may carry it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::stored;
use crate::model::{Labelled, Labels, Node, Taint};

pub const ANNOTATION: &str = "berth.dev/enrolled";
const MAX_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Added {
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
}

pub type Record = BTreeMap<String, Added>;

#[derive(Serialize, Deserialize)]
struct StoredRecord {
    pools: Record,
}

/// The node's record. One that can't be read counts as empty, so that nothing is removed.
pub fn of(node: &Node) -> Record {
    let text = node
        .annotations
        .label(ANNOTATION)
        .filter(|text| text.len() <= MAX_BYTES);
    let found = text.and_then(stored::read::<StoredRecord>);
    found.map(|found| found.pools).unwrap_or_default()
}

/// Whatever the order of their taints.
pub fn same(a: &Record, b: &Record) -> bool {
    let sorted = |record: &Record| {
        let mut record = record.clone();
        record.values_mut().for_each(|added| added.taints.sort());
        record
    };
    a == b || sorted(a) == sorted(b)
}

pub fn encode(record: &Record) -> Option<String> {
    let mut pools = record.clone();
    pools.retain(|_, added| *added != Added::default());
    (!pools.is_empty()).then(|| stored::write(&StoredRecord { pools }))
}

//! The nodes by each of their labels, so that a spread need not look at every node for every pod.

use std::collections::{BTreeMap, BTreeSet};

use berth_admission::model::Labels;

use crate::node_info::NodeId;

/// By key, and then by value.
#[derive(Clone, Default)]
pub(super) struct Topology(BTreeMap<String, BTreeMap<String, BTreeSet<NodeId>>>);

impl Topology {
    pub fn add(&mut self, node_id: NodeId, labels: &Labels) {
        for (key, value) in labels.iter() {
            let values = self.0.entry(key.into()).or_default();
            values.entry(value.into()).or_default().insert(node_id);
        }
    }

    pub fn remove(&mut self, node_id: NodeId, labels: &Labels) {
        for (key, value) in labels.iter() {
            if let Some(values) = self.0.get_mut(key)
                && let Some(node_ids) = values.get_mut(value)
            {
                node_ids.remove(&node_id);
            }
        }
    }

    /// Each value that `key` has had, with the nodes that have it now.
    pub fn domains(&self, key: &str) -> impl Iterator<Item = (&str, &BTreeSet<NodeId>)> {
        let values = self.0.get(key).into_iter().flatten();
        values.map(|(value, node_ids)| (value.as_str(), node_ids))
    }
}

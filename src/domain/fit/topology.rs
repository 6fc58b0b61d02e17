//! The nodes by each of their labels, so that a spread need not look at every node for every pod.

use std::collections::{BTreeMap, BTreeSet};

use super::host::HostId;
use crate::domain::model::Labels;

/// By key, and then by value.
#[derive(Clone, Default)]
pub(super) struct Topology(BTreeMap<String, BTreeMap<String, BTreeSet<HostId>>>);

impl Topology {
    pub fn add(&mut self, host: HostId, labels: &Labels) {
        for (key, value) in labels.iter() {
            let values = self.0.entry(key.into()).or_default();
            values.entry(value.into()).or_default().insert(host);
        }
    }

    pub fn remove(&mut self, host: HostId, labels: &Labels) {
        for (key, value) in labels.iter() {
            if let Some(values) = self.0.get_mut(key)
                && let Some(hosts) = values.get_mut(value)
            {
                hosts.remove(&host);
            }
        }
    }

    /// Each value that `key` has had, with the nodes that have it now.
    pub fn domains(&self, key: &str) -> impl Iterator<Item = (&str, &BTreeSet<HostId>)> {
        let values = self.0.get(key).into_iter().flatten();
        values.map(|(value, hosts)| (value.as_str(), hosts))
    }
}

//! A node's Lease, which its kubelet renews.

use jiff::Timestamp;
use serde::Deserialize;

pub const NAMESPACE: &str = "kube-node-lease";

#[derive(Clone, Debug, PartialEq)]
pub struct NodeLease {
    pub node: String,
    /// By the API server's clock. `renewTime` is by the node's, which may be wrong.
    pub renewed_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct LeaseView {
    metadata: LeaseMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LeaseMetadata {
    name: String,
    #[serde(default)]
    managed_fields: Vec<LeaseWrite>,
}

#[derive(Deserialize)]
struct LeaseWrite {
    time: Option<String>,
}

impl NodeLease {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let LeaseView { metadata } = serde_json::from_str(json)?;
        let times = metadata
            .managed_fields
            .iter()
            .filter_map(|write| write.time.as_ref()?.parse().ok());
        Ok(Self {
            renewed_at: times.max(),
            node: metadata.name,
        })
    }

    /// In seconds. `now` is by the API server's clock too.
    pub fn silence(&self, now: Timestamp) -> Option<i64> {
        Some(now.duration_since(self.renewed_at?).as_secs())
    }
}

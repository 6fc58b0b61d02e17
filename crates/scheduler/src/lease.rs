//! A node's Lease, which its kubelet renews.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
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
    metadata: ObjectMeta,
}

impl NodeLease {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let LeaseView { metadata } = serde_json::from_str(json)?;
        let writes = metadata.managed_fields.into_iter().flatten();
        Ok(Self {
            renewed_at: writes.filter_map(|write| Some(write.time?.0)).max(),
            node: metadata.name.unwrap_or_default(),
        })
    }

    /// In seconds. `now` is by the API server's clock too.
    pub fn silence(&self, now: Timestamp) -> Option<i64> {
        Some(now.duration_since(self.renewed_at?).as_secs())
    }
}

//! A node's Lease, which its kubelet renews.

use jiff::SignedDuration;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

pub const NAMESPACE: &str = "kube-node-lease";
/// A kubelet renews its Lease this often.
const RENEWAL: SignedDuration = SignedDuration::from_secs(10);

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

/// The API server's time, as the Leases show it. It stops soon after the renewals do, so a stalled
/// watch makes no node look dead.
#[derive(Default)]
pub struct ApiServerClock {
    /// The latest renewal of any Lease, and when this process first saw it.
    newest: Option<(Timestamp, Timestamp)>,
}

impl ApiServerClock {
    /// `now` is by a clock of this process that never jumps. None if no Lease was ever renewed.
    pub fn read<'l>(
        &mut self,
        leases: impl Iterator<Item = &'l NodeLease>,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let newest = leases.filter_map(|lease| lease.renewed_at).max()?;
        self.newest.take_if(|(known, _)| *known != newest);
        let (_, seen) = self.newest.get_or_insert((newest, now));
        newest
            .checked_add(now.duration_since(*seen).min(RENEWAL))
            .ok()
    }
}

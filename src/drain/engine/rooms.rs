//! Writes a drain's claims on the room of other nodes. `room_claim` has the protocol.

use std::collections::BTreeSet;

use berth_admission::model::node::NodeView;
use berth_drain::{RecentActions, room_claim};

use crate::cluster::{Cluster, ClusterError, nodes};

/// Only one controller acts at a time, and a new leader takes over the last one's claims.
pub const CONTROLLER: &str = "controller";

/// The claims of one step.
pub(super) struct Rooms {
    pub drain: String,
    pub claimed: BTreeSet<String>,
    /// The nodes that could not be claimed.
    pub denied: BTreeSet<String>,
}

impl Rooms {
    pub async fn claim(
        &mut self,
        cluster: &Cluster,
        names: Vec<String>,
    ) -> Result<(), ClusterError> {
        let (now, drain) = (cluster.time().await?, &self.drain);
        let claim = |_: &str, view: &NodeView<'_>| room_claim::claim(view, drain, now);
        for (name, result) in nodes::edit_each(cluster, names, claim).await {
            match result {
                Ok(true) => self.claimed.insert(name),
                // A user who may patch only the drained nodes must still be able to drain them.
                Err(error) if error.is_denial() => continue,
                Ok(false) | Err(_) => self.denied.insert(name),
            };
        }
        Ok(())
    }
}

/// Of the nodes for which no pod is awaited. A claim that can't be taken back expires.
pub async fn release(cluster: &Cluster, drain: &str, recent: &mut RecentActions) {
    let is_free = |name: &String| recent.awaited.values().all(|awaited| awaited.node != *name);
    let free: Vec<String> = recent.claimed.extract_if(.., is_free).collect();
    nodes::edit_each(cluster, free, |_, view| room_claim::release(view, drain)).await;
}

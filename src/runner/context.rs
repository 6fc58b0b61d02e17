//! What the jobs of one controller share.

use std::sync::Arc;

use berth_drain::silent_node::Findings;
use jiff::Timestamp;
use tokio::sync::watch;

use super::tasks::Tasks;
use crate::cluster::events::Events;
use crate::cluster::lease::LeaderLease;
use crate::metrics::ControllerMetrics;
use crate::snapshot::cached::CachedSnapshot;

pub struct Context {
    /// It has the one watch of each kind, and the client.
    pub model: CachedSnapshot,
    pub lease: Arc<LeaderLease>,
    pub events: Events,
    pub metrics: Arc<ControllerMetrics>,
    pub tasks: Tasks,
    /// None unless the job early-replacement is on. Inside, None while the Leases or the nodes can't be seen.
    pub silence: Option<watch::Receiver<Option<Silence>>>,
    /// The most pods that the sync job changes in a second.
    pub sync_rate: u32,
    /// The ClusterRole that owns the admission policies, and that they are named after.
    pub reserve_role: String,
}

/// What this replica has last made of the nodes.
#[derive(Clone)]
pub struct Silence {
    pub findings: Findings,
    pub api_time: Timestamp,
}

//! What the jobs of one controller share.

use std::sync::Arc;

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
    /// The most pods that the sync job changes in a second.
    pub sync_rate: u32,
    /// The ClusterRole that owns the admission policies, and that they are named after.
    pub reserve_role: String,
}

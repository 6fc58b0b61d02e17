//! Keeps every pool's state. One reconciliation covers them all, since their pods compete for the
//! same capacity. An error belongs to one pod, node or pool, and holds up no other.

mod cordons;
mod declared_drain;
mod declared_state;
mod deferred_taints;
mod reconciler;
mod report;

pub use reconciler::PoolReconciler;
pub use report::{PoolsReport, downtime_notice};

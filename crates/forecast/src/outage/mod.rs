//! If these nodes die, what is down, and for how long?
//!
//! Each lost pod gets `RemovalTimes`: when it is evicted, and when its owner makes another. A
//! `Simulation` schedules those replacements in one order. The scheduler's order can't be known, so
//! several orders are tried, and each workload keeps its worst `WorkloadImpact`.

mod advice;
mod autoscaler;
mod cause;
mod controller_job;
mod early;
mod fix;
mod forecaster;
mod losses;
mod node_fate;
mod ongoing;
mod recovery_blocker;
mod removal_times;
mod report;
mod scenario;
mod scheduling_advice;
mod shared_disks;
mod simulation;
mod sweep;
mod synced_waits;
mod taint_queue;
mod timing;
mod trial;
mod warnings;
mod webhook_outage;
mod workload_impact;

pub use fix::{Fix, FixKind};
pub use forecaster::Forecaster;
pub use report::{FailureReport, Judgement, Outcome, Stage, WorkloadReport};
pub use scenario::{FailureKind, NodeSelection, Scenario};
pub use synced_waits::SyncedWaits;
pub use timing::{Phases, SecondsRange, Timing};

#[cfg(test)]
mod tests;

//! If these nodes die, what is down, and for how long?
//!
//! Each lost pod gets a `departure`: when it is evicted, and when its owner makes another. A `play`
//! places those replacements in one order. The scheduler's order can't be known, so several are
//! played, and a workload's `toll` is its worst.

mod advice;
mod departure;
mod forecaster;
mod own_replicas;
mod play;
mod report;
mod scenario;
mod setback;
mod taint_queue;
mod timing;
mod toll;
mod waits;

pub use forecaster::Forecaster;
pub use report::{FailureReport, Outcome, WorkloadReport};
pub use scenario::{Choice, Extent, Scenario, ScenarioError};
pub use timing::{Phases, Seconds, Timing};
pub use waits::SyncedWaits;

#[cfg(test)]
mod tests;

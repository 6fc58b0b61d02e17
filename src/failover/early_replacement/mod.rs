//! The job `early-replacement`. Every replica keeps a lookout, so that a new leader can act at once.

pub mod job;
pub mod lookout;
mod probe;
mod probe_report;
pub mod taints;

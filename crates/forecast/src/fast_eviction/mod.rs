//! Gives a dead node Kubernetes' own NoExecute taint at once, as a high `--node-eviction-rate` would.

mod limits;
mod rule;

pub use limits::{Limit, POD_LABEL, ZoneCounts, limit};
pub use rule::{FastEviction, Thresholds, taint_patch};

#[cfg(test)]
mod tests;

//! Holds a forecast to the longest outage that each workload is allowed.

mod baseline;
mod limits;
mod result;

pub use baseline::Baseline;
pub use limits::{Limits, unread_annotations};
pub use result::GateResult;

#[cfg(test)]
mod tests;

//! Holding another tool's eviction until the pod's replacement is available.

mod exposure;
mod rule;

pub use exposure::{Exposure, Harm, exposure};
pub use rule::{Holding, SurgeModel, ending, judge};

#[cfg(test)]
mod tests;

//! Emptying nodes: which pods go, which stay, and what stands in the way.

mod budget;
pub mod cordon;
mod options;
mod plan;
mod reasons;
mod resident;
mod stranded;

pub use budget::Budget;
pub use options::EvictionOptions;
pub use plan::{EvictionPlan, Listed};
pub use reasons::{Blocker, Staying};
pub use resident::Resident;
pub use stranded::stranded;

#[cfg(test)]
mod tests;

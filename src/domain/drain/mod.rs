//! Emptying nodes: which pods go, which stay, and what stands in the way.

mod budget;
pub mod cordon;
mod options;
mod outlook;
mod plan;
mod reasons;
mod resident;

pub use budget::Budget;
pub use options::EvictionOptions;
pub use outlook::{foresee, stranded};
pub use plan::{EvictionPlan, Listed};
pub use reasons::{Blocker, Staying};
pub use resident::Resident;

#[cfg(test)]
mod tests;

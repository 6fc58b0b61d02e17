//! Emptying nodes: which pods go, which stay, and what stands in the way.

mod budget;
pub mod cordon;
pub mod hold;
mod options;
mod outlook;
mod pass;
mod plan;
mod reasons;
mod resident;
mod room;
pub mod surge;
pub mod surge_record;

pub use budget::Budget;
pub use options::EvictionOptions;
pub use outlook::{foresee, stranded};
pub use pass::{Moves, Setting};
pub use plan::{EvictionPlan, Listed};
pub use reasons::{Blocker, Cause, Staying};
pub use resident::Resident;

#[cfg(test)]
mod tests;

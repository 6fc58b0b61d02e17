//! Emptying nodes: which pods go, which stay, and what stands in the way.

mod budget;
pub mod cordon;
mod plan;
mod resident;

pub use budget::Budget;
pub use plan::{Entry, LONG_DELETED, Options, Plan};
pub use resident::Resident;

//! The same failures in clusters that are alike: one with no Berth, and one whose owner did what it printed.

mod company;
mod dead_zone;
mod network_fault;
mod outages;
mod owner;
mod site;
mod upgrade;

pub use dead_zone::a_zone_dies;
pub use network_fault::a_zone_returns;
pub use upgrade::every_node_is_drained;

/// The seconds that the owner gives `--max-outage`.
const TARGET: u64 = 150;
/// An outage that has not ended counts as this long.
const RUN: u64 = 900;

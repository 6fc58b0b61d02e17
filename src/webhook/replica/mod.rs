//! What a webhook replica keeps up: its snapshot of the policies, its certificate, the enrollment of
//! nodes, and the resources' status.

pub mod certificates;
mod enroller;
mod enrollment_rights;
mod live_node_facts;
mod live_pool_counts;
mod namespaces;
mod observed_generation;
mod policy_snapshot;
mod shared;
mod stale_drained;
mod start;
mod status;
mod unreported_pools;

pub use namespaces::Namespaces;
pub use shared::Replica;
pub use start::start;

//! What a webhook replica keeps up: its snapshot of the policies, its certificate, the enrollment of
//! nodes, and the resources' status.

pub mod certificates;
mod enroller;
mod enrollment_rights;
mod jobs;
mod live_pool_counts;
mod namespaces;
mod policy_snapshot;
mod running_jobs;
mod shared;
mod stale_drained;
mod status;
mod unreported_pools;

pub use jobs::start;
pub use namespaces::Namespaces;
pub use shared::Replica;

//! Running pods against today's policy.

mod bunched_workloads;
mod down_workloads;
mod drain_warnings;
pub mod dry_run_pod;
pub mod field_ownership;
mod finding;
mod node_findings;
mod pod_filter;
mod pod_patch;
mod prediction_findings;
mod predictions;
mod reservation_violations;
mod restart_blocker;
pub mod rollout;
pub mod warnings;
mod workload_collector;
mod workload_findings;
mod workload_row;

pub use bunched_workloads::bunched_workloads;
pub use down_workloads::add_health;
pub use drain_warnings::drain_warnings;
pub use finding::Finding;
pub use node_findings::node_findings;
pub use pod_filter::PodFilter;
pub use pod_patch::PodPatch;
pub use predictions::add_predictions;
pub use reservation_violations::reservation_violations;
pub use restart_blocker::{PendingPod, RestartBlocker};
pub use workload_collector::WorkloadCollector;
pub use workload_findings::{OUT_OF_SCOPE, findings};
pub use workload_row::{SyncState, TargetNodes, WorkloadRow};

#[cfg(test)]
mod tests;

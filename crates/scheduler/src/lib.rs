//! Where a pod can go. Everything that predicts or moves pods asks here.
//!
//! A [`ClusterSnapshot`] holds a cluster's nodes and pods. Each pod knows its [`Replacement`], which
//! goes through admission, the scheduler's default filters and preemption, and gets a
//! [`SchedulingResult`]. Scores are not modelled: of the nodes that fit, the emptiest is taken. No
//! node is ever added.

mod admission;
mod cluster_objects;
mod cluster_snapshot;
mod control_plane;
mod filters;
#[cfg(any(test, feature = "fixtures"))]
pub mod fixtures;
pub mod forecast_settings;
mod job_failure_policy;
pub mod lease;
pub mod manifest;
mod moved_pods;
pub mod needs;
mod node_info;
pub mod node_template;
mod operating_system;
mod other_rules;
mod pod_constraints;
mod pod_info;
mod pod_pruning;
mod pod_requests;
mod pod_view;
mod pod_webhook;
pub mod preemption;
pub mod probe_report;
mod recovery;
mod replacement;
pub mod resource_list;
mod resource_quota;
mod rollout_simulation;
mod scheduler;
mod scheduling_requirements;
mod scheduling_result;
mod shared_disks;
mod snapshot_builder;
mod storage;
mod topology_index;
pub mod trial;
mod unknown_reason;
mod webhooks;
mod workload;
mod workload_health;
mod workload_name;
pub mod zone_health;

pub use admission::{holds_for_anyone, is_admission_denial};
pub use cluster_objects::{ClusterObject, ClusterObjects};
pub use cluster_snapshot::{Checkpoint, ClusterSnapshot, STOPPING_TIME};
pub use control_plane::{ControlPlane, ControlPlaneLoss};
pub use filters::{Filter, Filters};
pub use node_info::{NodeId, NodeInfo, PodId};
pub use other_rules::PodTexts;
pub use pod_info::PodInfo;
pub use pod_pruning::{PrunedPod, SURGE_ANNOTATION};
pub use pod_webhook::{Coverage, PodWebhook, WebhookState};
pub use recovery::{OwnerBlocker, Recovery};
pub use replacement::{AddedSelector, Replacement};
pub use resource_quota::POD_OBJECTS;
pub use resource_quota::Quota;
pub use rollout_simulation::Strategy;
pub use scheduling_requirements::SchedulingRequirements;
pub use scheduling_result::{AdmissionRefusal, FilteredNodes, FitError, SchedulingResult};
pub use snapshot_builder::SnapshotBuilder;
pub use unknown_reason::{ObjectKind, UnknownReason};
pub use workload::{OVER_QUOTA, Workload, Workloads};
pub use workload_health::WorkloadHealth;
pub use workload_name::WorkloadName;

#[cfg(test)]
mod recovery_tests;
#[cfg(test)]
mod tests;

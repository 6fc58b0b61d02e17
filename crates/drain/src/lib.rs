//! Emptying nodes: which pods go, which stay, and what stands in the way.
//!
//! A drain is a series of steps. [`decide`] takes a [`DrainView`] of the cluster and returns a
//! [`DrainStep`]: what to do now, and why each other pod waits. It holds to one rule. A pod is
//! removed only while its workload keeps its `min-ready` without it, or else the step says so.

mod action;
mod availability;
mod basis;
mod capacity_check;
mod context;
pub mod cordon;
pub mod cordon_owner;
mod disruption_budget;
mod downtime;
mod drain_record;
mod eviction_check;
pub mod eviction_mark;
mod eviction_order;
mod guard;
pub mod hold;
mod options;
mod plan;
mod pod;
pub mod pool_drain;
mod preview;
mod prospect;
mod recent_actions;
mod record_update;
mod replacements;
mod returning_pods;
pub mod room_claim;
pub mod silent_node;
mod step;
mod step_clock;
pub mod surge;
mod wait_reasons;

pub use action::{ActionKind, ActionResult, PodAction, Removal, UndoReason};
pub use basis::Basis;
pub use context::{DrainContext, DrainView, DryRunAnswers, Requester};
pub use disruption_budget::DisruptionBudget;
pub use downtime::{DowntimeCause, ExpectedDowntime};
pub use drain_record::{DrainRecord, DrainRecords};
pub use guard::{AvailabilityGuard, ReadyPods};
pub use options::EvictionOptions;
pub use plan::{EvictionPlan, ListedPod, may_all_stay};
pub use pod::DrainPod;
pub use preview::Preview;
pub use recent_actions::RecentActions;
pub use record_update::note_removal;
pub use replacements::stranded;
pub use step::{DrainStep, cancel_surges, decide, make_plan};
pub use wait_reasons::{ActionError, Blocker, NoSurge, Staying, WaitReason};

#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod plan_tests;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod step_tests;

//! Berth's operations on a cluster. Each has a plan, which only reads, and a run, which sends events
//! and returns an outcome. A run is `Send` and can be cancelled. None knows a terminal or a flag.

pub mod ask_admission;
pub mod backoff;
pub mod cached_snapshot;
pub mod doctor;
pub mod drain;
pub mod enroll;
pub mod explain;
pub mod fence;
pub mod forecast;
pub mod patch_pod;
pub mod pools;
pub mod read_rules;
pub mod read_snapshot;
pub mod reserve;
pub mod restart;
mod run_control;
pub mod select_nodes;
pub mod status;
pub mod sync;
pub mod uncordon;
pub mod unfence;
mod webhook_probe;
mod write_conditions;

pub use patch_pod::PatchOutcome;
pub use run_control::{Control, RunError};

//! Dead nodes: `berth fence`, `berth unfence`, and the job `fast-eviction`.

pub mod fast_eviction_job;
pub mod fence;
pub mod fence_command;
pub mod nodes_view;
pub mod unfence;
pub mod unfence_command;

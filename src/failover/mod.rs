//! Dead nodes: `berth fence`, `berth unfence`, and the jobs `fast-eviction` and `early-replacement`.

pub mod early_replacement;
pub mod fast_eviction_job;
pub mod fence;
pub mod fence_command;
pub mod nodes_view;
pub mod unfence;
pub mod unfence_command;

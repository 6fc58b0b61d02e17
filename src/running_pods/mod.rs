//! Pods that already run: `berth status`, `berth sync`, and the job `sync`.

mod next_pods;
pub mod patch_pod;
pub mod restart;
pub mod status;
pub mod status_command;
pub mod status_view;
pub mod sync;
pub mod sync_command;
pub mod sync_job;

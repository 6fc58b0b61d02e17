//! Node pools: `berth pool`, and the jobs that keep each pool's state and reservation.

pub mod command;
pub mod enroll;
pub mod enroll_command;
pub mod find_pool;
pub mod kubelet_args;
pub mod list;
pub mod reserve;
pub mod reserve_job;
pub mod state;
pub mod state_job;
pub mod write_conditions;

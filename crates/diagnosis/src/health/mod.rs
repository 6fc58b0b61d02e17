//! What the status of each policy and pool should say.

mod conditions;
mod controller_condition;
pub mod drained;
mod pool_counts;
mod reason;
pub mod reserved;

pub use conditions::{
    jobs_running, lacks_job, of_invalid, of_policy, of_pool, stored_jobs_running, update,
};
pub use controller_condition::{ControllerCondition, split};
pub use pool_counts::{CountChange, PoolCounts};
pub use reason::ConditionReason;

#[cfg(test)]
mod tests;

//! Pools and their nodes: who is a member, and what enrollment writes to a node.

pub mod kubelet;
mod plan;
mod pool_members;
mod record;
mod shut_out;

pub use plan::{EnrollmentPlan, EnrollmentTime, LabelEdit, SkippedValue, plan};
pub use pool_members::{NodeCounts, enrolls, is_member, lacks_a_taint};
pub use shut_out::{ShutOut, shut_out};

#[cfg(test)]
mod tests;

//! Pools and their nodes: who is a member, and what enrolment writes to a node.

pub mod kubelet;
mod membership;
mod plan;
mod record;
mod shut_out;

pub use membership::{Census, enrolls, is_member};
pub use plan::{Enrolment, LabelEdit, Moment, Unwritten, plan};
pub use shut_out::{ShutOut, shut_out};

#[cfg(test)]
mod tests;

//! Starting a pod's replacement first: the pod is detached from its ReplicaSet and serves on.

pub mod ending;
pub mod patch;
pub mod reading;
pub mod record;
mod rules;

pub use record::ANNOTATION;
pub(crate) use rules::{
    SurgeState, check, check_in, could_break_spread, may_get_a_node, second_copy, state, undone,
};

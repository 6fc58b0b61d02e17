//! Starting a pod's replacement first: the writes, and the job that ends the surges that are no drain's.

pub(crate) mod ending;
pub mod ending_job;
mod pods;
pub(crate) mod reading;
mod writes;

pub(crate) use pods::{cached_pod, drain_pod, with_a_record};
pub(crate) use writes::{begin, confirm_scaled_to_zero, forget, renew, try_out, undo};

//! The cluster as the scheduler's model and the rules see it.

pub mod ask_admission;
pub mod cache;
pub mod cached;
pub mod read;
pub mod read_rules;
pub mod webhook_probe;

//! The judgements of `berth doctor`, on what it has read.

mod annotations;
pub mod certificate;
mod check;
mod controller;
pub mod namespaces;
mod pools;
pub mod probe;
pub mod setup;
mod workloads;

pub use check::{Check, Grade};
pub use controller::{
    controller_conditions, early_replacement, leftovers, policy_jobs, reservations,
};
pub use pools::pools;
pub use workloads::workloads;

#[cfg(test)]
mod tests;

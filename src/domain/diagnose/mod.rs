//! The judgements of `berth doctor`, on what it has read.

mod annotations;
pub mod certificate;
mod check;
pub mod namespaces;
mod pools;
pub mod probe;
pub mod setup;

pub use check::{Check, Grade};
pub use pools::pools;

#[cfg(test)]
mod tests;

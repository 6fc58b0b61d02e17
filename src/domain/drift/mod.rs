//! Running pods against today's policy.

mod findings;
mod mend;
pub mod ownership;
pub mod rollout;
mod row;
mod rules;
mod tally;

pub use findings::{FENCE, Finding, OUT_OF_SCOPE, findings};
pub use mend::Mend;
pub use row::{Standing, WorkloadRow};
pub use rules::{Rules, fits, is_alive};
pub use tally::Tally;

#[cfg(test)]
mod tests;

//! Running pods against today's policy.

mod findings;
mod mend;
pub mod ownership;
pub mod rollout;
mod row;
mod tally;

pub use findings::{FENCE, Finding, OUT_OF_SCOPE, findings};
pub use mend::Mend;
pub use rollout::fits;
pub use row::{Standing, WorkloadRow};
pub use tally::Tally;

#[cfg(test)]
mod tests;

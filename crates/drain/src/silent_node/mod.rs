//! Early replacement: a dead node's pods get their replacements within seconds, and stay.
//!
//! The [`Detector`] finds the silent nodes. The [`Replacer`] surges their pods and takes them out of
//! traffic. [`Returns`] says what becomes of each surged pod, and `surge::ending` carries that out.

mod detector;
mod findings;
mod plan;
mod replacer;
mod returns;
pub mod taint;

pub use detector::{Answer, Detector, PROBE_TIMEOUT, Probe};
pub use findings::{Doubt, Findings};
pub use plan::{PlannedSurge, plan};
pub use replacer::{ReplacementStep, Replacer, unready_patch};
pub use returns::Returns;

/// On the controller's pods, while the job is on.
pub const POD_LABEL: &str = "berth.dev/early-replacement";

#[cfg(test)]
mod tests;

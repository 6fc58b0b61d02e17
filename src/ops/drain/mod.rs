//! The one engine behind `pool drain`, `pool enroll` and a pool's state. [`NodeDrainer::step`] looks,
//! decides, acts and reports, and each of them calls it until nothing remains.

mod actions;
mod afresh;
mod command;
mod drainer;
mod dry_runs;
mod marks;
mod pool_drain;
mod progress;
mod rights;
mod still_wanted;
mod surge;

pub(super) use command::CommandDrain;
pub use command::{DrainOutcome, DrainPlan};
pub use drainer::ActionDone;
pub(super) use drainer::{DrainedPool, NodeDrainer, PodScope, StepReport, cancel_surges};
pub(super) use dry_runs::DryRuns;
pub use pool_drain::Drain;
pub use progress::EvictionEvent;
pub(super) use still_wanted::StillWanted;

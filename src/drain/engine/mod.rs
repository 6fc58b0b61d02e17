//! The one engine behind `pool drain`, `pool enroll` and a pool's state. [`NodeDrainer::step`] looks,
//! decides, acts and reports, and each of them calls it until nothing remains.

mod actions;
mod afresh;
mod command_drain;
mod drainer;
mod dry_runs;
mod marks;
mod pool_drain;
mod progress;
mod rights;
pub mod rooms;
mod still_wanted;

pub(crate) use command_drain::CommandDrain;
pub use command_drain::{DrainOutcome, DrainPlan};
pub use drainer::ActionDone;
pub(crate) use drainer::{DrainedPool, NodeDrainer, PodScope, StepReport, cancel_surges};
pub(crate) use dry_runs::DryRuns;
pub use pool_drain::Drain;
pub use progress::EvictionEvent;
pub(crate) use still_wanted::StillWanted;

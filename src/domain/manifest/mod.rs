//! Workloads read from manifests, and what their pods would get.

mod explain;
mod imitate;
mod kinds;
mod manifests;
mod workload;

pub use explain::{ExplainError, Explanation, Setting, explain};
pub use kinds::KINDS;
pub use manifests::Manifests;
pub use workload::{Workload, WorkloadError};

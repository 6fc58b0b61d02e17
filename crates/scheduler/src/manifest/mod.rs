//! Workloads read from manifests, and what their pods would get.

mod custom;
mod explain;
mod imitate;
mod kinds;
mod manifests;
mod pod_text;
mod recorded;
mod workload;

pub use explain::{Explanation, Setting, explain};
pub use kinds::{KINDS, WorkloadKind};
pub use manifests::Manifests;
pub use pod_text::PodText;
pub use workload::ManifestWorkload;

//! What happens to a pod, and why. The webhook, `explain`, `status` and `sync` all ask here.
//!
//! Every decision first takes back what `berth.dev/applied` lists, then decides afresh. That is why a
//! second pass changes nothing, and a copied or running pod is judged by today's policy.

pub mod applied_record;
mod audit;
mod decision;
mod draft;
mod exemption;
mod failover;
mod in_place_update;
mod node_facts;
mod patch;
mod placement;
mod placement_conflict;
mod pod_update;
mod reason;
mod relaxation;
mod reserved;
mod scheduling_fields;
mod skip;
mod spread;
mod spread_fields;
mod steps;
mod webhook_inputs;

pub use applied_record::AppliedRecord;
pub use decision::Decision;
pub use draft::Draft;
pub use in_place_update::{InPlaceUpdate, update_in_place};
pub use node_facts::NodeFacts;
pub use placement::Target;
pub use pod_update::{Restoration, restore};
pub use reason::{Note, Reason};
pub use relaxation::HardSpread;
pub use scheduling_fields::SchedulingFields;
pub use skip::SKIP_ANNOTATION;
pub use spread_fields::SpreadFields;
pub use steps::{DecisionContext, decide};
pub use webhook_inputs::Rules;

#[cfg(test)]
mod affinity_tests;
#[cfg(test)]
mod spread_tests;
#[cfg(test)]
mod tests;

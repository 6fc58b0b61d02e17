//! What happens to a pod, and why. The webhook, `explain`, `status` and `sync` all ask here.
//!
//! Every decision first takes back what the pod's stamp lists, then decides afresh. That is why a
//! second pass changes nothing, and a copied or running pod is judged by today's policy.

mod amend;
mod audit;
mod decision;
mod draft;
mod exemption;
mod failover;
mod patch;
mod placement;
mod reason;
mod reserved;
mod rules;
mod scheduling;
mod skip;
pub mod stamp;
mod steps;
mod update;

pub use amend::{Amendment, amend};
pub use decision::Decision;
pub use draft::Draft;
pub use placement::Target;
pub use reason::{Note, Reason};
pub use rules::Rules;
pub use scheduling::Scheduling;
pub use skip::SKIP_ANNOTATION;
pub use stamp::Stamp;
pub use steps::{Context, decide};
pub use update::{Restoration, restore};

#[cfg(test)]
mod tests;

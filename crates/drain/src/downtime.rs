//! A workload that a drain takes below its `min-ready`, and why.

use berth_scheduler::WorkloadName;
use serde::Serialize;
use serde_with::{DisplayFromStr, serde_as};

use crate::wait_reasons::NoSurge;

#[serde_as]
#[derive(Clone, Debug, PartialEq, derive_more::Display, Serialize)]
#[serde(rename_all = "camelCase")]
#[display(
    "{workload} will have fewer available pods than its min-ready of {min_ready}: {cause}, and {no_surge}"
)]
pub struct ExpectedDowntime {
    #[serde(flatten)]
    pub workload: WorkloadName,
    pub min_ready: usize,
    #[serde(rename = "reason")]
    #[serde_as(as = "DisplayFromStr")]
    pub cause: DowntimeCause,
    #[serde_as(as = "DisplayFromStr")]
    pub no_surge: NoSurge,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum DowntimeCause {
    #[error("downtime is allowed, so its pods may go together")]
    Allowed,
    #[error("it has no spare replica")]
    NoSparePod,
    #[error("too few of its replacements would be scheduled")]
    TooFewReplacements,
    #[error("too few of its other pods are available, unless they become so in time")]
    TooFewAvailable,
    #[error("no other pod of it became available in time")]
    HoldEnded,
    #[error("its rollout may leave only {0} available")]
    Rollout(usize),
    #[error(
        "it shares a volume that attaches to one node with another pod, so one of their replacements may never start"
    )]
    SharedVolume,
}

//! One thing that a person should know.

use serde::Serialize;

pub const FENCE: &str =
    "fence the node, then delete it or taint it node.kubernetes.io/out-of-service";

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// A workload, a policy, a node, or a list of workloads.
    pub subject: String,
    pub message: String,
}

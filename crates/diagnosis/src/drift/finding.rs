//! One thing that a person should know.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// A workload, a policy, a node, or a list of workloads.
    pub subject: String,
    pub message: String,
}

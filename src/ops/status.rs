//! How the running workloads stand to the policy. It only reads.

use serde::Serialize;

use crate::cluster::{Cluster, ClusterError, pods};
use crate::domain::decide::Rules;
use crate::domain::drift::{self, Finding, Standing, Tally, WorkloadRow};
use crate::domain::model::Node;

#[derive(Serialize)]
pub struct StatusReport {
    pub summary: StatusSummary,
    pub workloads: Vec<WorkloadRow>,
    pub findings: Vec<Finding>,
    pub errors: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusSummary {
    pub workloads: usize,
    pub pods: usize,
    pub out_of_sync: usize,
    pub out_of_scope: usize,
    /// An estimate of the time to notice a dead node, which comes on top of each wait.
    pub detection_seconds: u32,
}

/// `nodes` is None if they may not be read.
pub async fn report(
    cluster: &Cluster,
    rules: &Rules,
    only: Option<&str>,
    nodes: Option<&[Node]>,
) -> Result<StatusReport, ClusterError> {
    let mut tally = Tally::new(rules, nodes);
    let unread = pods::walk(cluster, only, &rules.namespace_names(), |pod| {
        tally.add(pod)
    })
    .await?;
    let findings = drift::findings(&tally, only);
    let workloads = tally.into_rows();
    let detection_seconds = detection_seconds(cluster).await;
    let summary = StatusSummary {
        workloads: workloads.len(),
        pods: workloads.iter().map(|row| row.pods).sum(),
        out_of_sync: workloads.iter().filter(|row| !row.in_sync).count(),
        out_of_scope: workloads
            .iter()
            .filter(|row| row.state == Standing::OutOfScope)
            .count(),
        detection_seconds,
    };
    let errors = unread.iter().map(ToString::to_string).collect();
    Ok(StatusReport {
        summary,
        workloads,
        findings,
        errors,
    })
}

/// The default of the controller manager's grace period for a silent node, which no API shows.
async fn detection_seconds(cluster: &Cluster) -> u32 {
    let version = cluster.version().await.unwrap_or_default();
    match version.minor.trim_end_matches('+').parse::<u32>() {
        Ok(minor) if minor < 32 => 40,
        _ => 50,
    }
}

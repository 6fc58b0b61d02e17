//! How the running workloads stand to the policy. It only reads.

use jiff::Timestamp;
use serde::Serialize;

use super::world::WorldReader;
use crate::cluster::{Cluster, ClusterError};
use crate::domain::decide::Rules;
use crate::domain::drift::{self, Finding, Standing, Tally, WorkloadRow};
use crate::domain::forecast::Timing;

#[derive(Serialize)]
pub struct StatusReport {
    pub summary: StatusSummary,
    pub workloads: Vec<WorkloadRow>,
    pub findings: Vec<Finding>,
    /// What was taken for granted, for want of a right.
    pub assumptions: Vec<String>,
    pub errors: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusSummary {
    pub workloads: usize,
    pub pods: usize,
    pub out_of_sync: usize,
    pub out_of_scope: usize,
    /// Workloads with a pod that has no place, or whose next would have none.
    pub cannot_land: usize,
    pub pods_pending: usize,
    /// An estimate of the time to notice a dead node, which comes on top of each wait.
    pub detection_seconds: u32,
}

pub async fn report(
    cluster: &Cluster,
    rules: &Rules,
    only: Option<&str>,
) -> Result<StatusReport, ClusterError> {
    let mut tally = Tally::new(rules);
    let reader = WorldReader {
        cluster,
        rules: Ok(rules),
        focus: only,
    };
    let (mut world, unread) = reader.read_visiting(|pod| tally.add(pod)).await?;
    drift::foresee(&mut tally, &mut world);
    let mut findings = drift::node_findings(&world, only, Timestamp::now());
    findings.extend(drift::findings(&tally, only));
    findings.extend(drift::trespassers(&world, only));
    let workloads = tally.into_rows();
    let detection_seconds = Timing::default_grace(cluster.minor().await);
    let summary = StatusSummary {
        workloads: workloads.len(),
        pods: workloads.iter().map(|row| row.pods).sum(),
        out_of_sync: workloads.iter().filter(|row| !row.in_sync).count(),
        out_of_scope: workloads
            .iter()
            .filter(|row| row.state == Standing::OutOfScope)
            .count(),
        cannot_land: workloads.iter().filter(|row| row.cannot_land()).count(),
        pods_pending: workloads.iter().map(|row| row.pods_pending).sum(),
        detection_seconds,
    };
    let errors = unread.iter().map(ToString::to_string).collect();
    Ok(StatusReport {
        summary,
        workloads,
        findings,
        assumptions: world.inventory.assumptions(),
        errors,
    })
}

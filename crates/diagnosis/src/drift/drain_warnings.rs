//! The workloads that a plain drain would take down, or hang on.

use berth_drain::DisruptionBudget;
use berth_drain::hold::{Exposure, Harm, exposure};
use berth_scheduler::{ClusterSnapshot, WorkloadHealth};

use super::warnings::DRAIN;
use super::{Finding, SyncState, WorkloadRow};

/// `has_job` if a controller runs the job hold-evictions.
pub fn drain_warnings(
    rows: &[WorkloadRow],
    snapshot: &mut ClusterSnapshot,
    budgets: &[DisruptionBudget],
    has_job: bool,
) -> Vec<Finding> {
    let by_workload = snapshot.by_workload();
    let mut found = Vec::new();
    for row in rows
        .iter()
        .filter(|row| !row.down && row.workload.is_service())
    {
        let Some(pods) = by_workload.get(&row.workload) else {
            continue;
        };
        let min_ready = snapshot
            .needs_of(snapshot.pod(pods[0]))
            .min_ready(row.replicas);
        let health = WorkloadHealth {
            replicas: row.replicas,
            pods: row.pods,
            ready: row.pods_ready,
            min_ready,
        };
        let Some(Exposure { harm, surge }) = exposure(pods, health, snapshot, budgets) else {
            continue;
        };
        let cure = match surge {
            None => "holdEvictionSeconds would not cure that, as it holds only a pod that its workload needs".into(),
            Some(Err(why)) => format!("holdEvictionSeconds would not cure that, as {why}"),
            Some(Ok(())) => match row.hold_eviction_seconds {
                Some(_) if has_job => continue,
                Some(_) => "its holdEvictionSeconds would cure that, but no controller runs the job hold-evictions".into(),
                None if row.state == SyncState::Unknown => "holdEvictionSeconds cures that, if a policy gives it".into(),
                None if row.state == SyncState::OutOfScope => "holdEvictionSeconds would cure that, in a namespace that is in scope".into(),
                None => "holdEvictionSeconds would cure that".into(),
            },
        };
        let harm = match harm {
            Harm::Downtime => "would take it down".into(),
            Harm::Hang(blocker) => format!("would not end, as {blocker}"),
        };
        found.push(Finding {
            kind: DRAIN,
            subject: row.title(),
            message: format!("a plain drain of its node {harm}; {cure}"),
        });
    }
    found
}

//! Counts each workload's ready pods against what it wants, and names those that are down.

use berth_admission::decide::Rules;
use berth_admission::model::{Failure, Wait};
use berth_scheduler::{ClusterSnapshot, WorkloadName};

use super::predictions::podless_row;
use super::warnings::DOWN;
use super::{Finding, SyncState, WorkloadCollector, WorkloadRow};

/// Adds a row for each workload that is down and has none. `namespace` is the one that was looked
/// at, if not all.
pub fn add_health(
    collector: &mut WorkloadCollector<'_>,
    snapshot: &ClusterSnapshot,
    namespace: Option<&str>,
) -> Vec<Finding> {
    let mut found = Vec::new();
    for (name, health) in snapshot.health() {
        let is_shown = namespace.is_none_or(|only| only == name.namespace)
            && collector.pick.has_workload(&name);
        if health.is_down() && is_shown && !collector.rows.contains_key(&name) {
            let row = row_without_live_pods(&name, snapshot, collector.rules);
            collector.rows.insert((*name).clone(), row);
        }
        let Some(row) = collector.rows.get_mut(&name) else {
            continue;
        };
        row.replicas = health.replicas;
        row.pods_ready = health.ready;
        row.down = health.is_down();
        if row.down {
            found.push(Finding {
                kind: DOWN,
                subject: row.title(),
                message: format!("it is down, with {health}"),
            });
        }
    }
    found
}

/// By its template, or else by a pod that is Terminating.
fn row_without_live_pods(
    name: &WorkloadName,
    snapshot: &ClusterSnapshot,
    rules: &Rules,
) -> WorkloadRow {
    let owner = snapshot.objects.workloads.get(name);
    if let Some(row) = owner.and_then(|owner| podless_row(name, owner, snapshot, rules)) {
        return row;
    }
    let mut pods = snapshot.pods_in(&name.namespace).map(|(_, pod)| pod);
    let pod = pods.find(|pod| *pod.workload == *name);
    let wait = |failure: Failure| match pod {
        Some(pod) => failure.evicts_after(&pod.requirements.tolerations),
        None => Wait::Seconds(rules.cluster_default.seconds(failure)),
    };
    let mut row = WorkloadRow::new(name.clone());
    row.not_ready_seconds = wait(Failure::NotReady);
    row.unreachable_seconds = wait(Failure::Unreachable);
    if rules.covering(&name.namespace).is_some() {
        row.state = SyncState::InSync;
    }
    row
}

//! Asks the model about each workload's next pod.

use berth_admission::decide::Rules;
use berth_admission::webhook_configuration::PODS_ENTRY;
use berth_scheduler::manifest::{self, KINDS, ManifestWorkload, Manifests};
use berth_scheduler::{
    AdmissionRefusal, ClusterSnapshot, SchedulingResult, Workload, WorkloadName,
};
use serde_json::Value;

use super::{SyncState, WorkloadCollector, WorkloadRow};

/// Fills in the rows, and adds one for each workload that has no pod and could get none.
pub fn add_predictions(collector: &mut WorkloadCollector<'_>, snapshot: &mut ClusterSnapshot) {
    let workloads = snapshot.by_workload();
    let pods_of = |name: &WorkloadName| workloads.get(name).map_or(&[][..], Vec::as_slice);
    for (name, row) in &mut collector.rows {
        let pods = pods_of(name);
        row.next_pod = snapshot.next_pod(pods);
        if let Some(next) = pods.iter().find_map(|id| snapshot.pod(*id).next.as_ref()) {
            row.set_violations(snapshot.violations(&next.requirements, None));
        }
        row.runs_where_it_should = snapshot.run_where_they_should(pods);
        let controller = snapshot.objects.workloads.get(name);
        if let Some(failure) = controller.and_then(|controller| controller.failure.clone())
            && !row.unschedulable()
        {
            row.next_pod = Some(SchedulingResult::Refused(AdmissionRefusal::Reported(
                failure,
            )));
        }
    }
    snapshot.simulate(|snapshot| {
        for (name, row) in &mut collector.rows {
            if row.needs_restart && !row.runs_where_it_should && !row.unschedulable() {
                let recoveries = snapshot.replace_together(pods_of(name));
                let results = recoveries
                    .iter()
                    .filter_map(|(_, recovery)| recovery.scheduling());
                row.all_moved = SchedulingResult::worst(results.cloned());
            }
        }
    });
    for (name, controller) in &snapshot.objects.workloads {
        if !collector.rows.contains_key(name)
            && collector.pick.has_workload(name)
            && let Some(row) = podless_row(name, controller, snapshot, collector.rules)
            && (row.unschedulable() || !row.violations.is_empty())
        {
            collector.rows.insert(name.clone(), row);
        }
    }
}

pub(super) fn podless_row(
    name: &WorkloadName,
    controller: &Workload,
    snapshot: &ClusterSnapshot,
    rules: &Rules,
) -> Option<WorkloadRow> {
    let mut object: Value = serde_json::from_str(controller.podless.as_ref()?).ok()?;
    let kind = KINDS.iter().find(|kind| kind.name == name.kind)?;
    object["apiVersion"] = kind.api_version.into();
    object["kind"] = kind.name.into();
    let workload = ManifestWorkload::from_object(&object, &name.namespace, "").ok()??;
    let in_scope = rules.covering(&name.namespace).is_some();
    let explained = manifest::explain(&workload, &Manifests::default(), rules).ok()?;

    // Berth's own refusal may be out of date, and the rules say whether it holds.
    let reported = controller
        .failure
        .clone()
        .filter(|failure| !failure.contains(PODS_ENTRY));
    let next = explained.replacement(&workload)?;
    let violations = snapshot.violations(&next.requirements, None);
    let scheduling = match (snapshot.ask(&next), reported) {
        (refused @ SchedulingResult::Refused(_), _) => refused,
        (_, Some(failure)) => SchedulingResult::Refused(AdmissionRefusal::Reported(failure)),
        (scheduling, None) => scheduling,
    };
    let mut row = WorkloadRow::new(name.clone());
    row.state = match scheduling {
        _ if !in_scope => SyncState::OutOfScope,
        SchedulingResult::Refused(_) => SyncState::Refused,
        _ => SyncState::InSync,
    };
    row.in_sync = row.state.is_in_sync();
    row.not_ready_seconds = explained.not_ready.result.after;
    row.unreachable_seconds = explained.unreachable.result.after;
    row.pool = explained.placement.result.pool;
    row.next_pod = Some(scheduling);
    row.set_violations(violations);
    Some(row)
}

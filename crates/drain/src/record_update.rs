//! Keeps each node's `DrainRecord` current, and no larger than the workloads that exist.

use std::collections::{BTreeMap, BTreeSet};

use berth_scheduler::ClusterSnapshot;
use jiff::Timestamp;

use crate::action::{ActionKind, PodAction};
use crate::availability::Availabilities;
use crate::context::DrainContext;
use crate::drain_record::{DrainRecord, DrainRecords};
use crate::plan::EvictionPlan;
use crate::pod::DrainPod;
use crate::returning_pods;
use crate::step_clock::StepClock;

/// The records for this step, and the workloads that may return.
pub(super) fn next_records(
    plan: &EvictionPlan,
    workloads: &Availabilities,
    snapshot: &ClusterSnapshot,
    context: &DrainContext<'_>,
    clock: &StepClock,
) -> (DrainRecords, Vec<String>) {
    let records = context.records.values();
    let evicted: BTreeSet<&String> = records.flat_map(|record| record.evictions.keys()).collect();
    let mut may_return = Vec::new();
    let mut live = BTreeSet::new();
    for key in evicted {
        let Some(workload) = snapshot.workload_stored_as(key) else {
            continue;
        };
        if returning_pods::may_return(&workload, snapshot, context, clock) {
            may_return.push(key.clone());
            live.insert(key.clone());
        } else if !snapshot.pods_of(&workload).is_empty() {
            live.insert(key.clone());
        }
    }
    live.extend(workloads.keys().map(ToString::to_string));

    let kept = |counts: &BTreeMap<String, usize>| {
        let mut counts = counts.clone();
        counts.retain(|key, _| live.contains(key));
        counts
    };
    let mut records = DrainRecords::new();
    for (node, old) in context.records {
        let record = DrainRecord {
            draining_since: old.draining_since,
            evictions: kept(&old.evictions),
            replicas: kept(&old.replicas),
            held_since: BTreeMap::new(),
        };
        records.insert(node.clone(), record);
    }
    for pod in plan.leaving() {
        keep_hold(&mut records, pod, context);
    }
    for pod in plan.evict.iter().filter(|pod| pod.is_at_stake()) {
        let (Some(record), Some(workload)) =
            (records.get_mut(&pod.node), workloads.get(&pod.workload))
        else {
            continue;
        };
        // Both are stored before the eviction, so that a restart just after it misses neither.
        if pod.may_return() {
            record
                .evictions
                .entry(pod.workload.to_string())
                .or_default();
        }
        let is_kept_up = workload.is_protected() && context.options.avoids_downtime();
        if !workload.is_owner_known && (is_kept_up || pod.may_return()) {
            record
                .replicas
                .entry(pod.workload.to_string())
                .or_insert(workload.replicas);
        }
    }
    (records, may_return)
}

pub(super) fn note_hold(records: &mut DrainRecords, pod: &DrainPod, since: Timestamp) {
    if let Some(record) = records.get_mut(&pod.node) {
        record
            .held_since
            .insert(pod.workload.to_string(), since.as_second());
    }
}

/// A hold's clock runs on while its pod waits for something else.
fn keep_hold(records: &mut DrainRecords, pod: &DrainPod, context: &DrainContext<'_>) {
    let old = context
        .records
        .get(&pod.node)
        .filter(|old| !old.held_since.is_empty());
    let hold = old.and_then(|old| old.held_since.get_key_value(&pod.workload.to_string()));
    if let (Some((key, since)), Some(record)) = (hold, records.get_mut(&pod.node)) {
        record.held_since.insert(key.clone(), *since);
    }
}

/// Notes that `action` has removed its pod.
pub fn note_removal(records: &mut DrainRecords, action: &PodAction) {
    let pod = &action.pod;
    // The wait for a sibling was not in vain, so the workload's next pod gets a whole hold.
    if pod.ready
        && matches!(
            action.kind,
            ActionKind::Evict {
                guard: Some(_),
                after_hold: false,
                ..
            }
        )
    {
        let key = pod.workload.to_string();
        for record in records.values_mut() {
            record.held_since.remove(&key);
        }
    }
    if pod.may_return()
        && !pod.finished
        && let Some(record) = records.get_mut(&pod.node)
    {
        let count = record
            .evictions
            .entry(pod.workload.to_string())
            .or_default();
        *count = count.saturating_add(1);
    }
}

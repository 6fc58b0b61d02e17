//! Pods summed up by workload as they go by, so that memory follows workloads rather than pods.

use std::collections::{BTreeMap, BTreeSet};

use berth_admission::decide::{
    AppliedRecord, Decision, InPlaceUpdate, Reason, Rules, SchedulingFields, update_in_place,
};
use berth_admission::model::pod::PodRef;
use berth_admission::policy::{Policy, Subject};
use berth_scheduler::{AddedSelector, WorkloadName};

use super::{PodFilter, SyncState, TargetNodes, WorkloadRow};

const MAX_NOTES: usize = 8;

pub struct WorkloadCollector<'r> {
    pub(super) rules: &'r Rules,
    pub(super) pick: PodFilter,
    pub(super) rows: BTreeMap<WorkloadName, WorkloadRow>,
    /// By policy, the components that some pod is in.
    pub(super) used: BTreeMap<String, BTreeSet<String>>,
}

impl<'r> WorkloadCollector<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self {
            rules,
            pick: PodFilter::default(),
            rows: BTreeMap::new(),
            used: BTreeMap::new(),
        }
    }

    pub fn picking(self, pick: &PodFilter) -> Self {
        Self {
            pick: pick.clone(),
            ..self
        }
    }

    pub fn is_picked(&self, pod: PodRef<'_>) -> bool {
        self.pick.has(pod.metadata)
    }

    /// For when the policies could not be read, so that the rules held none.
    pub fn forget_standings(&mut self) {
        for row in self
            .rows
            .values_mut()
            .filter(|row| row.state == SyncState::OutOfScope)
        {
            row.state = if row.workload.kind == "DaemonSet" {
                SyncState::Exempt
            } else {
                SyncState::Unknown
            };
            row.in_sync = row.state.is_in_sync();
        }
    }

    /// By namespace, kind and name.
    pub fn rows(&self) -> impl Iterator<Item = &WorkloadRow> {
        self.rows.values()
    }

    pub fn into_rows(self) -> Vec<WorkloadRow> {
        self.rows.into_values().collect()
    }

    pub fn add(&mut self, pod: PodRef<'_>) {
        if pod.is_alive() && self.is_picked(pod) {
            self.rules.afresh(pod, |decision, covering| {
                self.count(pod, decision, covering)
            });
        }
    }

    fn count(&mut self, pod: PodRef<'_>, decision: &Decision<'_>, covering: Option<&[&Policy]>) {
        self.mark_used(pod, covering.unwrap_or_default());
        let update = covering.is_some().then(|| update_in_place(decision));
        let needs_restart = update.as_ref().is_some_and(|update| update.needs_restart);
        let applied = AppliedRecord::of(pod).unwrap_or_default().held_by(pod);
        let sync_state = sync_state(decision, update.as_ref(), &applied);
        let actual = SchedulingFields::of(pod.spec);

        let row = self.row(pod);
        row.pods += 1;
        row.applied_by.extend(applied.policies().cloned());
        let waits = actual.waits();
        row.not_ready_seconds = row.not_ready_seconds.max(waits.not_ready);
        row.unreachable_seconds = row.unreachable_seconds.max(waits.unreachable);
        row.replace_after_seconds = row.replace_after_seconds.max(decision.replace_after);
        row.hold_eviction_seconds = row.hold_eviction_seconds.max(decision.hold_eviction);
        if let Some(why) = why_pending(pod, &applied) {
            row.pods_pending += 1;
            row.why_pending = why;
        }
        if needs_restart {
            row.due = TargetNodes::of(decision);
        }
        if row.pool.is_none() {
            row.pool = pool(decision, &applied, needs_restart).map(String::from);
        }
        if !sync_state.is_in_sync() {
            row.pods_out_of_sync += 1;
            row.due_waits = Some(decision.draft.scheduling().waits());
            if row.changes.is_empty() || (needs_restart && !row.needs_restart) {
                row.changes = actual.changes_to(&decision.draft.scheduling());
                row.changes_in_place = update.map_or_else(Vec::new, |update| {
                    let patched = SchedulingFields {
                        tolerations: update.tolerations,
                        ..actual.clone()
                    };
                    actual.changes_to(&patched)
                });
            }
        }
        row.needs_restart |= needs_restart;
        row.state = row.state.max(sync_state);
        row.in_sync = row.state.is_in_sync();
        for note in &decision.notes {
            if row.notes.len() < MAX_NOTES && !row.notes.contains(note) {
                row.notes.push(note.clone());
            }
        }
    }

    fn row(&mut self, pod: PodRef<'_>) -> &mut WorkloadRow {
        let entry = self.rows.entry(WorkloadName::of_pod(pod.metadata));
        entry.or_insert_with_key(|workload| WorkloadRow::new(workload.clone()))
    }

    fn mark_used(&mut self, pod: PodRef<'_>, covering: &[&Policy]) {
        let subject = Subject::new(pod);
        for policy in covering {
            for component in &policy.spec.components {
                if subject.is_in(component) {
                    let used = self.used.entry(policy.name.clone()).or_default();
                    used.insert(component.name.clone());
                }
            }
        }
    }
}

/// None unless Berth placed the pod, and the scheduler has found no node for it.
fn why_pending(pod: PodRef<'_>, applied: &AppliedRecord) -> Option<String> {
    let record = applied.placement.first()?;
    if !pod.spec.node_name.is_empty() {
        return None;
    }
    let placed = match AddedSelector::of(applied) {
        Some(added_selector) => added_selector.to_string(),
        None => format!("policy {} placed it", record.policy),
    };
    Some(format!(
        "{placed}, and the scheduler says: {}",
        pod.status().unschedulable()?
    ))
}

fn sync_state(
    decision: &Decision<'_>,
    update: Option<&InPlaceUpdate<'_>>,
    applied: &AppliedRecord,
) -> SyncState {
    let has = |reason: Reason| decision.notes.iter().any(|note| note.reason == reason);
    let Some(update) = update else {
        return SyncState::OutOfScope;
    };
    let is_settled = update.patch.is_empty() && !update.needs_restart;
    if decision.draft.pod.metadata.has_daemon_set() || has(Reason::MirrorPod) {
        SyncState::Exempt
    } else if has(Reason::Denied) {
        SyncState::Refused
    } else if is_settled && has(Reason::DaemonSetPod) {
        SyncState::Exempt
    } else if is_settled {
        SyncState::InSync
    } else if applied.is_empty() || (applied.unseen && update.patch.is_empty()) {
        SyncState::Missed
    } else {
        SyncState::Outdated
    }
}

/// The pool that the pod is really in, which is today's only if it needs no restart.
fn pool<'a>(
    decision: &Decision<'a>,
    applied: &'a AppliedRecord,
    needs_restart: bool,
) -> Option<&'a str> {
    if !needs_restart && decision.pool().is_some() {
        return decision.pool();
    }
    let mut records = applied.placement.iter();
    let record =
        records.find(|record| !record.node_selector.is_empty() || !record.preferred.is_empty())?;
    (!record.pool.is_empty()).then_some(&record.pool)
}

//! Pods summed up by workload as they go by, so that memory follows workloads rather than pods.

use std::collections::{BTreeMap, BTreeSet};

use super::{Standing, WorkloadRow, fits};
use crate::domain::decide::{Amendment, Decision, Reason, Rules, Scheduling, Stamp, amend};
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Labelled, Node};
use crate::domain::policy::{Policy, Subject};

const MAX_NOTES: usize = 8;

/// A StatefulSet's pod that can't finish leaving.
pub(super) struct Stuck {
    pub pod: String,
    pub node: String,
}

pub struct Tally<'r> {
    pub(super) rules: &'r Rules,
    /// None if they may not be read.
    nodes: Option<&'r [Node]>,
    /// By namespace, kind and name.
    rows: BTreeMap<(String, String, String), WorkloadRow>,
    /// By policy, the components that some pod is in.
    pub(super) used: BTreeMap<String, BTreeSet<String>>,
    pub(super) stuck: Vec<Stuck>,
}

impl<'r> Tally<'r> {
    pub fn new(rules: &'r Rules, nodes: Option<&'r [Node]>) -> Self {
        Self {
            rules,
            nodes,
            rows: BTreeMap::new(),
            used: BTreeMap::new(),
            stuck: Vec::new(),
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
        if pod.is_alive() {
            self.rules.afresh(pod, |decision, covering| {
                self.count(pod, decision, covering)
            });
        } else if let Some(stuck) = self.stuck_on(pod) {
            self.stuck.push(stuck);
        }
    }

    fn count(&mut self, pod: PodRef<'_>, decision: &Decision<'_>, covering: Option<&[&Policy]>) {
        self.mark_used(pod, covering.unwrap_or_default());
        let amendment = covering.is_some().then(|| amend(decision));
        let needs_restart = amendment
            .as_ref()
            .is_some_and(|amendment| amendment.needs_restart);
        let stamp = Stamp::of(pod).unwrap_or_default().held_by(pod);
        let standing = standing(decision, amendment.as_ref(), &stamp);
        let actual = Scheduling::of(pod.spec);
        let unmet_selector = self.unmet_selector(pod, &stamp, &actual);

        let row = self.row(pod);
        row.pods += 1;
        let waits = actual.waits();
        row.not_ready_seconds = row.not_ready_seconds.max(waits.not_ready);
        row.unreachable_seconds = row.unreachable_seconds.max(waits.unreachable);
        if row.unmet_selector.is_none() {
            row.unmet_selector = unmet_selector;
        }
        if row.pool.is_none() {
            row.pool = pool(decision, &stamp, needs_restart).map(String::from);
        }
        if !standing.is_in_sync() {
            row.pods_out_of_sync += 1;
            if row.changes.is_empty() || (needs_restart && !row.needs_restart) {
                row.changes = actual.changes_to(&decision.draft.scheduling());
            }
        }
        row.needs_restart |= needs_restart;
        row.state = row.state.max(standing);
        row.in_sync = row.state.is_in_sync();
        for note in &decision.notes {
            if row.notes.len() < MAX_NOTES && !row.notes.contains(note) {
                row.notes.push(note.clone());
            }
        }
    }

    fn row(&mut self, pod: PodRef<'_>) -> &mut WorkloadRow {
        let namespace = &*pod.metadata.namespace;
        let (kind, name) = pod.metadata.workload();
        let key = (namespace.into(), kind.into(), name.into());
        self.rows
            .entry(key)
            .or_insert_with(|| WorkloadRow::new(kind, namespace, name))
    }

    fn stuck_on(&self, pod: PodRef<'_>) -> Option<Stuck> {
        let metadata = pod.metadata;
        if metadata.controller()?.kind != "StatefulSet" || metadata.deletion_timestamp.is_empty() {
            return None;
        }
        let node = self
            .nodes?
            .iter()
            .find(|node| !node.ready && pod.spec.node_name == node.name.as_str())?;
        Some(Stuck {
            pod: format!("{}/{}", metadata.namespace, metadata.name),
            node: node.name.clone(),
        })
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

    fn unmet_selector(
        &self,
        pod: PodRef<'_>,
        stamp: &Stamp,
        actual: &Scheduling<'_>,
    ) -> Option<String> {
        let record = stamp
            .placement
            .iter()
            .find(|record| !record.node_selector.is_empty())?;
        if !pod.spec.node_name.is_empty() || self.nodes?.iter().any(|node| fits(actual, node)) {
            return None;
        }
        let mut own = String::new();
        for (key, value) in actual.node_selector.iter() {
            if record.node_selector.label(key).is_none() {
                own += &format!("{key}={value} and ");
            }
        }
        Some(format!(
            "{own}{} from policy {}",
            record.node_selector, record.policy
        ))
    }
}

fn standing(decision: &Decision<'_>, amendment: Option<&Amendment<'_>>, stamp: &Stamp) -> Standing {
    let has = |reason: Reason| decision.notes.iter().any(|note| note.reason == reason);
    let Some(amendment) = amendment else {
        return Standing::OutOfScope;
    };
    let is_settled = amendment.patch.is_empty() && !amendment.needs_restart;
    if decision.draft.pod.metadata.has_daemon_set() || has(Reason::MirrorPod) {
        Standing::Exempt
    } else if has(Reason::Denied) {
        Standing::Refused
    } else if is_settled && has(Reason::DaemonSetPod) {
        Standing::Exempt
    } else if is_settled {
        Standing::InSync
    } else if stamp.is_empty() {
        Standing::Missed
    } else {
        Standing::Outdated
    }
}

/// The pool that the pod is really in, which is today's only if it needs no restart.
fn pool<'a>(decision: &Decision<'a>, stamp: &'a Stamp, needs_restart: bool) -> Option<&'a str> {
    if !needs_restart && decision.pool().is_some() {
        return decision.pool();
    }
    let mut records = stamp.placement.iter();
    let record =
        records.find(|record| !record.node_selector.is_empty() || !record.preferred.is_empty())?;
    (!record.pool.is_empty()).then_some(&record.pool)
}

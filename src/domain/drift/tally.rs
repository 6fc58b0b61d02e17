//! Pods summed up by workload as they go by, so that memory follows workloads rather than pods.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Rules, fits, is_alive};
use crate::domain::decide::{Amendment, Decision, Note, Reason, Scheduling, Stamp, amend};
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Labelled, Node, Wait};
use crate::domain::policy::{Policy, Subject};

const MAX_NOTES: usize = 8;

/// How a pod stands to the policy. A workload is in the last state that any of its pods is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    OutOfScope,
    /// A DaemonSet's pod, or a mirror pod.
    Exempt,
    InSync,
    Outdated,
    Missed,
    /// Today's policy would not admit it.
    Refused,
}

impl State {
    pub fn is_in_sync(self) -> bool {
        self <= Self::InSync
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub in_sync: bool,
    pub state: State,
    pub pods: usize,
    pub pods_out_of_sync: usize,
    /// The longest among its pods.
    pub not_ready_seconds: Wait,
    pub unreachable_seconds: Wait,
    pub pool: Option<String>,
    pub needs_restart: bool,
    /// What it would take to bring one of its pods into line.
    pub changes: Vec<String>,
    pub notes: Vec<Note>,
    /// The selector from Berth for which a Pending pod finds no node.
    #[serde(skip)]
    pub unmet_selector: Option<String>,
}

impl Row {
    pub fn longest_wait(&self) -> Wait {
        self.not_ready_seconds.max(self.unreachable_seconds)
    }

    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }
}

pub struct Tally<'r> {
    pub(super) rules: &'r Rules,
    /// None if they may not be read.
    nodes: Option<&'r [Node]>,
    rows: BTreeMap<[String; 3], Row>,
    /// By policy, the components that some pod is in.
    pub(super) used: BTreeMap<String, BTreeSet<String>>,
    /// StatefulSets' pods that can't finish leaving, each with its node.
    pub(super) stuck: Vec<(String, String)>,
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
    pub fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.values()
    }

    /// Counts `pod`, and hands `mend` what can be changed on it in place, if anything.
    pub fn add(&mut self, pod: PodRef<'_>, mend: impl FnOnce(Amendment<'_>)) {
        if !is_alive(pod) {
            return self.stuck.extend(self.stuck_on(pod));
        }
        self.rules.afresh(pod, |decision, covering| {
            self.mark_used(pod, covering.unwrap_or_default());
            let amendment = covering.map(|_| amend(decision));
            let stamp = Stamp::of(pod)
                .map(|stamp| stamp.held_by(pod))
                .filter(|stamp| !stamp.is_empty());
            let state = state(decision, amendment.as_ref(), stamp.is_some());
            let actual = Scheduling::of(pod.spec);
            let unmet_selector = stamp
                .as_ref()
                .and_then(|stamp| self.unmet_selector(pod, stamp, &actual));

            let row = self.row(pod);
            row.pods += 1;
            let waits = actual.waits();
            row.not_ready_seconds = row.not_ready_seconds.max(waits.not_ready);
            row.unreachable_seconds = row.unreachable_seconds.max(waits.unreachable);
            row.unmet_selector = row.unmet_selector.take().or(unmet_selector);
            let needs_restart = amendment
                .as_ref()
                .is_some_and(|amendment| amendment.needs_restart);
            row.pool = row
                .pool
                .take()
                .or_else(|| pool(decision, stamp, needs_restart));
            if !state.is_in_sync() {
                row.pods_out_of_sync += 1;
                if row.changes.is_empty() || (needs_restart && !row.needs_restart) {
                    row.changes = actual.changes_to(&decision.draft.scheduling());
                }
            }
            row.needs_restart |= needs_restart;
            row.state = row.state.max(state);
            row.in_sync = row.state.is_in_sync();
            for note in &decision.notes {
                if row.notes.len() < MAX_NOTES && !row.notes.contains(note) {
                    row.notes.push(note.clone());
                }
            }
            if let Some(amendment) = amendment.filter(|amendment| !amendment.patch.is_empty()) {
                mend(amendment);
            }
        });
    }

    fn row(&mut self, pod: PodRef<'_>) -> &mut Row {
        let (kind, name) = pod.metadata.workload();
        let key = [&*pod.metadata.namespace, kind, name].map(String::from);
        self.rows
            .entry(key)
            .or_insert_with_key(|[namespace, kind, name]| Row {
                kind: kind.clone(),
                namespace: namespace.clone(),
                name: name.clone(),
                in_sync: true,
                state: State::OutOfScope,
                pods: 0,
                pods_out_of_sync: 0,
                not_ready_seconds: Wait::Seconds(0),
                unreachable_seconds: Wait::Seconds(0),
                pool: None,
                needs_restart: false,
                changes: Vec::new(),
                notes: Vec::new(),
                unmet_selector: None,
            })
    }

    fn stuck_on(&self, pod: PodRef<'_>) -> Option<(String, String)> {
        let metadata = pod.metadata;
        metadata.controller().filter(|owner| {
            owner.kind == "StatefulSet" && !metadata.deletion_timestamp.is_empty()
        })?;
        let node = self
            .nodes?
            .iter()
            .find(|node| !node.ready && pod.spec.node_name == node.name.as_str())?;
        Some((
            format!("{}/{}", metadata.namespace, metadata.name),
            node.name.clone(),
        ))
    }

    fn mark_used(&mut self, pod: PodRef<'_>, covering: &[&Policy]) {
        let subject = Subject::new(pod);
        for policy in covering {
            for component in policy
                .spec
                .components
                .iter()
                .filter(|component| subject.is_in(component))
            {
                self.used
                    .entry(policy.name.clone())
                    .or_default()
                    .insert(component.name.clone());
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
        let stuck =
            pod.spec.node_name.is_empty() && !self.nodes?.iter().any(|node| fits(actual, node));
        let own = actual
            .node_selector
            .iter()
            .filter(|(key, _)| record.node_selector.label(key).is_none());
        let own: String = own
            .map(|(key, value)| format!("{key}={value} and "))
            .collect();
        stuck.then(|| {
            format!(
                "{own}{} from policy {}",
                record.node_selector, record.policy
            )
        })
    }
}

fn state(decision: &Decision<'_>, amendment: Option<&Amendment<'_>>, stamped: bool) -> State {
    let has = |reason: Reason| decision.notes.iter().any(|note| note.reason == reason);
    match amendment {
        None => State::OutOfScope,
        _ if has(Reason::DaemonSetPod) || has(Reason::MirrorPod) => State::Exempt,
        _ if has(Reason::Denied) => State::Refused,
        Some(amendment) if amendment.patch.is_empty() && !amendment.needs_restart => State::InSync,
        _ if stamped => State::Outdated,
        _ => State::Missed,
    }
}

/// The pool that the pod is really in, which is today's only if it needs no restart.
fn pool(decision: &Decision<'_>, stamp: Option<Stamp>, needs_restart: bool) -> Option<String> {
    let stamped = || {
        let mut records = stamp?.placement.into_iter();
        records
            .find(|record| !record.node_selector.is_empty() || !record.preferred.is_empty())
            .map(|record| record.pool)
    };
    decision
        .pool()
        .filter(|_| !needs_restart)
        .map(String::from)
        .or_else(stamped)
        .filter(|pool| !pool.is_empty())
}

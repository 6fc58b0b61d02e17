//! A decision while it is made, and once it is: the edits, their record, and the reasons.

use super::{AppliedRecord, Draft, Note, Reason, patch};
use crate::model::Patch;
use crate::model::pod::PodRef;
use crate::policy::{OnConflict, Resolution};

#[derive(Clone)]
pub struct Decision<'a> {
    pub draft: Draft<'a>,
    pub applied: AppliedRecord,
    pub notes: Vec<Note>,
    pub resolution: Resolution<'a>,
    /// Whether the resolution's placement was carried out.
    pub placed: bool,
    /// A pod that arrives with `berth.dev/applied` keeps it, even if empty, so that its updates still
    /// reach Berth and the same manifest can be applied again.
    pub(super) keeps_applied_record: bool,
    /// Whether the pod's own spec names its node.
    pub(super) bound: bool,
    /// Whether the pod exists, and has a selector or a required affinity from Berth.
    pub(super) runs_with_selector: bool,
    /// Whether it has opted out of a wait, and its policy lets it.
    pub skips_failover: bool,
    pub(super) skips_spread: bool,
    /// After so many seconds of its node's silence, the pod gets a replacement. It is not written to the pod.
    pub replace_after: Option<i64>,
    /// For so many seconds at most, an eviction waits for the replacement. Nor is this written.
    pub hold_eviction: Option<i64>,
}

impl<'a> Decision<'a> {
    pub fn unchanged(pod: PodRef<'a>) -> Self {
        Self {
            draft: Draft::new(pod),
            applied: AppliedRecord::default(),
            notes: Vec::new(),
            resolution: Resolution::default(),
            placed: false,
            keeps_applied_record: false,
            bound: false,
            runs_with_selector: false,
            skips_failover: false,
            skips_spread: false,
            replace_after: None,
            hold_eviction: None,
        }
    }

    pub(super) fn has_space_for_record(&self) -> bool {
        /// Below this there is space for any `berth.dev/applied` that a valid policy gives, so none need be encoded.
        const ROOMY: usize = 32 * 1024;
        let metadata = self.draft.pod.metadata;
        let used: usize = metadata
            .annotations
            .iter()
            .map(|(key, raw)| key.len() + raw.get().len())
            .sum();
        used < ROOMY
            || self.applied.is_empty()
            || metadata.has_capacity_for(super::applied_record::ANNOTATION, &self.applied.encode())
    }

    pub fn is_refused(&self) -> bool {
        self.notes.iter().any(|note| note.reason == Reason::Denied)
    }

    /// Drops every edit, what was taken back included. A refusal changes nothing, for any caller.
    pub(super) fn abandon(&mut self, applied: Option<&AppliedRecord>) {
        self.draft = Draft::new(self.draft.pod);
        self.applied = applied.cloned().unwrap_or_default();
        self.placed = false;
    }

    pub fn refusal(&self) -> Option<String> {
        let denials = self
            .notes
            .iter()
            .filter(|note| note.reason == Reason::Denied);
        denials
            .map(|note| note.message.clone())
            .reduce(|all, next| format!("{all}; {next}"))
    }

    /// The pool that the pod was placed in.
    pub fn pool(&self) -> Option<&'a str> {
        if !self.placed {
            return None;
        }
        self.resolution.placement?.pool
    }

    /// The JSON Patch that carries the decision out on a new pod.
    pub fn patch(&self) -> Patch {
        if self.keeps_applied_record || !self.applied.is_empty() {
            patch::of_draft(&self.draft, Some(&self.applied.encode()))
        } else {
            patch::of_draft(&self.draft, None)
        }
    }

    pub(super) fn note(&mut self, reason: Reason, message: impl AsRef<str>) {
        let note = reason.note(message);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The pod's own value stands, or under `Deny` the pod is refused. A pod that names its node
    /// is never refused, so that `kubectl debug node` works.
    pub(super) fn conflict(
        &mut self,
        on_conflict: OnConflict,
        reason: Reason,
        what: &str,
        result: &str,
    ) {
        if on_conflict == OnConflict::Deny && !self.bound {
            self.note(Reason::Denied, what);
        } else {
            self.note(reason, format!("{what}; {result}"));
        }
    }
}

//! The fields that decide where a pod runs and how long it stays, and their differences in words.

use std::collections::HashSet;

use super::spread_fields::SpreadFields;
use crate::model::affinity::{NodeAffinity, Preference};
use crate::model::pod::PodSpecView;
use crate::model::{Failure, Labelled, Labels, PerFailure, Toleration, Wait};
use crate::reserve::EntryFields;
use crate::wording::listed;

#[derive(Clone, Debug)]
pub struct SchedulingFields<'a> {
    pub tolerations: Vec<Toleration<'a>>,
    pub node_selector: Labels,
    pub preferences: Vec<&'a Preference>,
    /// Read only for its required terms.
    pub affinity: &'a NodeAffinity,
    pub spread: SpreadFields<'a>,
}

impl<'a> SchedulingFields<'a> {
    pub fn of(spec: &'a PodSpecView<'a>) -> Self {
        Self {
            tolerations: spec.tolerations.iter().map(Toleration::borrowed).collect(),
            node_selector: Labels::from(&spec.node_selector),
            preferences: spec.preferences().iter().collect(),
            affinity: spec.node_affinity().unwrap_or(NodeAffinity::NONE),
            spread: SpreadFields::of(spec),
        }
    }

    pub fn entry_fields<'s>(&'s self, node_name: &'s str) -> EntryFields<'s> {
        EntryFields {
            node_name,
            tolerations: &self.tolerations,
            node_selector: &self.node_selector,
            affinity: Some(self.affinity),
        }
    }

    pub fn waits(&self) -> PerFailure<Wait> {
        PerFailure::from_fn(|failure| failure.evicts_after(&self.tolerations))
    }

    /// What it takes to get from this to `other`, each step beginning with a verb.
    pub fn changes_to(&self, other: &SchedulingFields<'_>) -> Vec<String> {
        // `placement_changes_to` has the selector and the affinity.
        let Self {
            tolerations,
            node_selector: _,
            preferences: _,
            affinity: _,
            spread,
        } = self;
        let mut changes = Vec::new();
        for failure in Failure::BOTH {
            let from = failure.evicts_after(tolerations);
            let to = failure.evicts_after(&other.tolerations);
            if from != to {
                changes.push(format!(
                    "change the {} wait from {from} to {to}",
                    failure.name()
                ));
            }
        }
        changes.extend(self.placement_changes_to(other));
        changes.extend(spread.changes_to(&other.spread));
        changes
    }

    pub fn placement_changes_to(&self, other: &SchedulingFields<'_>) -> Vec<String> {
        let mut changes = Vec::new();
        for added in other.placement_beyond(self) {
            changes.push(format!("add {added}"));
        }
        for dropped in self.placement_beyond(other) {
            changes.push(format!("drop {dropped}"));
        }
        changes
    }

    /// What this has and `other` lacks, in a phrase for each field.
    fn placement_beyond(&self, other: &SchedulingFields<'_>) -> Vec<String> {
        let mut phrases = Vec::new();
        let mut report = |what: &str, items: Vec<String>| {
            if !items.is_empty() {
                phrases.push(format!("{what} {}", listed(items)));
            }
        };
        let labels = self
            .node_selector
            .iter()
            .filter(|(key, value)| other.node_selector.label(key) != Some(value))
            .map(|(key, value)| format!("{key}={value}"));
        report("nodeSelector", labels.collect());

        let [ours, theirs] = [self, other].map(|fields| fields.affinity.in_every_term());
        let required = ours.difference(&theirs).map(ToString::to_string);
        report("required node affinity", required.collect());

        let terms = self
            .preferences
            .iter()
            .filter(|term| !other.preferences.contains(term))
            .map(|term| listed(&term.preference.match_expressions));
        report("a preference for", terms.collect());

        let theirs: HashSet<_> = other.tolerations.iter().collect();
        let is_wait = |t: &Toleration<'_>| Failure::BOTH.iter().any(|failure| failure.named_by(t));
        let tolerations = self
            .tolerations
            .iter()
            .filter(|t| !is_wait(t) && !theirs.contains(t))
            .map(Toleration::brief);
        report("toleration", tolerations.collect());
        phrases
    }
}

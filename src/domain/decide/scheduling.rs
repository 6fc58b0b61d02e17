//! The fields that decide where a pod runs and how long it stays, and their differences in words.

use std::collections::HashSet;

use crate::domain::model::affinity::{NodeAffinity, Preference};
use crate::domain::model::pod::PodSpecView;
use crate::domain::model::{Failure, Labelled, Labels, PerFailure, Toleration, Wait};
use crate::domain::wording::listed;

#[derive(Clone, Debug)]
pub struct Scheduling<'a> {
    pub tolerations: Vec<Toleration<'a>>,
    pub node_selector: Labels,
    pub preferences: Vec<&'a Preference>,
    /// Read only for its required terms, which Berth never edits.
    pub affinity: Option<&'a NodeAffinity>,
}

impl<'a> Scheduling<'a> {
    pub fn of(spec: &'a PodSpecView<'a>) -> Self {
        Self {
            tolerations: spec.tolerations.iter().map(Toleration::borrowed).collect(),
            node_selector: Labels::from(&spec.node_selector),
            preferences: spec.preferences().iter().collect(),
            affinity: spec.node_affinity(),
        }
    }

    pub fn waits(&self) -> PerFailure<Wait> {
        PerFailure::from_fn(|failure| failure.evicts_after(&self.tolerations))
    }

    /// What it takes to get from this to `other`, each step beginning with a verb.
    pub fn changes_to(&self, other: &Scheduling<'_>) -> Vec<String> {
        let mut changes = Vec::new();
        for failure in Failure::BOTH {
            let from = failure.evicts_after(&self.tolerations);
            let to = failure.evicts_after(&other.tolerations);
            if from != to {
                changes.push(format!(
                    "change the {} wait from {from} to {to}",
                    failure.name()
                ));
            }
        }
        changes.extend(self.placement_changes_to(other));
        changes
    }

    pub fn placement_changes_to(&self, other: &Scheduling<'_>) -> Vec<String> {
        let mut changes = Vec::new();
        for (verb, from, to) in [("add", self, other), ("drop", other, self)] {
            let mut report = |what: &str, items: Vec<String>| {
                changes.extend(
                    (!items.is_empty()).then(|| format!("{verb} {what} {}", listed(items))),
                );
            };
            let keys = to
                .node_selector
                .iter()
                .filter(|(key, value)| from.node_selector.label(key) != Some(value));
            report(
                "nodeSelector",
                keys.map(|(key, value)| format!("{key}={value}")).collect(),
            );
            let terms = to
                .preferences
                .iter()
                .filter(|term| !from.preferences.contains(term));
            report(
                "a preference for",
                terms
                    .map(|term| listed(&term.preference.match_expressions))
                    .collect(),
            );
            let had: HashSet<_> = from.tolerations.iter().collect();
            let for_placement =
                |t: &&Toleration<'_>| !Failure::BOTH.iter().any(|failure| failure.named_by(t));
            let tolerations = to
                .tolerations
                .iter()
                .filter(for_placement)
                .filter(|t| !had.contains(t));
            report("toleration", tolerations.map(Toleration::brief).collect());
        }
        changes
    }
}

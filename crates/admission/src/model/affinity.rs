//! Node affinity.

use serde::{Deserialize, Serialize};

use super::capped_collections::or_default;
use super::selector::Requirement;
use super::{Labelled, Labels};

pub const PREFERRED_FIELD: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<Required>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<Preference>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Required {
    #[serde(deserialize_with = "or_default")]
    pub node_selector_terms: Vec<Term>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
}

impl Term {
    /// An empty term matches no node.
    fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preference {
    pub weight: i64,
    #[serde(deserialize_with = "or_default")]
    pub preference: Term,
}

impl Preference {
    /// The strongest preference for nodes that have all of `labels`.
    pub fn for_labels(labels: &Labels) -> Self {
        Self {
            weight: 100,
            preference: Term {
                match_expressions: Requirement::of_labels(labels),
                match_fields: Vec::new(),
            },
        }
    }
}

impl NodeAffinity {
    /// The required terms that some node could meet.
    pub fn usable_terms(&self) -> impl Iterator<Item = &Term> {
        let required = self.required.iter();
        required
            .flat_map(|required| &required.node_selector_terms)
            .filter(|term| !term.is_empty())
    }

    pub fn preferences(&self) -> &[Preference] {
        self.preferred.as_deref().unwrap_or_default()
    }

    pub fn admits(&self, node_name: &str, labels: &impl Labelled) -> bool {
        self.required.is_none()
            || self.usable_terms().any(|term| {
                term.match_expressions.iter().all(|r| r.holds_on(labels))
                    && term
                        .match_fields
                        .iter()
                        .all(|r| r.holds_for(Some(node_name)))
            })
    }

    /// If no node with `labels` can meet this, a requirement that rules them out. Terms are
    /// alternatives, so each must be ruled out.
    pub fn contradiction(&self, labels: &impl Labelled) -> Option<&Requirement> {
        let fails = |r: &&Requirement| {
            labels
                .label(&r.key)
                .is_some_and(|value| !r.holds_for(Some(value)))
        };
        let mut first = None;
        for term in self.usable_terms() {
            let failing = term.match_expressions.iter().find(fails)?;
            first.get_or_insert(failing);
        }
        first
    }
}

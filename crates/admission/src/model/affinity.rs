//! Node affinity.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::capped_collections::or_default;
use super::selector::Requirement;
use super::{Labelled, Labels};

pub const REQUIRED_FIELD: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED_FIELD: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<Required>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<Preference>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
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

    pub fn of(match_expressions: Vec<Requirement>) -> Self {
        Self {
            match_expressions,
            match_fields: Vec::new(),
        }
    }

    fn means_the_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|term| BTreeSet::from_iter(&term.match_expressions));
        self.match_expressions.len() == other.match_expressions.len()
            && ours == theirs
            && self.match_fields == other.match_fields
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
            preference: Term::of(Requirement::of_labels(labels)),
        }
    }
}

impl NodeAffinity {
    pub const NONE: &Self = &Self {
        required: None,
        preferred: None,
    };

    /// The required terms, of which a node must meet one.
    pub fn terms(&self) -> &[Term] {
        self.required
            .as_ref()
            .map_or(&[], |required| &required.node_selector_terms)
    }

    /// The required terms that some node could meet.
    pub fn usable_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms().iter().filter(|term| !term.is_empty())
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

    /// Whether every node that this admits must meet `requirement`, by its very words.
    pub fn requires(&self, requirement: &Requirement) -> bool {
        self.required.is_some()
            && self
                .usable_terms()
                .all(|term| term.match_expressions.contains(requirement))
    }

    pub fn in_every_term(&self) -> BTreeSet<&Requirement> {
        let each = self
            .usable_terms()
            .map(|term| BTreeSet::from_iter(&term.match_expressions));
        each.reduce(|all, next| &all & &next).unwrap_or_default()
    }

    /// Narrows this to the nodes that meet `requirement`. A term beside the others would widen it.
    pub fn require(&mut self, requirement: &Requirement) {
        let Some(required) = &mut self.required else {
            let node_selector_terms = vec![Term::of(vec![requirement.clone()])];
            self.required = Some(Required {
                node_selector_terms,
            });
            return;
        };
        for term in required
            .node_selector_terms
            .iter_mut()
            .filter(|term| !term.is_empty())
        {
            term.match_expressions.push(requirement.clone());
        }
    }

    /// Undoes `require`.
    pub fn take_back(&mut self, requirement: &Requirement) {
        let Some(required) = &mut self.required else {
            return;
        };
        let before = required.node_selector_terms.len();
        required.node_selector_terms.retain_mut(|term| {
            let expressions = &mut term.match_expressions;
            let Some(index) = expressions.iter().rposition(|own| own == requirement) else {
                return true;
            };
            expressions.remove(index);
            !term.is_empty()
        });
        if before > 0 && required.node_selector_terms.is_empty() {
            self.required = None;
        }
    }

    /// The order of a term's expressions plays no part.
    pub fn has_the_terms_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.terms(), other.terms());
        ours.len() == theirs.len()
            && ours
                .iter()
                .zip(theirs)
                .all(|(a, b)| a == b || a.means_the_same_as(b))
    }
}

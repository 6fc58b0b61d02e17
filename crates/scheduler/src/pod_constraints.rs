//! A pod's host ports, pod affinity and anti-affinity, and topology spread constraints.

use berth_admission::model::capped_collections::or_default;
use berth_admission::model::selector::Requirement;
use berth_admission::model::{Labelled, Labels, Selector};
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq)]
pub struct HostPort {
    /// None for every address of the node.
    pub address: Option<String>,
    /// Such as `8080/TCP`.
    pub port: String,
}

/// A required term of pod affinity or anti-affinity.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    /// None selects no pod, and an empty one all.
    pub label_selector: Option<Selector>,
    #[serde(deserialize_with = "or_default")]
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: String,
    #[serde(deserialize_with = "or_default")]
    match_label_keys: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    mismatch_label_keys: Vec<String>,
}

impl PodTerm {
    /// With all that it leaves to its own pod written out.
    pub(super) fn of_pod(mut self, namespace: &str, labels: &Labels) -> Self {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            self.namespaces.push(namespace.into());
        }
        if let Some(selector) = &mut self.label_selector {
            narrow(selector, &self.match_label_keys, "In", labels);
            narrow(selector, &self.mismatch_label_keys, "NotIn", labels);
        }
        self
    }

    pub(super) fn needs_namespace_labels(&self) -> bool {
        let selector = self.namespace_selector.as_ref();
        selector.is_some_and(|selector| !selector.is_empty())
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        let selector = self.label_selector.as_ref();
        selector.is_some_and(|selector| selector.matches(labels))
    }
}

/// A topology spread constraint.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    pub max_skew: usize,
    pub min_domains: Option<usize>,
    pub topology_key: String,
    pub label_selector: Option<Selector>,
    when_unsatisfiable: String,
    node_affinity_policy: Option<String>,
    node_taints_policy: Option<String>,
    #[serde(deserialize_with = "or_default")]
    match_label_keys: Vec<String>,
}

impl Spread {
    /// With all that it leaves to its own pod written out. None if it is only a preference.
    pub(super) fn of_pod(mut self, labels: &Labels) -> Option<Self> {
        if let Some(selector) = &mut self.label_selector {
            narrow(selector, &self.match_label_keys, "In", labels);
        }
        (self.when_unsatisfiable == "DoNotSchedule").then_some(self)
    }

    pub fn set_honours_taints(&mut self, honours: bool) {
        if honours != self.honours_taints() {
            self.node_taints_policy = honours.then(|| "Honor".into());
        }
    }

    pub fn honours_affinity(&self) -> bool {
        self.node_affinity_policy.as_deref() != Some("Ignore")
    }

    pub fn honours_taints(&self) -> bool {
        self.node_taints_policy.as_deref() == Some("Honor")
    }
}

/// Newer API servers have done this to a stored pod already, and twice does no harm.
fn narrow(selector: &mut Selector, keys: &[String], operator: &str, labels: &Labels) {
    for key in keys {
        if let Some(value) = labels.label(key) {
            let own = Requirement::new(key, operator, &[value]);
            selector.match_expressions.push(own);
        }
    }
}

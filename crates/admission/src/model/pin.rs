//! Pods that their own selector or required affinity ties to one node, or to the control plane.

use super::affinity::{NodeAffinity, Term};
use super::node::{CONTROL_PLANE_LABELS, HOSTNAME_LABEL};
use super::selector::Requirement;

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Pin<'a> {
    #[display("the node {_0}")]
    Node(&'a str),
    #[display("the control plane")]
    ControlPlane,
}

impl<'a> Pin<'a> {
    /// `selected` gives the pod's own value for a key of its selector.
    pub fn of(
        selected: impl Fn(&str) -> Option<&'a str>,
        affinity: Option<&'a NodeAffinity>,
    ) -> Option<Self> {
        let terms = || affinity.into_iter().flat_map(NodeAffinity::usable_terms);
        let mut nodes = terms().map(only_node);
        // Terms are alternatives, so all must say the same.
        let first = nodes.next().flatten();
        let by_affinity = first.filter(|first| nodes.all(|other| other == Some(first)));
        if let Some(node) = selected(HOSTNAME_LABEL).or(by_affinity) {
            return Some(Self::Node(node));
        }
        let by_selector = CONTROL_PLANE_LABELS
            .iter()
            .any(|key| selected(key).is_some());
        let by_affinity = terms().next().is_some() && terms().all(needs_control_plane);
        (by_selector || by_affinity).then_some(Self::ControlPlane)
    }
}

fn only_node(term: &Term) -> Option<&str> {
    let by_label = term.match_expressions.iter();
    let by_label = by_label.filter(|requirement| requirement.key == HOSTNAME_LABEL);
    by_label.chain(&term.match_fields).find_map(only_value)
}

fn only_value(requirement: &Requirement) -> Option<&str> {
    match &requirement.values[..] {
        [value] if requirement.operator == "In" => Some(value),
        _ => None,
    }
}

fn needs_control_plane(term: &Term) -> bool {
    term.match_expressions.iter().any(|requirement| {
        CONTROL_PLANE_LABELS.contains(&requirement.key.as_str()) && !requirement.holds_for(None)
    })
}

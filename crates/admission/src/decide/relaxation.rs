//! Whether `nodeTaintsPolicy: Honor` helps a pod's hard spread.
//!
//! It takes a dead domain out of the count. But it also takes out the pods on every tainted node,
//! so a domain with a cordoned node may look empty, and then shuts the pod out of the others.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::model::affinity::NodeAffinity;
use crate::model::status::CLOCK_SKEW;
use crate::model::taint::UNREACHABLE;
use crate::model::{Failure, Labelled, Labels, Node, Toleration, Wait};

/// One hard constraint, with what its pod asks of a node.
pub struct HardSpread<'a> {
    pub topology_key: &'a str,
    pub honours_affinity: bool,
    pub node_selector: &'a Labels,
    pub affinity: Option<&'a NodeAffinity>,
    pub tolerations: &'a [Toleration<'a>],
}

impl HardSpread<'_> {
    /// `suspects` holds every node that is down, and `all` gives every node.
    pub fn gains_by_relaxing<'n, All: Iterator<Item = &'n Node>>(
        &self,
        suspects: impl Iterator<Item = &'n Node>,
        all: impl Fn() -> All,
        now: Timestamp,
    ) -> bool {
        let down = suspects.filter(|node| node.is_down());
        let down = Vec::from_iter(down.filter_map(|node| Some((self.domain(node)?, node))));
        let mut lost = BTreeSet::from_iter(down.iter().map(|(domain, _)| *domain));
        for node in all() {
            if lost.is_empty() {
                return false;
            }
            if node
                .labels
                .label(self.topology_key)
                .is_some_and(|domain| lost.contains(domain))
                && self.is_open(node)
                && let Some(domain) = self.domain(node)
            {
                lost.remove(domain);
            }
        }
        // An empty domain is the worst that a spread can meet, so from then on nothing can be lost.
        let empties = |(domain, node): &(&str, &Node)| {
            lost.contains(domain) && self.has_lost_its_pods(node, now)
        };
        !lost.is_empty() && (down.iter().any(empties) || !self.would_hide_pods(all))
    }

    /// None if the node doesn't count.
    fn domain<'n>(&self, node: &'n Node) -> Option<&'n str> {
        let domain = node.labels.label(self.topology_key)?;
        (!self.honours_affinity || node.is_selected_by(self.node_selector, self.affinity))
            .then_some(domain)
    }

    fn is_open(&self, node: &Node) -> bool {
        !node.is_down()
            && node
                .taints
                .iter()
                .all(|taint| !taint.repels() || taint.tolerated_by(self.tolerations))
    }

    /// The pod's siblings have its wait.
    fn has_lost_its_pods(&self, node: &Node, now: Timestamp) -> bool {
        let is_silent = node.taints.iter().any(|taint| taint.key == UNREACHABLE);
        let failure = if is_silent {
            Failure::Unreachable
        } else {
            Failure::NotReady
        };
        let down_for = node.changed_at.map_or(i64::MAX, |at| {
            (now.duration_since(at) + CLOCK_SKEW).as_secs()
        });
        node.is_fenced()
            || (node.is_marked_down()
                && failure.evicts_after(self.tolerations) <= Wait::Seconds(down_for))
    }

    /// Whether a domain that would still count has a node that would not, and that may hold a sibling.
    fn would_hide_pods<'n, All: Iterator<Item = &'n Node>>(&self, all: impl Fn() -> All) -> bool {
        let closed = all()
            .filter(|node| !self.is_open(node) && !node.is_joining && !node.is_control_plane());
        let partly_closed = BTreeSet::from_iter(closed.filter_map(|node| self.domain(node)));
        let open = all().filter(|node| self.is_open(node));
        open.filter_map(|node| self.domain(node))
            .any(|domain| partly_closed.contains(domain))
    }
}

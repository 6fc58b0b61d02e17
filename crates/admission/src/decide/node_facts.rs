//! What `spread` must know of a cluster's nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::HardSpread;
use crate::enroll::is_member;
use crate::model::node::{HOSTNAME_LABEL, TOPOLOGY_LABELS};
use crate::model::{Labelled, Node, Taint};
use crate::policy::{Policy, PolicySet, SpreadSettings};
use crate::wording::listed;

const MOST_NAMED: usize = 3;
/// The keys and skews by which the scheduler spreads a pod until it has any constraint.
pub(super) const SCHEDULER_DEFAULTS: [(&str, i64); 2] =
    [(HOSTNAME_LABEL, 3), (TOPOLOGY_LABELS[0], 5)];

/// The default is for when there is no cluster: every node has every key, and none is down.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeFacts {
    outage: Option<Outage>,
    are_unknown: bool,
    gaps: BTreeMap<String, KeyGap>,
}

/// A cluster in which some node is down.
#[derive(Clone, Debug)]
struct Outage {
    down: Vec<Arc<Node>>,
    all: Vec<Arc<Node>>,
    clock: fn() -> Timestamp,
}

impl PartialEq for Outage {
    fn eq(&self, other: &Self) -> bool {
        self.all == other.all
    }
}

/// The nodes that lack a topology key. The scheduler gives each a score of 0, so a constraint on
/// that key would send every pod to the others.
#[derive(Clone, Debug, Default, PartialEq)]
struct KeyGap {
    has_untainted_node: bool,
    pools: BTreeSet<String>,
    /// The first few, by name.
    nodes: BTreeSet<String>,
}

impl NodeFacts {
    pub const NO_CLUSTER: &Self = &Self {
        outage: None,
        are_unknown: false,
        gaps: BTreeMap::new(),
    };

    /// No key is used until the nodes have been read.
    pub fn unknown() -> Self {
        Self {
            are_unknown: true,
            ..Self::default()
        }
    }

    pub fn of<'n>(set: &PolicySet, nodes: impl IntoIterator<Item = &'n Node>) -> Self {
        let mut facts = Self::default();
        if !set.has_spread() {
            return facts;
        }
        let listed = set.policies().flat_map(topology_keys).map(String::as_str);
        let keys = BTreeSet::from_iter(listed.chain(SCHEDULER_DEFAULTS.map(|(key, _)| key)));
        for node in nodes {
            for key in keys.iter().filter(|key| node.labels.label(key).is_none()) {
                facts.note_gap(key, node, set);
            }
        }
        facts
    }

    /// Adds what `relaxDuringOutage` needs. The scheduler's model does without, and asks of its own nodes.
    pub fn with_outage(
        mut self,
        nodes: impl Iterator<Item = Arc<Node>> + Clone,
        clock: fn() -> Timestamp,
    ) -> Self {
        let down = Vec::from_iter(nodes.clone().filter(|node| node.is_down()));
        self.outage = (!down.is_empty()).then(|| Outage {
            down,
            all: nodes.collect(),
            clock,
        });
        self
    }

    pub(super) fn is_outage(&self) -> bool {
        self.outage.is_some()
    }

    pub(super) fn favour_relaxing(&self, spread: &HardSpread<'_>) -> bool {
        self.outage
            .as_ref()
            .is_some_and(|Outage { down, all, clock }| {
                spread.gains_by_relaxing(
                    down.iter().map(Arc::as_ref),
                    || all.iter().map(Arc::as_ref),
                    clock(),
                )
            })
    }

    fn note_gap(&mut self, key: &str, node: &Node, set: &PolicySet) {
        let is_untainted = !node.taints.iter().any(Taint::repels);
        let pools = set
            .pools_near(&node.labels)
            .filter(|pool| is_member(pool, node));
        let pools: Vec<String> = pools.map(|pool| pool.name.clone()).collect();
        if is_untainted || !pools.is_empty() {
            let gap = self.gaps.entry(key.into()).or_default();
            gap.has_untainted_node |= is_untainted;
            gap.pools.extend(pools);
            gap.nodes.insert(node.name.clone());
            if gap.nodes.len() > MOST_NAMED {
                gap.nodes.pop_last();
            }
        }
    }

    /// Whether a pod that is placed in `pool` can be spread over `key`.
    pub(super) fn have_key(&self, key: &str, pool: Option<&str>) -> bool {
        let is_in_the_way = |gap: &KeyGap| {
            gap.has_untainted_node || pool.is_some_and(|pool| gap.pools.contains(pool))
        };
        !self.are_unknown && !self.gaps.get(key).is_some_and(is_in_the_way)
    }

    /// A sentence for each of the policy's keys that is left out for some pods.
    pub fn missing_keys(&self, policy: &Policy) -> Vec<String> {
        let sentence = |key: &String| {
            let gap = self.gaps.get(key)?;
            let whose = if gap.has_untainted_node {
                "no pod".into()
            } else {
                format!("no pod in the pool {}", listed(&gap.pools))
            };
            Some(format!(
                "{whose} is spread over {key}, because some nodes lack that label, such as {}",
                listed(&gap.nodes)
            ))
        };
        BTreeSet::from_iter(topology_keys(policy))
            .into_iter()
            .filter_map(sentence)
            .collect()
    }
}

fn topology_keys(policy: &Policy) -> impl Iterator<Item = &String> {
    policy
        .spec
        .spreads()
        .flat_map(SpreadSettings::topology_keys)
}

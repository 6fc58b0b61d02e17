//! `NodeFacts` that follow the watch of nodes, and read again only the nodes that have changed.

use std::collections::HashMap;
use std::sync::Arc;

use berth_admission::decide::NodeFacts;
use berth_admission::model::Node;
use berth_admission::policy::PolicySet;

use crate::cluster::store::{Objects, only_in};

#[derive(Default)]
pub struct LiveNodeFacts {
    /// The topology keys that `notable` was chosen by.
    keys: Vec<String>,
    nodes: Objects<Node>,
    /// By name, the nodes that the facts depend on. A healthy cluster has none.
    notable: HashMap<String, Arc<Node>>,
}

impl LiveNodeFacts {
    pub fn update(&mut self, set: &PolicySet, nodes: &Objects<Node>) -> NodeFacts {
        if !set.has_spread() {
            *self = Self::default();
            return NodeFacts::default();
        }
        // Each write of a pool's status makes a new set, so only new keys start afresh.
        let keys = NodeFacts::keys_of(set);
        if !self.keys.iter().eq(keys.iter().copied()) {
            *self = Self {
                keys: keys.iter().copied().cloned().collect(),
                ..Self::default()
            };
        }
        self.notable
            .retain(|name, _| nodes.contains_key(name.as_str()));
        for node in only_in(nodes, &self.nodes) {
            if NodeFacts::depend_on(node, &keys) {
                self.notable.insert(node.name.clone(), node.clone());
            } else {
                self.notable.remove(&node.name);
            }
        }
        self.nodes = nodes.clone();
        NodeFacts::of(set, self.notable.values().map(Arc::as_ref))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use berth_admission::fixtures::{node, resources};

    const POLICIES: [&str; 4] = [
        "defaults: {spread: {relaxDuringOutage: true}}",
        "defaults: {spread: {topologyKeys: [zone]}}",
        "defaults: {spread: {topologyKeys: [zone, rack], relaxDuringOutage: true}}",
        "defaults: {unreachableSeconds: 20}",
    ];
    const NODES: [&str; 5] = [
        "",
        "metadata: {labels: {zone: a}}",
        "metadata: {labels: {zone: a, rack: b}}",
        "metadata: {labels: {pool: infra}}, spec: {taints: [{key: t, effect: NoSchedule}]}",
        "metadata: {labels: {zone: a, rack: b}}, \
         spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_says_what_a_look_at_every_node_would(steps in prop::collection::vec((0..4, 0..=NODES.len(), 0..24usize), 30)) {
            let pools = ["nodeSelector: {pool: infra}", "nodeSelector: {zone: a}"];
            let sets = Vec::from_iter(pools.iter().flat_map(|pool| POLICIES.map(|policy| resources(policy, pool))));
            let mut set = &sets[0];
            let mut nodes = Objects::<Node>::default();
            let mut kept = LiveNodeFacts::default();
            for (number, fields, other_change) in steps {
                let name = format!("n{number}");
                match NODES.get(fields) {
                    Some(fields) => Arc::make_mut(&mut nodes).insert(name.as_str().into(), Arc::new(node(&name, fields))),
                    None => Arc::make_mut(&mut nodes).remove(name.as_str()),
                };
                set = sets.get(other_change).unwrap_or(set);
                assert_eq!(kept.update(set, &nodes), NodeFacts::of(set, nodes.values().map(Arc::as_ref)));
            }
        }
    }
}

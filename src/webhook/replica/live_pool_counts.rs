//! `PoolCounts` that follow the watch of nodes, so that a change to one node costs that node's work.

use std::sync::Arc;

use berth_admission::model::Node;
use berth_admission::model::daemon_set::DaemonSet;
use berth_admission::policy::PolicySet;
use berth_diagnosis::health::{CountChange, PoolCounts};

use crate::cluster::store::{Objects, only_in};

#[derive(Default)]
pub struct LivePoolCounts {
    pub counts: PoolCounts,
    set: Arc<PolicySet>,
    daemon_sets: Objects<DaemonSet>,
    nodes: Objects<Node>,
}

impl LivePoolCounts {
    /// Says whether the pools have changed.
    pub fn update(
        &mut self,
        set: &Arc<PolicySet>,
        daemon_sets: Objects<DaemonSet>,
        nodes: Objects<Node>,
    ) -> bool {
        let has_new_pools = !self.set.pools().eq(set.pools());
        if has_new_pools || self.daemon_sets != daemon_sets {
            *self = Self {
                counts: PoolCounts::take(set, &[], &[]),
                set: set.clone(),
                daemon_sets,
                nodes: Objects::default(),
            };
        }
        let daemon_sets: Vec<&DaemonSet> = self.daemon_sets.values().map(Arc::as_ref).collect();
        for node in only_in(&self.nodes, &nodes) {
            self.counts
                .tally(CountChange::Out, node, &self.set, &daemon_sets);
        }
        for node in only_in(&nodes, &self.nodes) {
            self.counts
                .tally(CountChange::In, node, &self.set, &daemon_sets);
        }
        self.nodes = nodes;
        has_new_pools
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use berth_admission::enroll::NodeCounts;
    use berth_admission::fixtures::{node, resources};

    const POOLS: [&str; 3] = [
        "nodeSelector: {pool: infra}",
        "nodeSelector: {pool: infra}, enroll: {matchLabels: {group: a}}, taints: [{key: t, effect: NoSchedule}]",
        "nodeSelector: {pool: infra}, enroll: {matchExpressions: [{key: group, operator: NotIn, values: [b]}]}, \
         taints: [{key: t, effect: NoExecute}]",
    ];
    const NODES: [&str; 6] = [
        "",
        "metadata: {labels: {group: a}}",
        "metadata: {labels: {group: a, pool: other}}",
        "metadata: {labels: {group: b, pool: infra}}, spec: {unschedulable: true}",
        "metadata: {labels: {pool: infra}}, status: {conditions: []}",
        "metadata: {labels: {group: a, pool: infra}}, spec: {taints: [{key: t, effect: NoSchedule}]}",
    ];

    fn findings(counts: &PoolCounts) -> impl PartialEq + std::fmt::Debug {
        (
            counts.deferred_taints("infra"),
            counts.conflicts("infra"),
            counts.is_behind("infra"),
            counts.nodes_behind().clone(),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_says_what_a_fresh_survey_would(steps in prop::collection::vec((0..4, 0..=NODES.len(), 0..24usize), 30)) {
            let sets = POOLS.map(|pool| Arc::new(resources("", pool)));
            let agent = DaemonSet { name: "system/agent".into(), ..DaemonSet::default() };
            let agents = [Objects::default(), Arc::new([("agent".into(), Arc::new(agent))].into())];
            let (mut set, mut daemon_sets) = (&sets[1], &agents[0]);
            let mut nodes = Objects::<Node>::default();
            let mut kept = LivePoolCounts::default();
            for (number, requirements, other_change) in steps {
                let name = format!("n{number}");
                match NODES.get(requirements) {
                    Some(fields) => Arc::make_mut(&mut nodes).insert(name.as_str().into(), Arc::new(node(&name, fields))),
                    None => Arc::make_mut(&mut nodes).remove(name.as_str()),
                };
                set = sets.get(other_change).unwrap_or(set);
                daemon_sets = agents.get(23 - other_change).unwrap_or(daemon_sets);
                kept.update(set, daemon_sets.clone(), nodes.clone());

                let all: Vec<&Node> = nodes.values().map(Arc::as_ref).collect();
                let fresh = PoolCounts::take(set, &all, &Vec::from_iter(daemon_sets.values().map(Arc::as_ref)));
                assert_eq!(findings(&kept.counts), findings(&fresh));
                assert_eq!(kept.counts.census("infra"), Some(NodeCounts::take(set.pool("infra").unwrap(), all)));
            }
        }
    }
}

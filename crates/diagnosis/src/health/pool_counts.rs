//! What is known of each pool's nodes. It is a sum over nodes, so one can be taken out or put in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Sub};

use berth_admission::enroll::{self, EnrollmentTime, NodeCounts, SkippedValue};
use berth_admission::model::Node;
use berth_admission::model::Taint;
use berth_admission::model::daemon_set::DaemonSet;
use berth_admission::policy::PolicySet;
use berth_admission::shell;
use berth_admission::wording::listed;

#[derive(Clone, Copy)]
pub enum CountChange {
    In,
    /// Only of a node that was counted in, under the same pools and DaemonSets.
    Out,
}

impl CountChange {
    fn count<T: Add<Output = T> + Sub<Output = T>>(self, sum: T, part: T) -> T {
        match self {
            Self::In => sum + part,
            Self::Out => sum - part,
        }
    }

    fn mark(self, nodes: &mut BTreeSet<String>, node: &Node) {
        match self {
            Self::In => nodes.insert(node.name.clone()),
            Self::Out => nodes.remove(&node.name),
        };
    }
}

/// By pool and by message, the nodes that it is about.
#[derive(Default)]
struct NodeMessages(BTreeMap<String, BTreeMap<String, BTreeSet<String>>>);

impl NodeMessages {
    fn tally(&mut self, tally: CountChange, node: &Node, found: Vec<SkippedValue>) {
        for SkippedValue { pool, why } in found {
            let messages = self.0.entry(pool).or_default();
            let nodes = messages.entry(why.clone()).or_default();
            tally.mark(nodes, node);
            if nodes.is_empty() {
                messages.remove(&why);
            }
        }
    }

    fn sentences(&self, pool: &str) -> Vec<String> {
        let messages = self.0.get(pool).into_iter().flatten();
        messages
            .map(|(message, nodes)| format!("on {}: {message}", listed(nodes)))
            .collect()
    }
}

#[derive(Default)]
struct PoolTotals {
    census: NodeCounts,
    /// How many of its nodes the watch has yet to write to.
    behind: usize,
}

#[derive(Default)]
pub struct PoolCounts {
    pools: BTreeMap<String, PoolTotals>,
    deferred_taints: NodeMessages,
    /// A node that joins gets every taint, even one that is deferred on the others.
    shut_out: NodeMessages,
    conflicts: NodeMessages,
    refusals: NodeMessages,
    nodes_behind: BTreeSet<String>,
}

impl PoolCounts {
    pub fn take(set: &PolicySet, nodes: &[&Node], daemon_sets: &[&DaemonSet]) -> Self {
        let mut counts = Self::default();
        for pool in set.pools() {
            counts
                .pools
                .insert(pool.name.clone(), PoolTotals::default());
        }
        for node in nodes {
            counts.tally(CountChange::In, node, set, daemon_sets);
        }
        counts
    }

    pub fn tally(
        &mut self,
        tally: CountChange,
        node: &Node,
        set: &PolicySet,
        daemon_sets: &[&DaemonSet],
    ) {
        let plan = enroll::plan(node, set, EnrollmentTime::Watch(daemon_sets));
        let is_behind = plan.changes(node);
        if is_behind {
            tally.mark(&mut self.nodes_behind, node);
        }
        for pool in set.pools_near(&node.labels) {
            let Some(totals) = self.pools.get_mut(&pool.name) else {
                continue;
            };
            let own = NodeCounts::take(pool, [node]);
            totals.census = tally.count(totals.census, own);
            if is_behind && enroll::enrolls(pool, node) {
                totals.behind = tally.count(totals.behind, 1);
            }
            let has_it = |node: &Node, taint: &Taint| node.taints.contains(taint);
            let shut_out = enroll::shut_out(pool, &[node], daemon_sets.iter().copied(), has_it);
            if !shut_out.is_empty() {
                let names = listed(BTreeSet::from_iter(
                    shut_out.iter().map(|one| &one.daemon_set),
                ));
                let why = format!("the pool's taints already shut out DaemonSet {names}");
                self.shut_out.tally(
                    tally,
                    node,
                    vec![SkippedValue {
                        pool: pool.name.clone(),
                        why,
                    }],
                );
            }
        }
        self.deferred_taints
            .tally(tally, node, plan.deferred_taints);
        self.conflicts.tally(tally, node, plan.conflicts);
    }

    /// Takes each node that the API server won't have written, and why.
    pub fn set_refusals<'a>(
        &mut self,
        set: &PolicySet,
        refusals: impl Iterator<Item = (&'a Node, &'a String)>,
    ) {
        self.refusals = NodeMessages::default();
        for (node, why) in refusals {
            let pools = set
                .pools_near(&node.labels)
                .filter(|pool| enroll::enrolls(pool, node));
            let unwritten = pools.map(|pool| SkippedValue {
                pool: pool.name.clone(),
                why: why.clone(),
            });
            self.refusals
                .tally(CountChange::In, node, unwritten.collect());
        }
    }

    /// Those that the watch has yet to write to.
    pub fn nodes_behind(&self) -> &BTreeSet<String> {
        &self.nodes_behind
    }

    pub fn refusals(&self, pool: &str) -> Vec<String> {
        self.refusals.sentences(pool)
    }

    /// Why the pool's pods can't use any of its ready nodes, if they can't.
    pub fn why_unusable(&self, pool: &str) -> Option<String> {
        self.census(pool)
            .filter(|census| census.ready > 0 && census.usable == 0)?;
        let mut causes = [
            self.refusals(pool),
            self.conflicts(pool),
            self.deferred_taints(pool),
        ]
        .concat();
        if !self.deferred_taints(pool).is_empty() || causes.is_empty() {
            let enroll = shell::inline(format_args!("berth pool enroll {pool}"));
            causes.push(format!("run {enroll}"));
        }
        Some(format!(
            "no node of the pool {pool} has its present labels and taints, so pods that require it stay Pending; {}",
            causes.join("; ")
        ))
    }

    pub fn census(&self, pool: &str) -> Option<NodeCounts> {
        Some(self.pools.get(pool)?.census)
    }

    pub fn deferred_taints(&self, pool: &str) -> Vec<String> {
        let mut sentences = self.deferred_taints.sentences(pool);
        if !sentences.is_empty() {
            sentences.extend(self.shut_out.sentences(pool));
        }
        sentences
    }

    pub fn conflicts(&self, pool: &str) -> Vec<String> {
        self.conflicts.sentences(pool)
    }

    pub fn is_behind(&self, pool: &str) -> bool {
        self.pools.get(pool).is_some_and(|totals| totals.behind > 0)
    }
}

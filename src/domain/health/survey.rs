//! What is known of each pool's nodes. It is a sum over nodes, so one can be taken out or put in.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::enroll::{self, Census, Moment, Unwritten};
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::policy::PolicySet;
use crate::domain::wording::listed;

#[derive(Clone, Copy)]
pub enum Tally {
    In,
    /// Only of a node that was counted in, under the same pools and DaemonSets.
    Out,
}

impl Tally {
    fn count(self, sum: usize, part: usize) -> usize {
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
struct Remarks(BTreeMap<String, BTreeMap<String, BTreeSet<String>>>);

impl Remarks {
    fn tally(&mut self, tally: Tally, node: &Node, found: Vec<Unwritten>) {
        for Unwritten { pool, why } in found {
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
    census: Census,
    /// How many of its nodes the watch has yet to write to.
    behind: usize,
}

#[derive(Default)]
pub struct Survey {
    pools: BTreeMap<String, PoolTotals>,
    withheld: Remarks,
    conflicts: Remarks,
    refusals: Remarks,
    nodes_behind: BTreeSet<String>,
}

impl Survey {
    pub fn take(set: &PolicySet, nodes: &[&Node], daemon_sets: &[&DaemonSet]) -> Self {
        let mut survey = Self::default();
        for pool in set.pools() {
            survey
                .pools
                .insert(pool.name.clone(), PoolTotals::default());
        }
        for node in nodes {
            survey.tally(Tally::In, node, set, daemon_sets);
        }
        survey
    }

    pub fn tally(
        &mut self,
        tally: Tally,
        node: &Node,
        set: &PolicySet,
        daemon_sets: &[&DaemonSet],
    ) {
        let plan = enroll::plan(node, set, Moment::Watch(daemon_sets));
        let is_behind = plan.changes(node);
        if is_behind {
            tally.mark(&mut self.nodes_behind, node);
        }
        for pool in set.pools_near(&node.labels) {
            let Some(totals) = self.pools.get_mut(&pool.name) else {
                continue;
            };
            let own = Census::take(pool, [node]);
            totals.census = totals
                .census
                .combined(own, |sum, part| tally.count(sum, part));
            if is_behind && enroll::enrolls(pool, node) {
                totals.behind = tally.count(totals.behind, 1);
            }
        }
        self.withheld.tally(tally, node, plan.withheld);
        self.conflicts.tally(tally, node, plan.conflicts);
    }

    /// Takes each node that the API server won't have written, and why.
    pub fn set_refusals<'a>(
        &mut self,
        set: &PolicySet,
        refusals: impl Iterator<Item = (&'a Node, &'a String)>,
    ) {
        self.refusals = Remarks::default();
        for (node, why) in refusals {
            let pools = set
                .pools_near(&node.labels)
                .filter(|pool| enroll::enrolls(pool, node));
            let unwritten = pools.map(|pool| Unwritten {
                pool: pool.name.clone(),
                why: why.clone(),
            });
            self.refusals.tally(Tally::In, node, unwritten.collect());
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
            self.withheld(pool),
        ]
        .concat();
        if !self.withheld(pool).is_empty() || causes.is_empty() {
            causes.push(format!("run `berth pool enroll {pool}`"));
        }
        Some(format!(
            "no node of the pool {pool} has its present labels and taints, so pods that require it stay Pending; {}",
            causes.join("; ")
        ))
    }

    pub fn census(&self, pool: &str) -> Option<Census> {
        Some(self.pools.get(pool)?.census)
    }

    pub fn withheld(&self, pool: &str) -> Vec<String> {
        self.withheld.sentences(pool)
    }

    pub fn conflicts(&self, pool: &str) -> Vec<String> {
        self.conflicts.sentences(pool)
    }

    pub fn is_behind(&self, pool: &str) -> bool {
        self.pools.get(pool).is_some_and(|totals| totals.behind > 0)
    }
}

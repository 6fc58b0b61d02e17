//! What is known of each pool's nodes.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::enroll::{self, Census, Moment, Unwritten};
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::policy::PolicySet;
use crate::domain::wording::listed;

/// By pool and by message, the nodes that it is about.
#[derive(Default)]
struct Remarks<'a>(BTreeMap<String, BTreeMap<String, BTreeSet<&'a str>>>);

impl<'a> Remarks<'a> {
    fn add(&mut self, node: &'a str, found: Vec<Unwritten>) {
        for Unwritten { pool, why } in found {
            let messages = self.0.entry(pool).or_default();
            messages.entry(why).or_default().insert(node);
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
pub struct Survey<'a> {
    censuses: BTreeMap<&'a str, Census>,
    withheld: Remarks<'a>,
    conflicts: Remarks<'a>,
    refusals: Remarks<'a>,
    /// Pools with a node that the watch has yet to write to.
    behind: BTreeSet<&'a str>,
}

impl<'a> Survey<'a> {
    pub fn take(set: &'a PolicySet, nodes: &[&'a Node], daemon_sets: &[&DaemonSet]) -> Self {
        let mut survey = Self::default();
        for pool in set.pools() {
            survey
                .censuses
                .insert(&pool.name, Census::take(pool, nodes.iter().copied()));
        }
        for node in nodes {
            let plan = enroll::plan(node, set, Moment::Watch(daemon_sets));
            if plan.changes(node) {
                for pool in set.pools().filter(|pool| enroll::enrolls(pool, node)) {
                    survey.behind.insert(&pool.name);
                }
            }
            survey.withheld.add(&node.name, plan.withheld);
            survey.conflicts.add(&node.name, plan.conflicts);
        }
        survey
    }

    /// `refusals` says, by node, why the API server won't have it written.
    pub fn add_refusals(
        &mut self,
        set: &PolicySet,
        nodes: &[&'a Node],
        refusals: &BTreeMap<String, String>,
    ) {
        for node in nodes {
            if let Some(why) = refusals.get(&node.name) {
                let pools = set.pools().filter(|pool| enroll::enrolls(pool, node));
                let unwritten = pools.map(|pool| Unwritten {
                    pool: pool.name.clone(),
                    why: why.clone(),
                });
                self.refusals.add(&node.name, unwritten.collect());
            }
        }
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
        self.censuses.get(pool).copied()
    }

    pub fn withheld(&self, pool: &str) -> Vec<String> {
        self.withheld.sentences(pool)
    }

    pub fn conflicts(&self, pool: &str) -> Vec<String> {
        self.conflicts.sentences(pool)
    }

    pub fn is_behind(&self, pool: &str) -> bool {
        self.behind.contains(pool)
    }
}

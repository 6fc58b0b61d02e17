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

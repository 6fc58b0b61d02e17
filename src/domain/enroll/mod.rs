//! Pools and their nodes: who is a member, and what enrolment writes to a node.

pub mod kubelet;
mod plan;
mod record;

use serde::Serialize;

pub use plan::{Enrolment, LabelEdit, Moment, Unwritten, plan};

use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::model::{Node, Taint, Toleration};
use crate::domain::policy::Pool;

pub fn enrolls(pool: &Pool, node: &Node) -> bool {
    pool.spec
        .enroll
        .as_ref()
        .is_some_and(|selector| selector.matches(&node.labels))
        && !node.is_control_plane()
}

pub fn is_member(pool: &Pool, node: &Node) -> bool {
    (pool.spec.node_selector.all_on(&node.labels) && !node.is_control_plane())
        || enrolls(pool, node)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Census {
    pub nodes: usize,
    pub ready: usize,
    pub cordoned: usize,
    /// Members that lack one or more of the pool's taints.
    pub untainted: usize,
}

impl Census {
    pub fn take<'n>(pool: &Pool, nodes: impl IntoIterator<Item = &'n Node>) -> Self {
        let mut census = Self::default();
        for node in nodes.into_iter().filter(|node| is_member(pool, node)) {
            census.nodes += 1;
            census.ready += usize::from(node.ready);
            census.cordoned += usize::from(node.cordoned);
            census.untainted += usize::from(
                !pool
                    .spec
                    .taints
                    .iter()
                    .all(|taint| node.taints.contains(taint)),
            );
        }
        census
    }
}

/// A DaemonSet that a pool's taints keep off nodes that it would otherwise run on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShutOut {
    pub daemon_set: String,
    pub lacks: Vec<Toleration<'static>>,
}

impl std::fmt::Display for ShutOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lacks: Vec<String> = self.lacks.iter().map(ToString::to_string).collect();
        write!(
            f,
            "DaemonSet {} lacks, in spec.template.spec.tolerations: {}",
            self.daemon_set,
            lacks.join(", ")
        )
    }
}

/// The DaemonSets that `pool`'s taints shut out of any of its members among `nodes`, counting only the taints that
/// `counts` picks for each node.
pub fn shut_out(
    pool: &Pool,
    nodes: &[&Node],
    daemon_sets: &[DaemonSet],
    counts: impl Fn(&Node, &Taint) -> bool,
) -> Vec<ShutOut> {
    let taints = &pool.spec.taints;
    let members: Vec<_> = nodes.iter().filter(|node| is_member(pool, node)).collect();
    let affects = |set: &DaemonSet, node: &Node| {
        let off_anyway = |taint: &Taint| {
            set.is_repelled_by(taint) && !taint.is_lifecycle() && !taints.contains(taint)
        };
        taints
            .iter()
            .any(|taint| set.is_repelled_by(taint) && counts(node, taint))
            && set.wants(node)
            && !node.taints.iter().any(off_anyway)
    };
    let affected = daemon_sets
        .iter()
        .filter(|set| members.iter().any(|node| affects(set, node)));
    affected
        .map(|set| ShutOut {
            daemon_set: set.name.clone(),
            lacks: taints
                .iter()
                .filter(|taint| set.is_repelled_by(taint))
                .map(Taint::toleration)
                .collect(),
        })
        .collect()
}

#[cfg(test)]
mod tests;

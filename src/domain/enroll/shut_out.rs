//! The DaemonSets that a pool's taints would keep off its nodes.

use serde::Serialize;

use super::is_member;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::model::{Node, Taint, Toleration};
use crate::domain::policy::Pool;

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

/// The DaemonSets that `pool`'s taints shut out of any of its members among `nodes`, counting
/// only the taints that `counts` picks for each node.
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

//! Which nodes belong to a pool, and how many there are.

use serde::Serialize;

use super::record;
use crate::model::{Node, Taint};
use crate::policy::Pool;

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

pub fn lacks_a_taint(pool: &Pool, node: &Node) -> bool {
    let mut taints = pool.spec.taints.iter();
    taints.any(|taint| !node.taints.contains(taint))
}

fn takes_its_pods(pool: &Pool, node: &Node) -> bool {
    let added = record::of(node).remove(&pool.name).unwrap_or_default();
    let is_old = |taint: &Taint| {
        taint.repels() && node.taints.contains(taint) && !pool.spec.taints.contains(taint)
    };
    pool.spec.node_selector.all_on(&node.labels) && !added.taints.iter().any(is_old)
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, derive_more::Add, derive_more::Sub,
)]
pub struct NodeCounts {
    pub nodes: usize,
    pub ready: usize,
    pub cordoned: usize,
    /// Members that lack one or more of the pool's taints.
    pub untainted: usize,
    /// Ready members that have the pool's labels, and no taint that it has dropped.
    #[serde(skip)]
    pub usable: usize,
}

impl NodeCounts {
    pub fn take<'n>(pool: &Pool, nodes: impl IntoIterator<Item = &'n Node>) -> Self {
        let mut census = Self::default();
        for node in nodes.into_iter().filter(|node| is_member(pool, node)) {
            census.nodes += 1;
            if node.ready {
                census.ready += 1;
                census.usable += usize::from(takes_its_pods(pool, node));
            }
            if node.cordoned {
                census.cordoned += 1;
            }
            if lacks_a_taint(pool, node) {
                census.untainted += 1;
            }
        }
        census
    }
}

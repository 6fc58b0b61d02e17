//! Which nodes belong to a pool, and how many there are.

use serde::Serialize;

use crate::domain::model::Node;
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
            if node.ready {
                census.ready += 1;
            }
            if node.cordoned {
                census.cordoned += 1;
            }
            let mut taints = pool.spec.taints.iter();
            if !taints.all(|taint| node.taints.contains(taint)) {
                census.untainted += 1;
            }
        }
        census
    }
}

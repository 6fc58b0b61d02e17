//! The state that each pool declares, and whether it is carried out.

use std::sync::Arc;

use berth_admission::enroll::is_member;
use berth_admission::model::Node;
use berth_admission::policy::{Pool, PoolState};

use crate::cluster::berth_resources::Stored;

pub(super) struct DeclaredPool<'s> {
    pub item: &'s Stored,
    pub pool: &'s Pool,
    /// Its members, if its state holds them.
    pub members: Vec<&'s Node>,
    /// Whether it holds its nodes, and they are not the last.
    pub is_carried_out: bool,
}

impl DeclaredPool<'_> {
    pub fn is_draining(&self) -> bool {
        self.is_carried_out && self.pool.spec.state == Some(PoolState::Drained)
    }
}

/// In the order of their names, each pool holds its members unless no other node would be left.
pub(super) fn of<'s>(pools: &'s [Arc<Stored>], nodes: &'s [Node]) -> Vec<DeclaredPool<'s>> {
    let mut open: Vec<&Node> = nodes
        .iter()
        .filter(|node| node.ready && !node.cordoned && !node.is_control_plane())
        .collect();
    let mut all = Vec::new();
    for (item, pool) in pools.iter().filter_map(|item| Some((item, item.pool()?))) {
        let mut declared = DeclaredPool {
            item,
            pool,
            members: Vec::new(),
            is_carried_out: false,
        };
        if pool.holds_nodes() {
            declared.members = nodes.iter().filter(|node| is_member(pool, node)).collect();
            declared.is_carried_out = open.iter().any(|node| !is_member(pool, node));
        }
        if declared.is_carried_out {
            open.retain(|node| !is_member(pool, node));
        }
        all.push(declared);
    }
    all
}

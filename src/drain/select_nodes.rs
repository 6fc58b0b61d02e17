//! The nodes that an operation acts on.

use berth_admission::enroll;
use berth_admission::model::Node;
use berth_admission::policy::{PolicySet, Pool};
use berth_admission::wording::{listed, nearest};

#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    #[error("there is no BerthPool {name:?}; did you mean `{near}`?")]
    Misspelt { name: String, near: String },
    #[error("there is no BerthPool {0:?}, nor any other")]
    NoneAtAll(String),
    #[error("there is no BerthPool {name:?}; the pools are {all}")]
    Unknown { name: String, all: String },
    #[error("{0} is a node, not a BerthPool")]
    IsANode(String),
    #[error("no node is in the pool {0}")]
    Empty(String),
}

pub fn find_pool<'s>(set: &'s PolicySet, name: &str) -> Result<&'s Pool, PoolError> {
    if let Some(pool) = set.pool(name) {
        return Ok(pool);
    }
    let names: Vec<&str> = set.pools().map(|pool| pool.name.as_str()).collect();
    Err(match nearest(name, names.iter().copied()) {
        Some(near) => PoolError::Misspelt {
            name: name.into(),
            near: near.into(),
        },
        None if names.is_empty() => PoolError::NoneAtAll(name.into()),
        None => PoolError::Unknown {
            name: name.into(),
            all: listed(names),
        },
    })
}

/// Those of `nodes` that are in the pool `name`.
pub fn of_pool(set: &PolicySet, name: &str, mut nodes: Vec<Node>) -> Result<Vec<Node>, PoolError> {
    if set.pool(name).is_none() && nodes.iter().any(|node| node.name == name) {
        return Err(PoolError::IsANode(name.into()));
    }
    let pool = find_pool(set, name)?;
    nodes.retain(|node| enroll::is_member(pool, node));
    if nodes.is_empty() {
        return Err(PoolError::Empty(name.into()));
    }
    Ok(nodes)
}

//! Finds the pool that a command names.

use anyhow::bail;
use berth_admission::policy::{PolicySet, Pool};
use berth_admission::wording::{listed, nearest};

pub fn find_pool<'s>(set: &'s PolicySet, name: &str) -> anyhow::Result<&'s Pool> {
    if let Some(pool) = set.pool(name) {
        return Ok(pool);
    }
    let names: Vec<&str> = set.pools().map(|pool| pool.name.as_str()).collect();
    match nearest(name, names.iter().copied()) {
        Some(near) => bail!("there is no BerthPool {name:?}; did you mean `{near}`?"),
        None if names.is_empty() => bail!("there is no BerthPool {name:?}, nor any other"),
        None => bail!(
            "there is no BerthPool {name:?}; the pools are {}",
            listed(names)
        ),
    }
}

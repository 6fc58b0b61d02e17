//! Pods that run in a reserved pool, though it is not reserved for them.

use std::collections::BTreeMap;

use super::Finding;
use crate::domain::fit::World;
use crate::domain::wording::listed;

/// `namespace` is the one that was looked at, if not all.
pub fn trespassers(world: &World, namespace: Option<&str>) -> Vec<Finding> {
    let mut by_pool: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (_, pod) in world.pods() {
        let is_wanted = namespace.is_none_or(|name| name == pod.shape.namespace);
        let Some(host) = pod.host().filter(|_| is_wanted && !pod.belongs_to_node) else {
            continue;
        };
        for bar in world.bars(&pod.shape, Some(&world.host(host).node.name)) {
            by_pool.entry(bar.pool).or_default().push(pod.title());
        }
    }
    let finding = |(pool, pods): (String, Vec<String>)| Finding {
        kind: "trespassing",
        subject: format!("BerthPool {pool}"),
        message: format!(
            "it is reserved for other namespaces, and evicts nothing, so these still run there: {}",
            listed(pods)
        ),
    };
    by_pool.into_iter().map(finding).collect()
}

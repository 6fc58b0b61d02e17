//! Pods that run in a reserved pool, though it is not reserved for them.

use std::collections::BTreeMap;

use berth_admission::wording::listed;
use berth_scheduler::ClusterSnapshot;

use super::Finding;

/// `namespace` is the one that was looked at, if not all.
pub fn reservation_violations(snapshot: &ClusterSnapshot, namespace: Option<&str>) -> Vec<Finding> {
    let mut by_pool: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (_, pod) in snapshot.pods() {
        let is_wanted = namespace.is_none_or(|name| name == pod.requirements.namespace);
        let Some(node_id) = pod.node_id().filter(|_| is_wanted && !pod.belongs_to_node) else {
            continue;
        };
        for violation in snapshot.violations(
            &pod.requirements,
            Some(&snapshot.node_info(node_id).node.name),
        ) {
            by_pool.entry(violation.pool).or_default().push(pod.title());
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

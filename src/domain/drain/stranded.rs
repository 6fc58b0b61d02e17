//! Whether a pod's replacement would find a node.

use crate::domain::decide::Rules;
use crate::domain::drift;
use crate::domain::model::Node;
use crate::domain::model::pod::PodRef;

/// Why it would find none. It is judged by today's policy, since that is what it will get.
pub fn stranded(pod: PodRef<'_>, rules: &Rules, nodes: &[Node]) -> Option<String> {
    let metadata = pod.metadata;
    if metadata.controller().is_none() || pod.is_daemon() || metadata.is_mirror() {
        return None;
    }
    rules.afresh(pod, |decision, _| {
        let next = decision.draft.scheduling();
        if nodes.iter().any(|node| drift::fits(&next, node)) {
            return None;
        }
        let placed = decision.stamp.placement.first();
        Some(
            match placed.filter(|record| !record.node_selector.is_empty()) {
                Some(record) if !record.pool.is_empty() => {
                    format!("policy {} pins it to pool {}", record.policy, record.pool)
                }
                Some(record) => format!(
                    "policy {} pins it to {}",
                    record.policy, record.node_selector
                ),
                None => "no other ready node meets its selector, affinity and tolerations".into(),
            },
        )
    })
}

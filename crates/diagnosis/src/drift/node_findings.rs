//! Findings about pods on nodes that have failed.

use berth_admission::shell;
use berth_admission::wording::listed;
use berth_scheduler::{ClusterSnapshot, NodeInfo, PodInfo};
use jiff::Timestamp;

use super::Finding;

/// A taint follows its node's mark by a monitor period at the least.
const LEEWAY: i64 = 6;

/// `namespace` is the one that was looked at, if not all.
pub fn node_findings(
    snapshot: &ClusterSnapshot,
    namespace: Option<&str>,
    now: Timestamp,
) -> Vec<Finding> {
    let mut found = Vec::new();
    for (_, node_info) in snapshot.node_infos() {
        let node = &node_info.node.name;
        let mut leaving = Vec::new();
        for pod in node_info.pods().iter().map(|id| snapshot.pod(*id)) {
            if namespace.is_some_and(|name| name != pod.requirements.namespace) {
                continue;
            }
            if pod.deletion.is_none() {
                leaving.extend(seconds_left(node_info, pod, now).map(|left| (left, pod.title())));
            } else if pod.workload.replaces_when_gone() && !node_info.node.ready {
                found.push(Finding {
                    kind: "stuck",
                    subject: format!("Pod {}", pod.title()),
                    message: format!(
                        "it is Terminating on {node}, which is not ready, so its {} won't replace it; {}",
                        pod.workload.shown_kind(),
                        shell::fence_advice()
                    ),
                });
            }
        }
        leaving.sort();
        if !leaving.is_empty() {
            let times = leaving
                .iter()
                .map(|((least, most), pod)| match most - least {
                    0..=LEEWAY => format!("{pod} in {most}s"),
                    _ => format!("{pod} in {least}s to {most}s"),
                });
            found.push(Finding {
                kind: "countingDown",
                subject: format!("Node {node}"),
                message: format!("evictions are counting down: {}", listed(times)),
            });
        }
    }
    found
}

/// At the least and at the most. Kubernetes writes `timeAdded` again when its queue reaches a node
/// that was tainted early, which restarts no wait.
fn seconds_left(node_info: &NodeInfo, pod: &PodInfo, now: Timestamp) -> Option<(i64, i64)> {
    let (node, tainted_at) = (&node_info.node, node_info.tainted_at?);
    let wait = node.evicts_after(&pod.requirements.tolerations).seconds()?;
    let left = |since| {
        wait.saturating_sub(now.duration_since(since).as_secs())
            .max(0)
    };
    let marked_at = node
        .changed_at
        .filter(|_| node_info.is_silent)
        .unwrap_or(tainted_at);
    Some((left(marked_at.min(tainted_at)), left(tainted_at)))
}

//! Findings about pods on nodes that have failed.

use berth_admission::shell;
use berth_admission::wording::listed;
use berth_scheduler::{ClusterSnapshot, NodeInfo, PodInfo};
use jiff::Timestamp;

use super::Finding;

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
                .map(|(left, pod)| format!("{pod} in {left}s"));
            found.push(Finding {
                kind: "countingDown",
                subject: format!("Node {node}"),
                message: format!("evictions are counting down: {}", listed(times)),
            });
        }
    }
    found
}

fn seconds_left(node_info: &NodeInfo, pod: &PodInfo, now: Timestamp) -> Option<i64> {
    let waited = now.duration_since(node_info.tainted_at?).as_secs();
    let wait = node_info
        .node
        .evicts_after(&pod.requirements.tolerations)
        .seconds()?;
    Some(wait.saturating_sub(waited).max(0))
}

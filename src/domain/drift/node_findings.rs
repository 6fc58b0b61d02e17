//! Findings about pods on nodes that have failed.

use jiff::Timestamp;

use super::{FENCE, Finding};
use crate::domain::fit::{Host, Occupant, World};
use crate::domain::wording::listed;

/// `namespace` is the one that was looked at, if not all.
pub fn node_findings(world: &World, namespace: Option<&str>, now: Timestamp) -> Vec<Finding> {
    let mut found = Vec::new();
    for (_, host) in world.hosts() {
        let node = &host.node.name;
        let mut leaving = Vec::new();
        for pod in host.pods().iter().map(|id| world.pod(*id)) {
            if namespace.is_some_and(|name| name != pod.shape.namespace) {
                continue;
            }
            if pod.deletion.is_none() {
                leaving.extend(seconds_left(host, pod, now).map(|left| (left, pod.title())));
            } else if pod.workload.kind == "StatefulSet" && !host.node.ready {
                found.push(Finding {
                    kind: "stuck",
                    subject: format!("Pod {}", pod.title()),
                    message: format!(
                        "it is Terminating on {node}, which is not ready, so its StatefulSet won't replace it; {FENCE}"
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

fn seconds_left(host: &Host, pod: &Occupant, now: Timestamp) -> Option<i64> {
    let waited = now.duration_since(host.tainted_at?).as_secs();
    let wait = host.node.evicts_after(&pod.shape.tolerations).seconds()?;
    Some(wait.saturating_sub(waited).max(0))
}

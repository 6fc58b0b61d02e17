//! The node annotation `berth.dev/placing`, by which no two drains count on the same room.
//!
//! A drain claims the node that it has in mind for a replacement before it reads that node afresh,
//! and keeps the claim until the replacement exists. From then on any other drain sees that pod.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use berth_admission::model::Patch;
use berth_admission::model::node::NodeView;
use berth_admission::model::stored;
use berth_scheduler::{ClusterSnapshot, WorkloadName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::context::DrainContext;
use crate::step_clock::{StepClock, still_holds};

pub const ANNOTATION: &str = "berth.dev/placing";
/// After this a claim is a dead drain's. A pod that is slower to stop shows as Terminating.
const LIFE: Duration = Duration::from_secs(60);
/// For an owner to make a pod once the old one is gone.
const CREATION_TIME: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Claim {
    by: String,
    /// In seconds since the epoch, by the API server's clock.
    until: i64,
}

fn claim_on(node: &NodeView<'_>) -> Option<Claim> {
    stored::read(&node.metadata.annotation(ANNOTATION)?)
}

/// Empty if another drain has the node.
pub fn claim(node: &NodeView<'_>, by: &str, now: Timestamp) -> Patch {
    let is_anothers = |claim: Claim| claim.by != by && still_holds(claim.until, now);
    let mut patch = Patch::default();
    if !claim_on(node).is_some_and(is_anothers) {
        let own = Claim {
            by: by.into(),
            until: now.as_second() + LIFE.as_secs().cast_signed(),
        };
        patch.annotate(
            node.metadata.annotations.is_present(),
            ANNOTATION,
            Some(&stored::write(&own)),
        );
    }
    patch
}

pub fn release(node: &NodeView<'_>, by: &str) -> Patch {
    let mut patch = Patch::default();
    if claim_on(node).is_some_and(|claim| claim.by == by) {
        patch.annotate(true, ANNOTATION, None);
    }
    patch
}

/// A replacement that a drain has asked for, and has not seen yet.
#[derive(Clone, Debug)]
pub struct Awaited {
    pub node: String,
    pub(super) workload: WorkloadName,
    pub(super) since: Timestamp,
    pub(super) old_pod_seen: Timestamp,
}

/// By the old pod's uid.
pub type AwaitedPods = BTreeMap<String, Awaited>;

pub(super) fn still_awaited(
    snapshot: &ClusterSnapshot,
    context: &DrainContext<'_>,
    clock: &StepClock,
) -> AwaitedPods {
    let earlier = &context.recent.awaited;
    let terminating: HashSet<&String> = snapshot.terminating().map(|pod| &pod.uid).collect();
    let mut all = earlier.clone();
    all.retain(|uid, awaited| {
        let mut pods = snapshot
            .pods_of(&awaited.workload)
            .into_iter()
            .map(|id| snapshot.pod(id));
        let count = pods
            .clone()
            .filter(|pod| !pod.is_detached && !earlier.contains_key(&pod.uid))
            .count();
        let seen = context
            .recorded_replicas(&awaited.workload)
            .unwrap_or(count);
        if terminating.contains(uid) || pods.any(|pod| pod.uid == *uid) {
            awaited.old_pod_seen = context.now;
        } else if clock.has_passed(awaited.old_pod_seen, CREATION_TIME) {
            return false;
        }
        count < snapshot.replicas(&awaited.workload, seen) && !clock.has_passed(awaited.since, LIFE)
    });
    all
}

#[cfg(test)]
mod tests {
    use berth_admission::fixtures::now;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_live_claim_of_another_drain_keeps_a_drain_out() {
        let text = |by: &str, left: i64| {
            format!(
                r#"{{"v":1,"by":"{by}","until":{}}}"#,
                now().as_second() + left
            )
        };
        for (name, stored, is_claimed, is_released) in [
            ("another's", text("other", 60), false, false),
            ("its own", text("me", 30), true, true),
            ("a dead drain's", text("other", 0), true, false),
            ("one that lasts a day", text("other", 86_400), true, false),
            ("not JSON", "{".into(), true, false),
        ] {
            let mut node = json!({"metadata": {"name": "a", "annotations": {ANNOTATION: stored}}});
            let json = node.to_string();
            let view = serde_json::from_str(&json).unwrap();
            claim(&view, "me", now()).apply_to(&mut node).unwrap();
            let expected = if is_claimed { text("me", 60) } else { stored };
            assert_eq!(
                node["metadata"]["annotations"][ANNOTATION], expected,
                "{name}"
            );
            assert_eq!(!release(&view, "me").is_empty(), is_released, "{name}");
        }
    }
}

//! What a pod says of itself in `berth.dev/applied`, for a user who may not read the policies.

use berth_admission::decide::{AppliedRecord, Rules, SchedulingFields};
use berth_admission::model::Failure;
use berth_admission::model::pod::PodRef;
use berth_admission::policy::Strength;

use super::explain::{Placed, Spreading, Surging, Waits};
use super::{Explanation, ManifestWorkload, PodText, Setting};

fn from_policy<T>(result: T, policy: Option<&String>) -> Setting<T> {
    Setting {
        result,
        policy: policy.cloned(),
        component: None,
    }
}

impl Explanation {
    /// `pod` has been through admission. The record names no component, and no conflict.
    pub fn recorded(workload: &ManifestWorkload, pod: PodRef<'_>, json: &str) -> Self {
        let applied = AppliedRecord::of(pod).unwrap_or_default().held_by(pod);
        let now = SchedulingFields::of(pod.spec);
        let (own_waits, changes) = Rules::default().afresh(pod, |without_berth, _| {
            let own = without_berth.draft.scheduling();
            (own.waits(), own.placement_changes_to(&now))
        });
        let wait = |failure| {
            let (before, after) = (*own_waits.get(failure), *now.waits().get(failure));
            from_policy(
                Waits {
                    replaced: None,
                    before,
                    after,
                },
                applied.wait(failure).map(|record| &record.policy),
            )
        };
        let record = applied.placement.first();
        let placed = Placed {
            by_berth: record.is_some(),
            pool: record
                .map(|record| record.pool.clone())
                .filter(|pool| !pool.is_empty()),
            strength: record.and_then(|record| {
                match (record.node_selector.is_empty(), record.preferred.is_empty()) {
                    (false, _) => Some(Strength::Required),
                    (true, false) => Some(Strength::Preferred),
                    (true, true) => None,
                }
            }),
            changes,
        };
        let spread = applied.spread.clone().unwrap_or_default();
        let spreading = Spreading {
            topology_keys: spread.topology_keys,
            relaxed_during_outage: spread.relaxed,
            notes: Vec::new(),
        };
        Self {
            kind: workload.kind.clone(),
            namespace: workload.namespace.clone(),
            name: workload.name.clone(),
            not_ready: wait(Failure::NotReady),
            unreachable: wait(Failure::Unreachable),
            placement: from_policy(placed, record.map(|record| &record.policy)),
            spread: from_policy(
                spreading,
                applied.spread.as_ref().map(|record| &record.policy),
            ),
            replace_after: from_policy(Surging::default(), None),
            hold_eviction: from_policy(Surging::default(), None),
            changed: !applied.is_empty(),
            notes: Vec::new(),
            refused: None,
            next_pod: None,
            in_sync: None,
            pod: serde_json::from_str(json)
                .map(|pod| PodText::new(&pod))
                .unwrap_or_default(),
        }
    }

    pub fn has_the_settings_of(&self, other: &Self) -> bool {
        (
            &self.not_ready,
            &self.unreachable,
            &self.placement,
            &self.spread,
        ) == (
            &other.not_ready,
            &other.unreachable,
            &other.placement,
            &other.spread,
        )
    }
}

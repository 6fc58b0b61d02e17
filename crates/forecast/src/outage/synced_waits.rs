//! The waits that pods would have once `sync` had run.

use std::collections::HashMap;

use berth_admission::decide::{Rules, update_in_place};
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Failure, Wait};
use berth_scheduler::{PodInfo, PodTexts};

/// By `namespace/name`, for the pods that `sync` would change.
#[derive(Clone, Default)]
pub struct SyncedWaits(HashMap<String, Wait>);

fn synced(pod: PodRef<'_>, rules: &Rules) -> Option<(String, Wait)> {
    rules.afresh(pod, |decision, covering| {
        let update = update_in_place(decision);
        (covering.is_some() && !update.patch.is_empty()).then(|| {
            let title = format!("{}/{}", pod.metadata.namespace, pod.metadata.name);
            (
                title,
                Failure::Unreachable.evicts_after(&update.tolerations),
            )
        })
    })
}

impl SyncedWaits {
    pub fn add(&mut self, pod: PodRef<'_>, rules: &Rules) {
        self.0.extend(synced(pod, rules));
    }

    pub fn of_all(pods: &PodTexts, rules: &Rules) -> Self {
        Self(HashMap::from_iter(
            pods.filter_map(|pod| synced(pod, rules)),
        ))
    }

    /// A node that dies goes silent, so the wait that counts is the one for unreachable.
    pub fn of(&self, pod: &PodInfo) -> Wait {
        let synced = self.0.get(&pod.title()).copied();
        synced.unwrap_or_else(|| Failure::Unreachable.evicts_after(&pod.requirements.tolerations))
    }
}

//! Writes `status.observedGeneration`, by which Flux and kstatus tell an old `Ready` from a new one.
//! It is a merge of its own, because a CRD of 0.2.0 lacks the field and would refuse a whole apply.

use std::collections::HashMap;
use std::time::Instant;

use futures::StreamExt;
use serde_json::json;

use super::Replica;
use super::policy_snapshot::PolicySnapshot;
use crate::cluster::berth_resources::Stored;
use crate::cluster::collection::Collection;
use crate::metrics::Activity;
use crate::runner::backoff::Backoff;

const CONCURRENT_WRITES: usize = 4;

/// By uid, the generation that was last written. An older CRD drops the field, so each is written only once.
#[derive(Default)]
pub(super) struct ObservedGenerations {
    written: HashMap<String, i64>,
    backoff: Backoff,
}

fn is_behind(item: &Stored) -> bool {
    let status = &item.status.common;
    let mut conditions = status.conditions.iter();
    status.observed_generation != Some(item.generation)
        && conditions.any(|condition| {
            condition.kind == "Ready" && condition.observed_generation == item.generation
        })
}

impl ObservedGenerations {
    /// Says whether any is left to write.
    pub async fn write_all(&mut self, replica: &Replica, snapshot: &PolicySnapshot) -> bool {
        let earlier = std::mem::take(&mut self.written);
        let mut writes = Vec::new();
        let mut is_any_left = false;
        for item in snapshot.stored().filter(|item| is_behind(item)) {
            if earlier.get(&item.uid) == Some(&item.generation) {
                self.written.insert(item.uid.clone(), item.generation);
            } else if self.backoff.allows(&item.uid, Instant::now()) {
                writes.push(write(replica, item));
            } else {
                is_any_left = true;
            }
        }
        let mut writes = futures::stream::iter(writes).buffer_unordered(CONCURRENT_WRITES);
        while let Some((item, is_written)) = writes.next().await {
            if is_written {
                self.written.insert(item.uid.clone(), item.generation);
                self.backoff.forget(&item.uid);
            } else {
                self.backoff.failed(&item.uid, Instant::now());
                is_any_left = true;
            }
        }
        is_any_left
    }
}

async fn write<'s>(replica: &Replica, item: &'s Stored) -> (&'s Stored, bool) {
    let patch = json!({
        "metadata": {"resourceVersion": item.resource_version},
        "status": {"observedGeneration": item.generation},
    });
    let resources = replica.cluster.untyped(Collection::of(item.kind), "");
    let result = resources.merge_status(&item.name, &patch).await;
    let is_written = result.is_ok();
    replica.count(
        Activity::StatusWrite,
        &format!("{}/{}", item.kind.plural(), item.name),
        result,
    );
    (item, is_written)
}

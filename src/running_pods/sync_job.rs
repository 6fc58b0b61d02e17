//! Does what `berth sync -A` does, as pods and policies change. The cache says which pods to look at,
//! and each is then changed from a fresh reading of it and of the policies.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use berth_admission::decide::Rules;
use berth_admission::model::Labels;
use berth_diagnosis::drift::PodPatch;
use berth_scheduler::PrunedPod;
use futures::StreamExt;

use super::patch_pod;
use crate::cluster::changes::Changes;
use crate::cluster::events::{About, Notice};
use crate::cluster::kind_cache::Parsed;
use crate::cluster::{Cluster, pods, read};
use crate::runner::backoff::Backoff;
use crate::runner::context::Context;
use crate::runner::job::{Job, JobOutcome};
use crate::snapshot::cached::{CachedSnapshot, RulesVersion};
use crate::snapshot::read_rules;

/// A batch takes about this long, so that none goes by a policy that was read long ago.
const BATCH_SECONDS: usize = 10;
const CONCURRENT_WRITES: usize = 8;

/// Each map of pods is by `namespace/name`.
#[derive(Default)]
pub struct SyncJob {
    version: Option<RulesVersion>,
    namespaces: BTreeMap<String, Labels>,
    /// The pods as they were when they were last held against those rules.
    checked: HashMap<Arc<str>, Arc<Parsed<PrunedPod>>>,
    due: BTreeMap<Arc<str>, PodPatch>,
    backoff: Backoff,
}

impl Job<Context> for SyncJob {
    const PAUSE: Duration = Duration::from_millis(250);

    fn triggers(&self, context: &Context) -> Changes {
        let model = &context.model;
        Changes::from_iter([model.rule_changes(), model.cache.pods().changes()])
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        self.find_due(&context.model)?;
        let most = BATCH_SECONDS * context.sync_rate as usize;
        let allowed = self.due.keys().filter(|key| self.backoff.allows(key));
        let batch: Vec<Arc<str>> = allowed.take(most).cloned().collect();
        if batch.is_empty() {
            return Ok(JobOutcome::again_in(self.backoff.next_in()));
        }
        Ok(JobOutcome {
            errors: self.sync(context, batch).await?,
            next_in: Some(Duration::ZERO),
        })
    }
}

impl SyncJob {
    fn find_due(&mut self, model: &CachedSnapshot) -> anyhow::Result<()> {
        let (version, rules) = model.versioned_rules()?;
        let rules = rules.map_err(anyhow::Error::msg)?;
        let pods = model.cache.pods().current()?;
        if self.version.as_ref() != Some(&version) {
            self.checked.clear();
        } else if self.namespaces != rules.namespaces {
            self.checked.retain(|key, _| {
                let (namespace, _) = key.split_once('/').unwrap_or_default();
                self.namespaces.get(namespace) == rules.namespaces.get(namespace)
            });
        }
        self.checked
            .retain(|key, seen| pods.get(key).is_some_and(|pod| Arc::ptr_eq(pod, seen)));
        self.due.retain(|key, _| self.checked.contains_key(key));
        for (key, pod) in pods.iter() {
            if self.checked.insert(key.clone(), pod.clone()).is_none()
                && let Ok(pod) = pod.as_ref()
                && let Ok(Some(pod_patch)) =
                    pods::view(&pod.json, |pod| PodPatch::of(pod, &rules, &[]))
            {
                self.due.insert(key.clone(), pod_patch);
            }
        }
        (self.version, self.namespaces) = (Some(version), rules.namespaces);
        Ok(())
    }

    /// Returns the error of each pod that failed.
    async fn sync(
        &mut self,
        context: &Context,
        batch: Vec<Arc<str>>,
    ) -> anyhow::Result<Vec<String>> {
        let cluster = context.model.cluster();
        let rules = &fresh_rules(cluster).await?;
        let (started, interval) = (
            tokio::time::Instant::now(),
            Duration::from_secs(1) / context.sync_rate,
        );
        let due = &self.due;
        let writes = batch.into_iter().zip(0..).map(|(key, index)| async move {
            tokio::time::sleep_until(started + interval * index).await;
            let result = patch_pod::apply_afresh(cluster, rules, &due[&key]).await;
            (key, result)
        });
        let results: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(CONCURRENT_WRITES)
            .collect()
            .await;
        let mut errors = Vec::new();
        for (key, result) in results {
            let PodPatch {
                namespace,
                name,
                uid,
                ..
            } = &self.due[&key];
            let about = About::Pod {
                namespace,
                name,
                uid,
            };
            match result {
                Ok(is_changed) => {
                    if is_changed {
                        context.metrics.pods_mended.inc();
                        let note = "Its tolerations were updated to the current policy";
                        context
                            .events
                            .publish(about, Notice::normal("Synced", note));
                    }
                    self.backoff.forget(&key);
                    self.due.remove(&key);
                }
                Err(error) => {
                    let note = format!("Berth can't update its tolerations: {error}");
                    context
                        .events
                        .publish(about, Notice::warning("SyncFailed", &note));
                    errors.push(format!("pod {key}: {error}"));
                    self.backoff.failed(&key);
                }
            }
        }
        Ok(errors)
    }
}

/// A watch can fall silent, and an old policy would then undo the webhook's work.
async fn fresh_rules(cluster: &Cluster) -> anyhow::Result<Rules> {
    let configuration = read::configurations(cluster).await?.pop();
    let configuration =
        configuration.context("Berth's webhook is not installed, so its scope is unknown")?;
    let resources = read::resources(cluster).await?;
    ensure!(
        resources.invalid.is_empty(),
        "it stands still, because {}",
        resources.invalid.join("; ")
    );
    read_rules::read(cluster, resources.set, Some(configuration), None).await
}

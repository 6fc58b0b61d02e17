//! Namespace labels for the request path. A review doesn't carry them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use berth_admission::model::Labels;
use berth_admission::webhook_configuration::Scope;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::Replica;
use crate::cluster::changes::Changes;
use crate::cluster::collection::NAMESPACES;
use crate::cluster::read;
use crate::cluster::store::Store;
use crate::metrics::Activity;
use crate::runner::job::{Job, JobOutcome};

/// Well inside the webhook's timeout.
const READ_DEADLINE: Duration = Duration::from_secs(1);
const CONCURRENT_READS: usize = 16;

pub struct Namespaces {
    cache: ArcSwap<HashMap<Arc<str>, Arc<Labels>>>,
    store: Store<Labels>,
    scope: Scope,
    replica: Replica,
    reads: Semaphore,
}

fn labels_of(json: &str) -> serde_json::Result<Labels> {
    #[derive(Deserialize)]
    struct Object {
        metadata: OnlyLabels,
    }
    #[derive(Deserialize)]
    struct OnlyLabels {
        #[serde(default)]
        labels: Labels,
    }

    Ok(serde_json::from_str::<Object>(json)?.metadata.labels)
}

#[derive(Default)]
pub(super) struct NamespacesJob;

impl Job<Namespaces> for NamespacesJob {
    /// Each run makes the next change copy the map, so a burst is taken together.
    const PAUSE: Duration = Duration::from_millis(20);

    fn triggers(&self, namespaces: &Namespaces) -> Changes {
        Changes::default().or(namespaces.store.clone())
    }

    async fn run(&mut self, namespaces: &Namespaces) -> anyhow::Result<JobOutcome> {
        namespaces
            .cache
            .store(namespaces.store.borrow().clone().unwrap_or_default());
        Ok(JobOutcome::default())
    }
}

impl Namespaces {
    pub(super) fn new(replica: &Replica, scope: Scope) -> Self {
        Self {
            cache: ArcSwap::default(),
            store: replica.watcher().metadata(NAMESPACES, labels_of),
            scope,
            replica: replica.clone(),
            reads: Semaphore::new(CONCURRENT_READS),
        }
    }

    pub(super) async fn loaded(&self) {
        let _ = self.store.clone().wait_for(Option::is_some).await;
    }

    /// The API server calls only for namespaces in scope. A cache that says otherwise is stale.
    pub fn cached(&self, name: &str) -> Option<Arc<Labels>> {
        self.cache
            .load()
            .get(name)
            .filter(|labels| self.scope.includes(labels))
            .cloned()
    }

    pub async fn read(&self, name: &str) -> anyhow::Result<Arc<Labels>> {
        let read = async {
            let _permit = self.reads.acquire().await;
            let namespace = read::namespace(&self.replica.cluster, name).await?;
            Ok(Arc::new(namespace.labels))
        };
        let result = tokio::time::timeout(READ_DEADLINE, read)
            .await
            .unwrap_or_else(|_| anyhow::bail!("no answer within {READ_DEADLINE:?}"));
        self.replica
            .live
            .metrics
            .called(Activity::NamespaceRead, result.is_ok());
        result
    }
}

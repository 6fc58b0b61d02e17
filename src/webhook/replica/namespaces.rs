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
use crate::cluster::collection::NAMESPACES;
use crate::cluster::store::{Store, change, latest};
use crate::cluster::{ClusterError, read};
use crate::metrics::Activity;

/// Well inside the webhook's timeout.
const READ_DEADLINE: Duration = Duration::from_secs(1);
const CONCURRENT_READS: usize = 16;
/// Each store makes the next change copy the map, so a burst is taken together.
const PAUSE: Duration = Duration::from_millis(20);

pub struct Namespaces {
    cache: ArcSwap<HashMap<Arc<str>, Arc<Labels>>>,
    store: Store<Labels>,
    scope: Scope,
    replica: Replica,
    reads: Semaphore,
}

#[derive(Debug, thiserror::Error)]
pub enum NamespaceError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("no answer within {READ_DEADLINE:?}")]
    TooSlow,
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

impl Namespaces {
    pub(super) fn start(replica: &Replica, scope: Scope) -> Arc<Self> {
        let mut store = replica.watcher().metadata(NAMESPACES, labels_of);
        let namespaces = Arc::new(Self {
            cache: ArcSwap::default(),
            store: store.clone(),
            scope,
            replica: replica.clone(),
            reads: Semaphore::new(CONCURRENT_READS),
        });
        let shared = namespaces.clone();
        replica.live.keep_running(async move {
            loop {
                shared.cache.store(latest(&mut store).unwrap_or_default());
                tokio::time::sleep(PAUSE).await;
                change(&mut store).await;
            }
        });
        namespaces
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

    pub async fn read(&self, name: &str) -> Result<Arc<Labels>, NamespaceError> {
        let read = async {
            let _permit = self.reads.acquire().await;
            let namespace = read::namespace(&self.replica.cluster, name).await?;
            Ok(Arc::new(namespace.labels))
        };
        let result = tokio::time::timeout(READ_DEADLINE, read)
            .await
            .unwrap_or(Err(NamespaceError::TooSlow));
        self.replica
            .live
            .metrics
            .called(Activity::NamespaceRead, result.is_ok());
        result
    }
}

//! Namespace labels for the request path. A review doesn't carry them.

use std::sync::Arc;
use std::time::Duration;

use berth_admission::model::Labels;
use berth_admission::webhook_configuration::Scope;
use kube::core::PartialObjectMeta;
use tokio::sync::Semaphore;

use super::Replica;
use crate::cluster::collection::NAMESPACES;
use crate::cluster::from_json;
use crate::cluster::read;
use crate::cluster::store::Store;
use crate::metrics::Activity;

/// Well inside the webhook's timeout.
const READ_DEADLINE: Duration = Duration::from_secs(1);
const CONCURRENT_READS: usize = 16;

pub struct Namespaces {
    store: Store<Labels>,
    scope: Scope,
    replica: Replica,
    reads: Semaphore,
}

fn labels_of(json: &str) -> serde_json::Result<Labels> {
    let object: PartialObjectMeta = from_json(json)?;
    Ok(object.metadata.labels.into_iter().flatten().collect())
}

impl Namespaces {
    pub(super) fn new(replica: &Replica, scope: Scope) -> Self {
        Self {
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
        let labels = self.store.borrow().as_ref()?.get(name)?.clone();
        self.scope.includes(&labels).then_some(labels)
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

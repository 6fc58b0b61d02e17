//! Namespace labels for the request path. A review doesn't carry them.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use serde::Deserialize;
use tokio::sync::Semaphore;

use crate::cluster::mirror::{Mirror, Watch, change, latest};
use crate::cluster::paths::NAMESPACES;
use crate::domain::install::Scope;
use crate::domain::model::Labels;
use crate::metrics::Activity;

/// Well inside the webhook's timeout.
const READ_DEADLINE: Duration = Duration::from_secs(1);
const CONCURRENT_READS: usize = 16;

pub struct Namespaces {
    cache: ArcSwap<std::collections::HashMap<Arc<str>, Arc<Labels>>>,
    mirror: Mirror<Labels>,
    scope: Scope,
    watch: Watch,
    reads: Semaphore,
}

fn labels_of(json: &str) -> serde_json::Result<Labels> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(default)]
        labels: Labels,
    }

    Ok(serde_json::from_str::<Object>(json)?.metadata.labels)
}

impl Namespaces {
    pub(super) fn start(watch: &Watch, scope: Scope) -> Arc<Self> {
        let mut mirror = watch.metadata(NAMESPACES, labels_of);
        let reads = Semaphore::new(CONCURRENT_READS);
        let namespaces = Arc::new(Self {
            cache: ArcSwap::default(),
            mirror: mirror.clone(),
            scope,
            watch: watch.clone(),
            reads,
        });
        let shared = namespaces.clone();
        tokio::spawn(async move {
            loop {
                shared.cache.store(latest(&mut mirror).unwrap_or_default());
                // Each store makes the next change copy the map, so a burst is taken together.
                tokio::time::sleep(Duration::from_millis(20)).await;
                change(&mut mirror).await;
            }
        });
        namespaces
    }

    pub(super) async fn loaded(&self) {
        let _ = self.mirror.clone().wait_for(Option::is_some).await;
    }

    /// The API server calls only for namespaces in scope. A cache that says otherwise is stale.
    pub fn cached(&self, name: &str) -> Option<Arc<Labels>> {
        self.cache
            .load()
            .get(name)
            .filter(|labels| self.scope.includes(labels))
            .cloned()
    }

    pub async fn read(&self, name: &str) -> Result<Arc<Labels>, String> {
        let read = async {
            let _permit = self.reads.acquire().await;
            Ok::<_, crate::cluster::Error>(labels_of(
                &self.watch.api.get_text(&NAMESPACES.one("", name)).await?,
            )?)
        };
        let result = match tokio::time::timeout(READ_DEADLINE, read).await {
            Ok(result) => result.map(Arc::new).map_err(|error| error.to_string()),
            Err(_) => Err(format!("no answer within {READ_DEADLINE:?}")),
        };
        self.watch
            .live
            .metrics
            .called(Activity::NamespaceRead, result.is_ok());
        result
    }
}

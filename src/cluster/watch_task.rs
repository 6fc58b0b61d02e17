//! Lists once, and then watches from where it left off. kube's own watcher doesn't say when a
//! watch has resumed, and Berth must know whether its objects are current.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::DefaultBackoff;
use kube::{Api, Resource};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::collection::Collection;
use super::raw::Raw;
use super::store::{Objects, SharedParse, Storable, Watcher};
use super::transport::WATCH_SECONDS;
use super::{Cluster, ClusterError};
use crate::metrics::{Activity, Metrics};

const PAGE_SIZE: u32 = 200;
/// A watch sends what was missed at once, or says at once that it can't.
const CATCHING_UP: Duration = Duration::from_millis(500);
/// Between the lists of a user who may not watch.
const SHORTEST_POLL: Duration = Duration::from_millis(500);
const LONGEST_POLL: Duration = Duration::from_secs(3);

pub(super) struct WatchTask<T> {
    cluster: Cluster,
    status: watch::Sender<Option<ClusterError>>,
    sender: watch::Sender<Option<Objects<T>>>,
    parse: SharedParse<T>,
    plural: &'static str,
    metrics: Arc<Metrics>,
    /// The `resourceVersion` to watch from. Empty if it must list.
    version: String,
    backoff: DefaultBackoff,
    failures: u32,
    is_stale: bool,
}

/// kube's pauses, with their jitter, reach twice its limit of 30 s.
fn pause(backoff: &mut DefaultBackoff) -> Duration {
    backoff.next().unwrap_or_default() / 2
}

impl<T> WatchTask<T> {
    fn set_stale(&mut self, is_stale: bool) {
        self.metrics
            .stale_watches
            .inc_by(i64::from(is_stale) - i64::from(self.is_stale));
        self.is_stale = is_stale;
    }
}

impl<T> Drop for WatchTask<T> {
    fn drop(&mut self) {
        self.set_stale(false);
    }
}

impl<T: Storable> WatchTask<T> {
    pub fn new(
        watcher: &Watcher<'_>,
        collection: Collection,
        parse: SharedParse<T>,
        sender: watch::Sender<Option<Objects<T>>>,
        status: watch::Sender<Option<ClusterError>>,
    ) -> Self {
        Self {
            cluster: watcher.cluster.clone(),
            status,
            sender,
            parse,
            plural: collection.plural,
            metrics: watcher.metrics.clone(),
            version: String::new(),
            backoff: DefaultBackoff::default(),
            failures: 0,
            is_stale: false,
        }
    }

    pub async fn follow<const M: bool>(
        mut self,
        api: Api<Raw<M>>,
        list: ListParams,
        watch: WatchParams,
    ) {
        let watch = watch.timeout(WATCH_SECONDS);
        loop {
            let (started, must_list) = (Instant::now(), self.version.is_empty());
            if must_list && let Err(error) = self.list(&api, &list).await {
                self.back_off(self.cluster.error_of(error)).await;
                continue;
            }
            let Err(error) = self.watch(&api, &watch).await else {
                continue;
            };
            let error = self.cluster.error_of(error);
            if error.is_forbidden() || error.is_not_found() || error.code() == Some(410) {
                self.version.clear();
            }
            if must_list && error.is_forbidden() {
                // A user who may list and not watch gets one list after another.
                self.count_failure(&error);
                tokio::time::sleep(started.elapsed().clamp(SHORTEST_POLL, LONGEST_POLL)).await;
            } else if must_list || error.code() != Some(410) {
                // To fall too far behind is routine, unless the list was just made.
                self.back_off(error).await;
            }
        }
    }

    /// A list reports no deletions, so it is gathered and swapped in whole.
    async fn list<const M: bool>(
        &mut self,
        api: &Api<Raw<M>>,
        params: &ListParams,
    ) -> kube::Result<()> {
        let ask = |continue_token| {
            let api = api.clone();
            let params = ListParams {
                continue_token,
                ..params.clone().limit(PAGE_SIZE)
            };
            AbortOnDropHandle::new(tokio::spawn(async move { api.list(&params).await }))
        };
        let mut whole = HashMap::new();
        let mut next = Some(ask(None));
        let mut version = None;
        while let Some(asked) = next {
            let page = asked
                .await
                .map_err(|error| kube::Error::Service(error.into()))??;
            let token = page.metadata.continue_.filter(|token| !token.is_empty());
            next = token.is_some().then(|| ask(token));
            for raw in &page.items {
                // The next page is fetched on this same thread.
                tokio::task::yield_now().await;
                whole.extend(self.read(raw).map(|object| (raw.key(), object)));
            }
            version = page.metadata.resource_version;
        }
        self.version = version.unwrap_or_default();
        self.sender.send_replace(Some(Arc::new(whole)));
        self.report_current();
        Ok(())
    }

    /// Until the API server ends it.
    async fn watch<const M: bool>(
        &mut self,
        api: &Api<Raw<M>>,
        params: &WatchParams,
    ) -> kube::Result<()> {
        let mut events = pin!(api.watch(params, &self.version).await?);
        let mut catching_up = pin!(tokio::time::sleep(CATCHING_UP));
        let mut has_caught_up = false;
        loop {
            tokio::select! {
                event = events.try_next() => match event? {
                    Some(event) => self.accept(event)?,
                    None if has_caught_up => return Ok(()),
                    None => return Err(kube::Error::ReadEvents(std::io::ErrorKind::UnexpectedEof.into())),
                },
                () = &mut catching_up, if !has_caught_up => {
                    has_caught_up = true;
                    self.failures = 0;
                    self.backoff.reset();
                    if self.is_stale {
                        self.report_current();
                    }
                }
            }
        }
    }

    fn report_current(&mut self) {
        self.metrics.called(Activity::Watch, true);
        self.set_stale(false);
        self.status.send_replace(None);
    }

    async fn back_off(&mut self, error: ClusterError) {
        self.count_failure(&error);
        self.status.send_replace(Some(error));
        tokio::time::sleep(pause(&mut self.backoff)).await;
    }

    fn count_failure(&mut self, error: &ClusterError) {
        self.metrics.called(Activity::Watch, false);
        self.set_stale(true);
        if self.failures.is_multiple_of(10) {
            self.complain(error);
        }
        self.failures = self.failures.saturating_add(1);
    }

    fn complain(&self, cause: &ClusterError) {
        let hint = if cause.is_not_found() {
            "; are the CRDs installed? See `berth crds`"
        } else {
            ""
        };
        tracing::warn!(
            resource = self.plural,
            "watch failed, retrying: {cause}{hint}"
        );
    }

    fn accept<const M: bool>(&mut self, event: WatchEvent<Raw<M>>) -> kube::Result<()> {
        let version = |raw: &Raw<M>| raw.meta().resource_version.clone().unwrap_or_default();
        match event {
            WatchEvent::Added(raw) | WatchEvent::Modified(raw) => {
                self.version = version(&raw);
                self.set(raw.key(), self.read(&raw));
            }
            WatchEvent::Deleted(raw) => {
                self.version = version(&raw);
                self.set(raw.key(), None);
            }
            WatchEvent::Bookmark(bookmark) => self.version = bookmark.metadata.resource_version,
            // The API server can't go on from this version, whatever its reason.
            WatchEvent::Error(status) => {
                self.version.clear();
                return Err(kube::Error::Api(status));
            }
        }
        Ok(())
    }

    /// Shares the value already held where it is equal, so that a relist doesn't double memory.
    fn read<const M: bool>(&self, raw: &Raw<M>) -> Option<Arc<T>> {
        let key = raw.key();
        let fresh = match (self.parse)(raw.json()) {
            Ok(fresh) => fresh,
            Err(error) => {
                tracing::warn!(resource = self.plural, name = &*key, "left out: {error}");
                return None;
            }
        };
        let objects = self.sender.borrow();
        match objects.as_ref().and_then(|objects| objects.get(&key)) {
            Some(held) if **held == fresh => Some(held.clone()),
            _ => Some(Arc::new(fresh)),
        }
    }

    fn set(&self, key: Arc<str>, value: Option<Arc<T>>) {
        let has_changed = self.sender.send_if_modified(|objects| {
            let Some(objects) = objects else { return false };
            if objects.get(&key) == value.as_ref() {
                return false;
            }
            match value {
                Some(value) => Arc::make_mut(objects).insert(key, value),
                None => Arc::make_mut(objects).remove(&key),
            };
            true
        });
        if has_changed {
            self.status.send_modify(|_| {});
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn pauses_grow_to_30_seconds_and_differ_between_replicas() {
        let replica = |_| {
            let mut backoff = DefaultBackoff::default();
            Vec::from_iter((0..12).map(|_| pause(&mut backoff)))
        };
        let replicas = BTreeSet::from_iter((0..5).map(replica));
        assert_eq!(replicas.len(), 5);
        for pauses in replicas {
            assert!(pauses[0] < Duration::from_secs(1));
            assert!((15..=30).contains(&pauses[11].as_secs()));
        }
    }
}

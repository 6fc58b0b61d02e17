//! A watch kept as an immutable map, holding only what `parse` keeps of each object.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Cluster;
use super::client::WATCH_SECONDS;
use super::collection::Collection;
use super::error::root_cause;
use super::raw::Raw;
use crate::metrics::{Activity, Metrics};

const PAGE_SIZE: u32 = 200;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_secs(3);

const CALM: Duration = Duration::from_secs(60);

/// By name, or by `namespace/name`.
pub type Objects<T> = Arc<HashMap<Arc<str>, Arc<T>>>;
/// None until the first list has come.
pub type Mirror<T> = watch::Receiver<Option<Objects<T>>>;
type Parse<T> = fn(&str) -> serde_json::Result<T>;

/// What a mirror can hold.
pub trait Mirrored: PartialEq + Send + Sync + 'static {}
impl<T: PartialEq + Send + Sync + 'static> Mirrored for T {}

/// Starts watches, and counts their successes and failures. Each stops with its last receiver.
pub struct Mirrors<'a> {
    pub cluster: &'a Cluster,
    pub metrics: &'a Arc<Metrics>,
    /// Cancelled if a watch ends while it is wanted.
    pub broken: &'a CancellationToken,
}

impl Mirrors<'_> {
    pub fn all<T: Mirrored>(&self, collection: Collection, parse: Parse<T>) -> Mirror<T> {
        self.spawn::<T, false>(collection, "", None, parse)
    }

    pub fn metadata<T: Mirrored>(&self, collection: Collection, parse: Parse<T>) -> Mirror<T> {
        self.spawn::<T, true>(collection, "", None, parse)
    }

    /// Selecting by name is what RBAC's `resourceNames` asks of a watch.
    pub fn one<T: Mirrored>(
        &self,
        collection: Collection,
        namespace: &str,
        name: &str,
        parse: Parse<T>,
    ) -> Mirror<T> {
        self.spawn::<T, false>(collection, namespace, Some(name), parse)
    }

    pub fn metadata_of_one<T: Mirrored>(
        &self,
        collection: Collection,
        name: &str,
        parse: Parse<T>,
    ) -> Mirror<T> {
        self.spawn::<T, true>(collection, "", Some(name), parse)
    }

    fn spawn<T: Mirrored, const METADATA_ONLY: bool>(
        &self,
        collection: Collection,
        namespace: &str,
        name: Option<&str>,
        parse: Parse<T>,
    ) -> Mirror<T> {
        let api = collection.api::<Raw<METADATA_ONLY>>(&self.cluster.client, namespace);
        let mut config = watcher::Config::default()
            .timeout(WATCH_SECONDS)
            .page_size(PAGE_SIZE);
        config.field_selector = name.map(|name| format!("metadata.name={name}"));
        let (sender, receiver) = watch::channel(None);
        let wanted = sender.clone();
        let follower = Follower {
            sender,
            is_stale: false,
            relisted: HashMap::new(),
            parse,
            plural: collection.plural,
            metrics: self.metrics.clone(),
        };
        let span = tracing::info_span!("watch", resource = collection.plural, name);
        let alarm = self.broken.clone().drop_guard();
        tokio::spawn(async move {
            tokio::select! {
                () = follower.follow(api, config).instrument(span) => {}
                () = wanted.closed() => drop(alarm.disarm()),
            }
        });
        receiver
    }
}

struct Follower<T> {
    sender: watch::Sender<Option<Objects<T>>>,
    /// A relist reports no deletions, so it is gathered here and swapped in whole.
    relisted: HashMap<Arc<str>, Arc<T>>,
    parse: Parse<T>,
    plural: &'static str,
    metrics: Arc<Metrics>,
    is_stale: bool,
}

impl<T> Follower<T> {
    fn set_stale(&mut self, is_stale: bool) {
        self.metrics
            .stale_watches
            .inc_by(i64::from(is_stale) - i64::from(self.is_stale));
        self.is_stale = is_stale;
    }
}

impl<T> Drop for Follower<T> {
    fn drop(&mut self) {
        self.set_stale(false);
    }
}

impl<T: Mirrored> Follower<T> {
    async fn follow<const M: bool>(mut self, api: kube::Api<Raw<M>>, config: watcher::Config) {
        let watch = || watcher::watcher(api.clone(), config.clone()).boxed();
        let mut events = watch();
        let mut failures = 0u32;
        let mut last_failure = Instant::now();
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    // A list that works is no sign of a watch that does.
                    if matches!(event, Event::Apply(_) | Event::Delete(_))
                        || last_failure.elapsed() > CALM
                    {
                        failures = 0;
                    }
                    self.accept(event);
                }
                // The watch fell too far behind, which is routine. It lists again.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(error) => {
                    self.metrics.called(Activity::Watch, false);
                    self.set_stale(true);
                    if failures.is_multiple_of(10) {
                        self.complain(&error);
                    }
                    failures = failures.saturating_add(1);
                    last_failure = Instant::now();
                    let backoff = FIRST_BACKOFF * 2u32.pow(failures.min(8));
                    tokio::time::sleep(backoff.min(MAX_BACKOFF)).await;
                    // A watch that resumes says nothing, and a list shows that all is current again.
                    events = watch();
                }
            }
        }
    }

    fn complain(&self, error: &watcher::Error) {
        let cause = root_cause(error);
        let hint = if cause.contains("404") {
            "; are the CRDs installed? See `berth crds`"
        } else {
            ""
        };
        tracing::warn!(
            resource = self.plural,
            "watch failed, retrying: {cause}{hint}"
        );
    }

    fn accept<const M: bool>(&mut self, event: Event<Raw<M>>) {
        match event {
            Event::Init => self.relisted.clear(),
            Event::InitApply(raw) => {
                if let Some(value) = self.read(&raw) {
                    self.relisted.insert(raw.key(), value);
                }
            }
            Event::InitDone => {
                self.metrics.called(Activity::Watch, true);
                self.set_stale(false);
                let whole = std::mem::take(&mut self.relisted);
                self.sender.send_replace(Some(Arc::new(whole)));
            }
            Event::Apply(raw) => self.set(raw.key(), self.read(&raw)),
            Event::Delete(raw) => self.set(raw.key(), None),
        }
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
        self.sender.send_if_modified(|objects| {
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
    }
}

/// The newest value, marked as seen.
pub fn latest<T: Clone>(receiver: &mut watch::Receiver<T>) -> T {
    receiver.borrow_and_update().clone()
}

/// Resolves at the next change, and never if there can be none.
pub async fn change<T>(receiver: &mut watch::Receiver<T>) {
    if receiver.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}

//! A watch kept as an immutable map, holding only what `parse` keeps of each object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Query;
use super::collection::Collection;
use super::raw::Raw;
use super::transport::WATCH_SECONDS;
use super::{Cluster, ClusterError};
use crate::metrics::{Activity, Metrics};

const PAGE_SIZE: u32 = 200;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_secs(3);

/// Between the lists of a user who may not watch.
const SHORTEST_POLL: Duration = Duration::from_millis(500);
const CALM: Duration = Duration::from_secs(60);

/// By name, or by `namespace/name`.
pub type Objects<T> = Arc<HashMap<Arc<str>, Arc<T>>>;
/// None until the first list has come.
pub type Store<T> = watch::Receiver<Option<Objects<T>>>;
type Parse<T> = fn(&str) -> serde_json::Result<T>;
pub(crate) type SharedParse<T> = Arc<dyn Fn(&str) -> serde_json::Result<T> + Send + Sync>;
/// Why a watch's objects are not current, if they aren't. It is sent anew whenever they change.
pub(crate) type WatchStatus = watch::Receiver<Option<ClusterError>>;

/// What a `Store` can hold.
pub trait Storable: PartialEq + Send + Sync + 'static {}
impl<T: PartialEq + Send + Sync + 'static> Storable for T {}

/// Starts watches, and counts their successes and failures. Each stops with its last receiver.
pub struct Watcher<'a> {
    pub cluster: &'a Cluster,
    pub metrics: &'a Arc<Metrics>,
    /// Cancelled if a watch ends while it is wanted.
    pub broken: &'a CancellationToken,
}

impl Watcher<'_> {
    pub fn all<T: Storable>(&self, collection: Collection, parse: Parse<T>) -> Store<T> {
        self.spawn::<T, false>(collection, Query::default(), Arc::new(parse))
            .0
    }

    pub fn metadata<T: Storable>(&self, collection: Collection, parse: Parse<T>) -> Store<T> {
        self.spawn::<T, true>(collection, Query::default(), Arc::new(parse))
            .0
    }

    /// Selecting by name is what RBAC's `resourceNames` asks of a watch.
    pub fn one<T: Storable>(
        &self,
        collection: Collection,
        namespace: &str,
        name: &str,
        parse: Parse<T>,
    ) -> Store<T> {
        let fields = format!("metadata.name={name}");
        let selection = Query::within(namespace).fields(&fields);
        self.spawn::<T, false>(collection, selection, Arc::new(parse))
            .0
    }

    pub(crate) fn spawn<T: Storable, const METADATA_ONLY: bool>(
        &self,
        collection: Collection,
        selection: Query<'_>,
        parse: SharedParse<T>,
    ) -> (Store<T>, WatchStatus) {
        let api = collection.api::<Raw<METADATA_ONLY>>(&self.cluster.client, selection.namespace);
        let config = watcher::Config::default()
            .timeout(WATCH_SECONDS)
            .page_size(PAGE_SIZE)
            .fields(selection.fields)
            .labels(selection.labels);
        let (status, status_receiver) =
            watch::channel(Some(ClusterError::NotListed(collection.plural)));
        let (sender, receiver) = watch::channel(None);
        let wanted = sender.clone();
        let follower = WatchTask {
            cluster: self.cluster.clone(),
            status,
            sender,
            is_stale: false,
            relisted: HashMap::new(),
            parse,
            plural: collection.plural,
            metrics: self.metrics.clone(),
        };
        let span = tracing::info_span!("watch", resource = collection.plural, selection.fields);
        let alarm = self.broken.clone().drop_guard();
        tokio::spawn(async move {
            tokio::select! {
                () = follower.follow(api, config).instrument(span) => {}
                () = wanted.closed() => drop(alarm.disarm()),
            }
        });
        (receiver, status_receiver)
    }
}

struct WatchTask<T> {
    cluster: Cluster,
    status: watch::Sender<Option<ClusterError>>,
    sender: watch::Sender<Option<Objects<T>>>,
    /// A relist reports no deletions, so it is gathered here and swapped in whole.
    relisted: HashMap<Arc<str>, Arc<T>>,
    parse: SharedParse<T>,
    plural: &'static str,
    metrics: Arc<Metrics>,
    is_stale: bool,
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
    async fn follow<const M: bool>(mut self, api: kube::Api<Raw<M>>, config: watcher::Config) {
        let watch = || watcher::watcher(api.clone(), config.clone()).boxed();
        let mut events = watch();
        let mut failures = 0u32;
        let mut last_failure = Instant::now();
        let mut started = Instant::now();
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
                    let is_listed = !matches!(error, watcher::Error::InitialListFailed(_));
                    let error = self.error_of(error);
                    self.metrics.called(Activity::Watch, false);
                    self.set_stale(true);
                    if failures.is_multiple_of(10) {
                        self.complain(&error);
                    }
                    failures = failures.saturating_add(1);
                    last_failure = Instant::now();
                    let pause = if is_listed && error.is_forbidden() {
                        // A user who may list and not watch gets one list after another.
                        SHORTEST_POLL.max(started.elapsed()).min(MAX_BACKOFF)
                    } else {
                        self.status.send_replace(Some(error));
                        (FIRST_BACKOFF * 2u32.pow(failures.min(8))).min(MAX_BACKOFF)
                    };
                    tokio::time::sleep(pause).await;
                    // A watch that resumes says nothing, and a list shows that all is current again.
                    (events, started) = (watch(), Instant::now());
                }
            }
        }
    }

    fn error_of(&self, error: watcher::Error) -> ClusterError {
        match error {
            watcher::Error::InitialListFailed(cause)
            | watcher::Error::WatchStartFailed(cause)
            | watcher::Error::WatchFailed(cause) => self.cluster.error_of(cause),
            watcher::Error::WatchError(status) => ClusterError::from_status(*status),
            watcher::Error::NoResourceVersion => self.cluster.unreachable(&error),
        }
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
                self.status.send_replace(None);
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

/// Compares two readings of one store, which keeps an object at one address while it is unchanged.
pub fn only_in<'a, T>(these: &'a Objects<T>, those: &Objects<T>) -> Vec<&'a Arc<T>> {
    if Arc::ptr_eq(these, those) {
        return Vec::new();
    }
    let known: HashSet<*const T> = those.values().map(Arc::as_ptr).collect();
    these
        .values()
        .filter(|object| !known.contains(&Arc::as_ptr(object)))
        .collect()
}

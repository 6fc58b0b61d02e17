//! A watch kept as an immutable map, holding only what `parse` keeps of each object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kube::api::{ListParams, WatchParams};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Query;
use super::collection::Collection;
use super::raw::Raw;
use super::watch_task::WatchTask;
use super::{Cluster, ClusterError};
use crate::metrics::Metrics;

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
        let list = ListParams::default()
            .fields(selection.fields)
            .labels(selection.labels);
        let watch = WatchParams::default()
            .fields(selection.fields)
            .labels(selection.labels);
        let (status, status_receiver) =
            watch::channel(Some(ClusterError::NotListed(collection.plural)));
        let (sender, receiver) = watch::channel(None);
        let wanted = sender.clone();
        let follower = WatchTask::new(self, collection, parse, sender, status);
        let span = tracing::info_span!("watch", resource = collection.plural, selection.fields);
        let alarm = self.broken.clone().drop_guard();
        tokio::spawn(async move {
            tokio::select! {
                () = follower.follow(api, list, watch).instrument(span) => {}
                () = wanted.closed() => drop(alarm.disarm()),
            }
        });
        (receiver, status_receiver)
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

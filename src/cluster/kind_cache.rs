//! The watched objects of one kind, and ways to wait for them to change.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;

use super::changes::Changes;
use super::collection::Collection;
use super::raw::Raw;
use super::store::{Objects, SharedParse, Storable, Store, WatchStatus};
use super::{Cluster, ClusterError, Query, from_json};

/// An object that can't be read is kept as the reason, so that it is unknown and not missing.
pub type Parsed<T> = Result<T, String>;

pub struct KindCache<T> {
    objects: Store<T>,
    status: WatchStatus,
    source: Source<T>,
    /// Only a copy has one. The cache itself is the watch's alone.
    editor: Option<watch::Sender<Option<Objects<T>>>>,
}

/// What a store is a watch of.
pub(crate) struct Source<T> {
    pub collection: Collection,
    pub labels: Arc<str>,
    pub parse: SharedParse<T>,
}

impl<T: Storable> KindCache<T> {
    /// Makes a copy agree with what the API server lists for `query`, and says whether it differed.
    /// `is_covered` accepts the objects that such a list must have. What the user may not list stays unknown.
    pub async fn read_afresh(
        &self,
        cluster: &Cluster,
        query: Query<'_>,
        is_covered: impl Fn(&str, &T) -> bool,
        may_replace: impl Fn(&T) -> bool,
    ) -> Result<bool, ClusterError> {
        let Some(editor) = self.editor.as_ref().filter(|_| self.current().is_ok()) else {
            return Ok(false);
        };
        let Source {
            collection,
            labels,
            parse,
        } = &self.source;
        let keyed = |json: &str| Ok((from_json::<Raw>(json)?.key(), parse(json)?));
        let fresh = cluster
            .list(*collection, Query { labels, ..query }, keyed)
            .await?;
        let fresh: HashMap<Arc<str>, T> = fresh.into_iter().collect();
        Ok(editor.send_if_modified(|objects| {
            let objects = objects.get_or_insert_default();
            let is_gone = |(key, old): &(&Arc<str>, &Arc<T>)| {
                is_covered(key, old) && !fresh.contains_key(*key)
            };
            let gone: Vec<Arc<str>> = objects
                .iter()
                .filter(is_gone)
                .map(|(key, _)| key.clone())
                .collect();
            let mut differed = !gone.is_empty();
            for key in gone {
                Arc::make_mut(objects).remove(&key);
            }
            for (key, new) in fresh {
                if objects
                    .get(&key)
                    .is_none_or(|old| **old != new && may_replace(old))
                {
                    Arc::make_mut(objects).insert(key, new.into());
                    differed = true;
                }
            }
            differed
        }))
    }

    /// The same for one object, for a namespace if `name` is empty, or for all if that is too.
    pub async fn read_part_afresh(
        &self,
        cluster: &Cluster,
        namespace: &str,
        name: &str,
    ) -> Result<bool, ClusterError> {
        let fields = match name {
            "" => String::new(),
            name => format!("metadata.name={name}"),
        };
        let query = Query::within(namespace).fields(&fields);
        let is_covered = |key: &str, _: &T| {
            let (own_namespace, own_name) = key.split_once('/').unwrap_or(("", key));
            (namespace.is_empty() || own_namespace == namespace)
                && (name.is_empty() || own_name == name)
        };
        self.read_afresh(cluster, query, is_covered, |_| true).await
    }
}

impl<T> KindCache<T> {
    pub(crate) fn new((objects, status): (Store<T>, WatchStatus), source: Source<T>) -> Self {
        Self {
            objects,
            status,
            source,
            editor: None,
        }
    }

    /// As it is now. The watch changes it no more.
    pub(crate) fn copy(&self) -> Self {
        let (_, status) = watch::channel(self.status.borrow().clone());
        let (editor, objects) = watch::channel(self.objects.borrow().clone());
        let source = Source {
            parse: self.source.parse.clone(),
            labels: self.source.labels.clone(),
            ..self.source
        };
        Self {
            objects,
            status,
            source,
            editor: Some(editor),
        }
    }

    /// Fails while the watch does, since its objects may then be out of date.
    pub fn current(&self) -> Result<Objects<T>, ClusterError> {
        let failure = self.status.borrow().clone();
        match (failure, self.objects.borrow().clone()) {
            (Some(error), Some(_)) if error.is_forbidden() || error.is_not_found() => {
                Err(ClusterError::WatchRefused {
                    plural: self.source.collection.plural,
                    cause: error.to_string(),
                })
            }
            (Some(error), _) => Err(error),
            (None, objects) => Ok(objects.unwrap_or_default()),
        }
    }

    /// In the order of their keys.
    pub fn sorted(&self) -> Result<Vec<Arc<T>>, ClusterError> {
        let objects = self.current()?;
        let mut entries: Vec<_> = objects.iter().collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        Ok(entries
            .into_iter()
            .map(|(_, object)| object.clone())
            .collect())
    }

    pub fn changes(&self) -> Changes {
        Changes::of_watch(self.status.clone())
    }
}

impl<T: Clone> KindCache<Parsed<T>> {
    /// Those that could be read, in the order of their keys.
    pub fn readable(&self) -> Result<Vec<T>, ClusterError> {
        let all = self.sorted()?;
        Ok(all
            .iter()
            .flat_map(|object| object.as_ref())
            .cloned()
            .collect())
    }
}

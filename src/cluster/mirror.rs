//! A watch kept as an immutable map, holding only what `parse` keeps of each object.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use kube::runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::Api;
use super::api::root_cause;
use super::paths::Resource;
use crate::metrics::Activity;
use crate::reconcile::live::Live;

pub(super) const WATCH_SECONDS: u32 = 60;
const PAGE_SIZE: u32 = 200;
const MAX_BACKOFF: Duration = Duration::from_secs(3);

/// By name, or by `namespace/name`.
pub type Objects<T> = Arc<HashMap<Arc<str>, Arc<T>>>;
/// None until the first list has come.
pub type Mirror<T> = watch::Receiver<Option<Objects<T>>>;

/// An object left as text, so that one which can't be decoded doesn't fail a whole list.
#[derive(Clone, Debug)]
struct Raw<const METADATA_ONLY: bool> {
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl<'de, const M: bool> Deserialize<'de> for Raw<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let object: Object = serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        let Identity {
            name,
            namespace,
            resource_version,
        } = object.metadata;
        Ok(Self {
            metadata: ObjectMeta {
                name,
                namespace,
                resource_version,
                ..ObjectMeta::default()
            },
            json,
        })
    }
}

impl<const M: bool> kube::Resource for Raw<M> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }

    fn metadata_api() -> bool {
        M
    }
}

impl<const M: bool> Raw<M> {
    fn key(&self) -> Arc<str> {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        self.metadata.namespace.as_ref().map_or_else(
            || name.into(),
            |namespace| format!("{namespace}/{name}").into(),
        )
    }
}

/// What the background tasks share.
#[derive(Clone)]
pub struct Watch {
    pub api: Api,
    pub live: Arc<Live>,
}

impl Watch {
    /// Counts and logs a write, and says whether it needs no retry. Losing a race is no failure: the
    /// winner's write comes back as an event.
    pub fn count<T>(
        &self,
        activity: Activity,
        target: &str,
        result: Result<T, super::Error>,
    ) -> bool {
        match result {
            Err(error) if matches!(error.code(), Some(404 | 409)) => return true,
            Err(ref error) => tracing::warn!(
                target,
                error = error.to_string(),
                "a write failed and will be retried"
            ),
            Ok(_) => {}
        }
        self.live.metrics.called(activity, result.is_ok());
        result.is_ok()
    }

    pub fn all<T: PartialEq + Send + Sync + 'static>(
        &self,
        resource: Resource,
        parse: Parse<T>,
    ) -> Mirror<T> {
        self.spawn::<T, false>(resource, None, parse)
    }

    pub fn metadata<T: PartialEq + Send + Sync + 'static>(
        &self,
        resource: Resource,
        parse: Parse<T>,
    ) -> Mirror<T> {
        self.spawn::<T, true>(resource, None, parse)
    }

    /// Selecting by name is what RBAC's `resourceNames` asks of a watch.
    pub fn one<T: PartialEq + Send + Sync + 'static>(
        &self,
        resource: Resource,
        namespace: &str,
        name: &str,
        parse: Parse<T>,
    ) -> Mirror<T> {
        self.spawn::<T, false>(resource, Some((namespace, name)), parse)
    }

    fn spawn<T, const M: bool>(
        &self,
        resource: Resource,
        only: Option<(&str, &str)>,
        parse: Parse<T>,
    ) -> Mirror<T>
    where
        T: PartialEq + Send + Sync + 'static,
    {
        let (group, version) = resource
            .api_version
            .rsplit_once('/')
            .unwrap_or(("", resource.api_version));
        let described = ApiResource::from_gvk_with_plural(
            &kube::core::GroupVersionKind::gvk(group, version, ""),
            resource.plural,
        );
        let client = self.api.client.clone();
        let api = match only {
            Some((namespace, _)) if !namespace.is_empty() => {
                kube::Api::<Raw<M>>::namespaced_with(client, namespace, &described)
            }
            _ => kube::Api::all_with(client, &described),
        };
        let mut config = watcher::Config::default()
            .timeout(WATCH_SECONDS)
            .page_size(PAGE_SIZE);
        config.field_selector = only.map(|(_, name)| format!("metadata.name={name}"));
        let (sender, receiver) = watch::channel(None);
        let mut keeper = Keeper {
            sender,
            relisted: HashMap::new(),
            parse,
            plural: resource.plural,
        };
        let live = self.live.clone();
        tokio::spawn(async move {
            let mut events = watcher::watcher(api, config).boxed();
            let mut failures = 0u32;
            while let Some(event) = events.next().await {
                match event {
                    // It comes before each attempt to list, so it is no sign of success.
                    Ok(Event::Init) => keeper.relisted.clear(),
                    Ok(event) => {
                        if matches!(event, Event::InitDone) {
                            live.metrics.called(Activity::Watch, true);
                        }
                        failures = 0;
                        keeper.accept(event);
                    }
                    // The watch fell too far behind, which is routine. It lists again.
                    Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                    Err(error) => {
                        live.metrics.called(Activity::Watch, false);
                        if failures.is_multiple_of(10) {
                            let cause = root_cause(&error);
                            let hint = if cause.contains("404") {
                                "; are the CRDs installed? See `berth crds`"
                            } else {
                                ""
                            };
                            tracing::warn!(
                                resource = resource.plural,
                                "watch failed, retrying: {cause}{hint}"
                            );
                        }
                        failures = failures.saturating_add(1);
                        tokio::time::sleep(
                            (Duration::from_millis(50) * (1 << failures.min(8))).min(MAX_BACKOFF),
                        )
                        .await;
                    }
                }
            }
        });
        receiver
    }
}

type Parse<T> = fn(&str) -> serde_json::Result<T>;

struct Keeper<T> {
    sender: watch::Sender<Option<Objects<T>>>,
    /// A relist reports no deletions, so it is gathered here and swapped in whole.
    relisted: HashMap<Arc<str>, Arc<T>>,
    parse: Parse<T>,
    plural: &'static str,
}

impl<T: PartialEq> Keeper<T> {
    /// Shares the value already held where it is equal, so that a relist doesn't double memory.
    fn read(&self, key: &str, json: &RawValue) -> Option<Arc<T>> {
        let parsed = (self.parse)(json.get());
        let fresh = parsed
            .inspect_err(|error| {
                tracing::warn!(resource = self.plural, name = key, "left out: {error}")
            })
            .ok()?;
        let held = self
            .sender
            .borrow()
            .as_ref()
            .and_then(|objects| objects.get(key).cloned());
        Some(
            held.filter(|held| **held == fresh)
                .unwrap_or_else(|| Arc::new(fresh)),
        )
    }

    fn accept<const M: bool>(&mut self, event: Event<Raw<M>>) {
        let (key, value) = match event {
            Event::Init => return,
            Event::InitApply(raw) => {
                return self.relisted.extend(
                    self.read(&raw.key(), &raw.json)
                        .map(|value| (raw.key(), value)),
                );
            }
            Event::InitDone => {
                return drop(
                    self.sender
                        .send_replace(Some(Arc::new(std::mem::take(&mut self.relisted)))),
                );
            }
            Event::Apply(raw) => (raw.key(), self.read(&raw.key(), &raw.json)),
            Event::Delete(raw) => (raw.key(), None),
        };
        self.sender.send_if_modified(|objects| {
            let Some(objects) = objects
                .as_mut()
                .filter(|objects| objects.get(&key) != value.as_ref())
            else {
                return false;
            };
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

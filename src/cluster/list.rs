//! Long lists, read a page at a time and handed on as JSON text, so that callers keep only the
//! fields that they need.

use berth_admission::model::capped_collections::or_default;
use kube::api::ListParams;
use kube::core::ListMeta;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::task::AbortOnDropHandle;

use super::collection::Collection;
use super::raw::Raw;
use super::{Cluster, ClusterError};

const PAGE_SIZE: u32 = 500;
/// A page's token expires when etcd is compacted.
const MOST_RELISTS: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    /// Empty for all.
    pub namespace: &'a str,
    pub labels: &'a str,
    pub fields: &'a str,
    pub metadata_only: bool,
    /// Answer from the API server's cache, which is cheap and may lag.
    pub cached: bool,
}

impl<'a> Query<'a> {
    pub fn within(namespace: &'a str) -> Self {
        Self {
            namespace,
            ..Self::default()
        }
    }

    pub fn labels(self, labels: &'a str) -> Self {
        Self { labels, ..self }
    }

    pub fn fields(self, fields: &'a str) -> Self {
        Self { fields, ..self }
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow, default, deserialize_with = "or_default")]
    items: Vec<&'a RawValue>,
}

fn key(item: &RawValue) -> serde_json::Result<String> {
    Ok(from_json::<Raw>(item.get())?.key().to_string())
}

impl Cluster {
    /// Calls `each` with the JSON of every item.
    pub async fn each(
        &self,
        collection: Collection,
        query: Query<'_>,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<(), ClusterError> {
        let api = collection.api::<Raw>(&self.client, query.namespace);
        let requests = kube::core::Request::new(api.resource_url());
        let selected = ListParams::default()
            .labels(query.labels)
            .fields(query.fields);
        let mut params = if query.cached {
            selected.match_any()
        } else {
            selected.limit(PAGE_SIZE)
        };
        let mut relists = 0;
        // The key of the last item handed on. A list comes in the order of its keys.
        let mut last = String::new();
        let mut is_catching_up = false;
        let ask = |params: &ListParams| self.ask_for_page(&requests, params, query.metadata_only);
        let mut next = ask(&params);
        loop {
            let answer = (&mut next)
                .await
                .map_err(|error| self.unreachable(&error))?;
            let body = match answer.map_err(|error| self.error_of(error)) {
                Err(error) if error.code() == Some(410) && relists < MOST_RELISTS => {
                    relists += 1;
                    params.continue_token = None;
                    is_catching_up = true;
                    next = ask(&params);
                    continue;
                }
                result => result?,
            };
            let page: Page<'_> = serde_json::from_str(&body)?;
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_some() {
                next = ask(&params);
            }
            for item in &page.items {
                is_catching_up = is_catching_up && key(item)? <= last;
                if !is_catching_up {
                    each(item.get())?;
                }
            }
            if params.continue_token.is_none() {
                return Ok(());
            }
            if let Some(item) = page.items.last() {
                last = last.max(key(item)?);
            }
        }
    }

    /// On a task of its own, so that the API server writes one page while the last is worked through.
    fn ask_for_page(
        &self,
        requests: &kube::core::Request,
        params: &ListParams,
        metadata_only: bool,
    ) -> AbortOnDropHandle<kube::Result<String>> {
        let request = if metadata_only {
            requests.list_metadata(params)
        } else {
            requests.list(params)
        };
        let client = self.client.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            client
                .request_text(request.map_err(kube::Error::BuildRequest)?)
                .await
        }))
    }

    pub async fn list<T>(
        &self,
        collection: Collection,
        query: Query<'_>,
        parse: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<Vec<T>, ClusterError> {
        let mut items = Vec::new();
        let kept = &mut items;
        self.each(collection, query, move |json| {
            kept.push(parse(json)?);
            Ok(())
        })
        .await?;
        Ok(items)
    }
}

/// A `parse` for types that need nothing but serde.
pub fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json)
}

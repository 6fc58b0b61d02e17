//! Calls to the API server. Each has a deadline, and objects travel as JSON text, so that callers
//! read only the fields that they need.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{Method, Request, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::paths::escape;
use crate::domain::model::Patch;
use crate::domain::model::bounded::or_default;
use crate::domain::wording::clipped;

const DEADLINE: Duration = Duration::from_secs(40);
const PAGE_SIZE: usize = 500;
const THROTTLED_TRIES: u64 = 5;
const JSON: &str = "application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't load a kubeconfig: {0}; pass --kubeconfig or set KUBECONFIG")]
    Config(String),
    #[error("can't reach the API server at {0}: {1}")]
    Unreachable(String, String),
    #[error("{message}")]
    Status {
        code: u16,
        message: String,
        causes: Vec<String>,
    },
    #[error("the API server's answer can't be read: {0}")]
    Decode(#[from] serde_json::Error),
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    fn from_reply(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let plain = || {
            format!(
                "HTTP {code}: {}",
                clipped(String::from_utf8_lossy(body).trim(), 200)
            )
        };
        let causes = status["details"]["causes"].as_array().into_iter().flatten();
        Self::Status {
            code,
            message: status["message"].as_str().map_or_else(plain, String::from),
            causes: causes
                .filter_map(|cause| cause["message"].as_str().map(String::from))
                .collect(),
        }
    }
}

/// The deepest cause, which is the one that says something.
pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    pub labels: &'a str,
    pub fields: &'a str,
    pub metadata_only: bool,
    /// Answer from the API server's cache, which is cheap and may lag.
    pub cached: bool,
}

#[derive(Clone)]
pub struct Api {
    pub(super) client: kube::Client,
    pub server: String,
}

impl Api {
    /// Finds the cluster as kubectl does, or else from inside a pod. It makes no call.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        let failed = |error: &dyn std::error::Error| Error::Config(error.to_string());
        let options = KubeConfigOptions {
            context: context.map(String::from),
            ..KubeConfigOptions::default()
        };
        let mut config = match kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(file) => kube::Config::from_custom_kubeconfig(file, &options)
                .await
                .map_err(|error| failed(&error))?,
            Err(error) if kubeconfig.is_some() || context.is_some() => return Err(failed(&error)),
            Err(error) => kube::Config::incluster().map_err(|_| failed(&error))?,
        };
        // The client's own retries would hide a blocked eviction for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        // Longer than a watch lasts, so that only a dead connection runs into it.
        config.read_timeout = Some(Duration::from_secs(
            u64::from(super::mirror::WATCH_SECONDS) + 30,
        ));
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        Ok(Self {
            client: config.try_into().map_err(|error| failed(&error))?,
            server,
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        [content_type, accept]: [&str; 2],
        body: &[u8],
    ) -> Result<Bytes, Error> {
        let unreachable = |error: &dyn std::error::Error| {
            Error::Unreachable(self.server.clone(), root_cause(error))
        };
        let mut tries = 0;
        loop {
            let request = Request::builder()
                .method(method.clone())
                .uri(path)
                .header(header::CONTENT_TYPE, content_type)
                .header(header::ACCEPT, accept)
                .header(
                    header::USER_AGENT,
                    concat!("berth/", env!("CARGO_PKG_VERSION")),
                )
                .body(body.to_vec().into())
                .map_err(|error| unreachable(&error))?;
            let exchange = async {
                let (head, body) = self.client.send(request).await?.into_parts();
                Ok::<_, kube::Error>((head, body.collect().await?.to_bytes()))
            };
            let reply = tokio::time::timeout(DEADLINE, exchange)
                .await
                .map_err(|error| unreachable(&error))?;
            let (head, body) = reply.map_err(|error| unreachable(&error))?;
            tries += 1;
            match head.status.as_u16() {
                200..300 => return Ok(body),
                // On an eviction, 429 is a disruption budget, which the caller waits on and names.
                429 if tries < THROTTLED_TRIES && !path.ends_with("/eviction") => {
                    tokio::time::sleep(Duration::from_millis(500 * tries)).await;
                }
                code => return Err(Error::from_reply(code, &body)),
            }
        }
    }

    pub async fn get_text(&self, path: &str) -> Result<String, Error> {
        Ok(
            String::from_utf8_lossy(&self.send(Method::GET, path, [JSON; 2], b"").await?)
                .into_owned(),
        )
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        Ok(serde_json::from_str(&self.get_text(path).await?)?)
    }

    /// Calls `each` with the JSON of every item, holding one page at a time.
    pub async fn each(
        &self,
        path: &str,
        query: Query<'_>,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Value,
            #[serde(borrow, default, deserialize_with = "or_default")]
            items: Vec<&'a RawValue>,
        }

        let paging = if query.cached {
            "resourceVersion=0".into()
        } else {
            format!("limit={PAGE_SIZE}")
        };
        let first = format!(
            "{path}?{paging}&labelSelector={}&fieldSelector={}",
            escape(query.labels),
            escape(query.fields)
        );
        let mut next = first.clone();
        loop {
            let accept = if query.metadata_only {
                METADATA_LIST
            } else {
                JSON
            };
            let body = self.send(Method::GET, &next, [JSON, accept], b"").await?;
            let page: Page<'_> = serde_json::from_slice(&body)?;
            page.items.iter().try_for_each(|item| each(item.get()))?;
            match page.metadata["continue"]
                .as_str()
                .filter(|token| !token.is_empty())
            {
                Some(token) => next = format!("{first}&continue={}", escape(token)),
                None => return Ok(()),
            }
        }
    }

    pub async fn list<T>(
        &self,
        path: &str,
        query: Query<'_>,
        parse: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        self.each(path, query, |json| parse(json).map(|item| items.push(item)))
            .await?;
        Ok(items)
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<Value, Error> {
        Ok(serde_json::from_slice(
            &self.send(method, path, [content_type, JSON], body).await?,
        )?)
    }

    pub async fn create(&self, path: &str, object: &Value) -> Result<Value, Error> {
        self.write(Method::POST, path, JSON, object.to_string().as_bytes())
            .await
    }

    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value, Error> {
        self.write(Method::DELETE, path, JSON, options.to_string().as_bytes())
            .await
    }

    pub async fn patch(&self, path: &str, patch: &Patch) -> Result<Value, Error> {
        self.write(
            Method::PATCH,
            path,
            "application/json-patch+json",
            &patch.to_json(),
        )
        .await
    }

    pub async fn merge(&self, path: &str, patch: &Value) -> Result<Value, Error> {
        self.write(
            Method::PATCH,
            path,
            "application/merge-patch+json",
            patch.to_string().as_bytes(),
        )
        .await
    }

    /// A server-side apply that is not forced, so it fails with 409 where another manager differs.
    pub async fn apply(&self, path: &str, manager: &str, object: &Value) -> Result<Value, Error> {
        let path = format!("{path}?fieldManager={}", escape(manager));
        self.write(
            Method::PATCH,
            &path,
            "application/apply-patch+yaml",
            object.to_string().as_bytes(),
        )
        .await
    }
}

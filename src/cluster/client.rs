//! The connection to a cluster.

use std::time::Duration;

use futures::future::BoxFuture;
use hyper::header::{HeaderValue, USER_AGENT};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::client::{AuthError, ClientBuilder, ConfigExt};
use tower::buffer::{Buffer, BufferLayer};
use tower::layer::layer_fn;
use tower::service_fn;
use tower::util::option_layer;

use super::error::{ClusterError, root_cause};
use super::kubeconfig::{ConnectionTarget, unusable};
use super::transport::{self, WriteGate, WriteHeldBack};

/// The API server takes the field manager's name from it.
const AGENT: &str = concat!("berth/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Cluster {
    pub(super) client: kube::Client,
    pub server: String,
    proxy: Option<String>,
    gate: WriteGate,
}

/// kube would run a credential plugin three times, so its answer to the first is used alone.
fn client(mut config: kube::Config, gate: &WriteGate) -> Result<kube::Client, ClusterError> {
    let plugin = config
        .auth_info
        .exec
        .as_ref()
        .and_then(|exec| exec.command.clone());
    let failed = |error: kube::Error| match (&error, &plugin) {
        (kube::Error::Auth(cause), Some(plugin)) => unusable(format_args!(
            "its credential plugin {plugin} failed: {cause}"
        )),
        _ if format!("{error:?}").contains("UnsupportedCertVersion") => unusable(
            "its client certificate is of X.509 version 1, which Berth can't use; have it issued again as version 3",
        ),
        _ => unusable(error),
    };
    let login = config.auth_layer().map_err(failed)?;
    if login.is_some() {
        let user = &mut config.auth_info;
        (
            user.exec,
            user.auth_provider,
            user.token,
            user.token_file,
            user.password,
        ) = Default::default();
    }
    let transport = layer_fn(|inner: Buffer<_, _>| {
        let gate = gate.clone();
        service_fn(move |request| transport::send(inner.clone(), request, gate.clone()))
    });
    let builder = ClientBuilder::try_from(config).map_err(failed)?;
    // The layers above it need a service that can be cloned.
    let builder = builder
        .with_layer(&BufferLayer::new(1024))
        .with_layer(&transport);
    Ok(builder.with_layer(&option_layer(login)).build())
}

/// How hyper-util words a proxy's 407, and any other refusal. Some proxies answer a wrong password with 401.
const PROXY_REFUSALS: [&str; 2] = ["proxy authorization required", "tunnel error: unsuccessful"];

impl Cluster {
    /// Finds the cluster as kubectl does, or else from inside a pod. It makes no call.
    pub async fn connect(destination: &ConnectionTarget) -> Result<Self, ClusterError> {
        let mut config = destination.config().await?;
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(AGENT)));
        // The client's own retries would hide a blocked eviction for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        let proxy = config.proxy_url.as_ref().and_then(|url| url.authority());
        // Without its password.
        let proxy = proxy
            .and_then(|authority| authority.as_str().rsplit('@').next())
            .map(String::from);
        let gate = WriteGate::default();
        Ok(Self {
            client: client(config, &gate)?,
            gate,
            server,
            proxy,
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn version(&self) -> Result<Info, ClusterError> {
        self.call(self.client.apiserver_version()).await
    }

    /// The API server's clock, to the second.
    pub async fn time(&self) -> Result<Timestamp, ClusterError> {
        let mut request = hyper::Request::new(kube::client::Body::empty());
        *request.uri_mut() = hyper::Uri::from_static("/version");
        let response = self.call(self.client.send(request)).await?;
        let date = response
            .headers()
            .get(hyper::header::DATE)
            .map_or(&[][..], HeaderValue::as_bytes);
        DateTimeParser::new()
            .parse_timestamp(date)
            .map_err(|error| self.unreachable(&error))
    }

    /// The minor version of Kubernetes, if the API server says.
    pub async fn minor(&self) -> Option<u32> {
        self.version()
            .await
            .ok()?
            .minor
            .trim_end_matches('+')
            .parse()
            .ok()
    }

    /// Any user may ask, even one with no right to the group's resources.
    pub async fn serves(&self, api_version: &str) -> Result<bool, ClusterError> {
        match self
            .call(self.client.list_api_group_resources(api_version))
            .await
        {
            Err(error) if error.is_not_found() => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// From now on this client and its clones send a write only if `is_open` says so. Leases are exempt.
    pub(super) fn gate_writes(
        &self,
        is_open: impl Fn() -> BoxFuture<'static, bool> + Send + Sync + 'static,
    ) {
        self.gate.get_or_init(|| Box::new(is_open));
    }

    pub(super) async fn call<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ClusterError> {
        request.await.map_err(|error| self.error_of(error))
    }

    pub(super) fn error_of(&self, error: kube::Error) -> ClusterError {
        match error {
            kube::Error::Api(status) => ClusterError::from_status(*status),
            kube::Error::SerdeError(error) => error.into(),
            kube::Error::Service(error) if error.is::<AuthError>() => {
                ClusterError::Login(error.to_string())
            }
            kube::Error::Service(error) if error.is::<WriteHeldBack>() => ClusterError::NotLeader,
            error => self.unreachable(&error),
        }
    }

    pub(super) fn unreachable(&self, error: &dyn std::error::Error) -> ClusterError {
        ClusterError::Unreachable {
            server: match &self.proxy {
                Some(proxy) => format!("{} through the proxy {proxy}", self.server),
                None => self.server.clone(),
            },
            cause: match root_cause(error) {
                cause if PROXY_REFUSALS.iter().any(|refusal| cause.ends_with(refusal)) => {
                    "the proxy refused the connection; check the user and password in its URL, and that it allows this server".into()
                }
                cause => cause,
            },
        }
    }
}

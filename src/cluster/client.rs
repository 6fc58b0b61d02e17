//! The connection to a cluster, and the deadline and retries that each call gets.

use std::path::Path;
use std::time::Duration;

use hyper::header::{HeaderValue, USER_AGENT};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::error::{ClusterError, root_cause};

pub(super) const WATCH_SECONDS: u32 = 60;
const DEADLINE: Duration = Duration::from_secs(40);
const THROTTLED_TRIES: u32 = 5;
const THROTTLED_PAUSE: Duration = Duration::from_millis(500);
/// The API server takes the field manager's name from it.
const AGENT: &str = concat!("berth/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Cluster {
    pub(super) client: kube::Client,
    pub server: String,
}

fn unusable(error: impl std::error::Error) -> ClusterError {
    ClusterError::Config(error.to_string())
}

impl Cluster {
    /// Finds the cluster as kubectl does, or else from inside a pod. It makes no call.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
    ) -> Result<Self, ClusterError> {
        let options = KubeConfigOptions {
            context: context.map(String::from),
            ..KubeConfigOptions::default()
        };
        let mut config = match kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(file) => kube::Config::from_custom_kubeconfig(file, &options)
                .await
                .map_err(unusable)?,
            Err(error) if kubeconfig.is_some() || context.is_some() => return Err(unusable(error)),
            Err(error) => kube::Config::incluster().map_err(|_| unusable(error))?,
        };
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(AGENT)));
        // The client's own retries would hide a blocked eviction for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        // Longer than a watch lasts, so that only a dead connection runs into it.
        config.read_timeout = Some(Duration::from_secs(u64::from(WATCH_SECONDS) + 30));
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        let client = config.try_into().map_err(unusable)?;
        Ok(Self { client, server })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn version(&self) -> Result<Info, ClusterError> {
        self.call(|| self.client.apiserver_version()).await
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
            .call(|| self.client.list_api_group_resources(api_version))
            .await
        {
            Err(error) if error.is_not_found() => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// Makes a request, and again if the API server asks for patience.
    pub(super) async fn call<T, F>(&self, request: impl Fn() -> F) -> Result<T, ClusterError>
    where
        F: Future<Output = kube::Result<T>>,
    {
        for tries in 1..THROTTLED_TRIES {
            match self.call_once(request()).await {
                Err(error) if error.code() == Some(429) => {}
                result => return result,
            }
            tokio::time::sleep(THROTTLED_PAUSE * tries).await;
        }
        self.call_once(request()).await
    }

    pub(super) async fn call_once<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ClusterError> {
        match tokio::time::timeout(DEADLINE, request).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => Err(ClusterError::from_status(*status)),
            Ok(Err(kube::Error::SerdeError(error))) => Err(error.into()),
            Ok(Err(error)) => Err(self.unreachable(&error)),
            Err(elapsed) => Err(self.unreachable(&elapsed)),
        }
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> ClusterError {
        ClusterError::Unreachable {
            server: self.server.clone(),
            cause: root_cause(error),
        }
    }
}

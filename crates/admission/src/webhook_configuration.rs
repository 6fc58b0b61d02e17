//! The webhook configuration, which tells commands how Berth is installed.

use base64::Engine;
use serde::{Deserialize, Deserializer};
use strum::IntoEnumIterator;

use crate::model::FailoverWrite;
use crate::model::capped_collections::or_default;
use crate::model::labels::NAMESPACE_NAME;
use crate::model::{ClusterDefault, Labelled, Labels, Selector};

pub const ENABLED_LABEL: &str = "berth.dev/enabled";
pub const PODS_ENTRY: &str = "pods.berth.dev";
const NODES_ENTRY: &str = "nodes.berth.dev";
const EVICTIONS_ENTRY: &str = "evictions.berth.dev";
pub const CLUSTER_DEFAULT_ANNOTATION: &str = "berth.dev/cluster-default-seconds";
/// Namespaces whose names begin with this are out of scope too. No label selector can say that, so
/// the chart says it in a match condition, and here for commands to read.
const EXCLUDED_PREFIX_ANNOTATION: &str = "berth.dev/excluded-namespace-prefix";
/// The Secret, in the Service's namespace, that holds the serving certificate.
pub const SECRET_ANNOTATION: &str = "berth.dev/certificate-secret";

pub fn opted_in(namespace: &Labels) -> Labels {
    namespace.iter().chain([(ENABLED_LABEL, "true")]).collect()
}

/// Whether a pod with these labels is one of Berth's own.
pub fn is_berth(labels: &Labels) -> bool {
    labels.label("app.kubernetes.io/name") == Some("berth")
}

/// Whether it is a replica of Berth's webhook.
pub fn is_webhook(labels: &Labels) -> bool {
    is_berth(labels) && labels.label("app.kubernetes.io/component") == Some("webhook")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
pub enum Scope {
    OptIn,
    OptOut,
}

impl Scope {
    pub fn includes(self, namespace: &Labels) -> bool {
        match self {
            Self::OptIn => namespace.label(ENABLED_LABEL) == Some("true"),
            Self::OptOut => namespace.label(ENABLED_LABEL) != Some("false"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigurationMetadata {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct WebhookConfiguration {
    pub metadata: ConfigurationMetadata,
    #[serde(default, deserialize_with = "or_default")]
    pub webhooks: Vec<WebhookEntry>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WebhookEntry {
    pub name: String,
    pub client_config: ClientConfig,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub failure_policy: String,
    #[serde(deserialize_with = "or_default")]
    rules: Vec<WebhookRule>,
    #[serde(deserialize_with = "or_default")]
    pub match_conditions: Vec<MatchCondition>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WebhookRule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    operations: Vec<String>,
    resources: Vec<String>,
    scope: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MatchCondition {
    name: String,
}

impl WebhookRule {
    fn covers(&self, write: FailoverWrite) -> bool {
        let request = write.request();
        let is = |pattern: &str, wanted: &str| pattern == "*" || pattern == wanted;
        let has = |list: &[String], wanted: &str| list.iter().any(|item| is(item, wanted));
        let is_the_resource = |pattern: &String| {
            let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            is(resource, request.resource) && is(subresource, request.subresource)
        };
        has(&self.api_groups, request.group)
            && has(&self.api_versions, "v1")
            && has(&self.operations, request.operation)
            && self.resources.iter().any(is_the_resource)
            && self.scope
                != if write.is_namespaced() {
                    "Cluster"
                } else {
                    "Namespaced"
                }
    }
}

impl WebhookEntry {
    /// The writes of a failover that the API server refuses while it is down.
    pub fn fails_closed_on(&self) -> Vec<FailoverWrite> {
        let is_covered = |write: &FailoverWrite| self.rules.iter().any(|rule| rule.covers(*write));
        let all = FailoverWrite::iter().filter(|_| self.failure_policy != "Ignore");
        all.filter(is_covered).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    #[serde(deserialize_with = "base64_text")]
    pub ca_bundle: String,
    pub service: Option<Service>,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Service {
    pub namespace: String,
    pub name: String,
}

impl Service {
    /// The name that the API server expects in the certificate.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }
}

fn base64_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let encoded: String = or_default(deserializer)?;
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(encoded)
        .map_err(serde::de::Error::custom)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl WebhookConfiguration {
    /// Stands in for a configuration that can't be seen, with the chart's default scope.
    pub fn opt_in() -> Self {
        let entry = WebhookEntry {
            name: PODS_ENTRY.into(),
            namespace_selector: Selector {
                match_labels: Labels::from_iter([(ENABLED_LABEL, "true")]),
                ..Selector::default()
            },
            ..WebhookEntry::default()
        };
        Self {
            metadata: ConfigurationMetadata::default(),
            webhooks: vec![entry],
        }
    }

    pub fn pods_entry(&self) -> Option<&WebhookEntry> {
        self.webhooks.iter().find(|entry| entry.name == PODS_ENTRY)
    }

    /// The entry for pods, if the API server refuses them while Berth is down.
    pub fn failing_closed(&self) -> Option<&WebhookEntry> {
        self.pods_entry()
            .filter(|entry| entry.failure_policy == "Fail")
    }

    /// Whether labelling the namespace would put it in scope, or it is there already.
    pub fn could_include(&self, namespace: &Labels) -> bool {
        self.includes(&opted_in(namespace))
    }

    pub fn holds_evictions(&self) -> bool {
        self.webhooks
            .iter()
            .any(|entry| entry.name == EVICTIONS_ENTRY)
    }

    pub fn enrolls(&self) -> bool {
        self.webhooks.iter().any(|entry| entry.name == NODES_ENTRY)
    }

    pub fn excluded_prefix(&self) -> Option<&str> {
        self.metadata.annotations.label(EXCLUDED_PREFIX_ANNOTATION)
    }

    pub fn includes(&self, namespace: &Labels) -> bool {
        if let Some(name) = namespace.label(NAMESPACE_NAME)
            && let Some(prefix) = self.excluded_prefix()
            && name.starts_with(prefix)
        {
            return false;
        }
        self.pods_entry()
            .is_some_and(|entry| entry.namespace_selector.matches(namespace))
    }

    pub fn cluster_default(&self) -> anyhow::Result<ClusterDefault> {
        let Some(text) = self.metadata.annotations.label(CLUSTER_DEFAULT_ANNOTATION) else {
            return Ok(ClusterDefault::default());
        };
        let name = &self.metadata.name;
        text.parse().map_err(|cause| {
            anyhow::anyhow!(
                "{CLUSTER_DEFAULT_ANNOTATION} on the webhook configuration {name}: {cause}"
            )
        })
    }
}

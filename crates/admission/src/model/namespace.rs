//! Namespaces, and the annotations by which the API server's own admission plugins place pods.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value};

use super::{Failure, Labelled, Labels, Toleration, toleration};

/// PodNodeSelector's.
pub const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
pub const OPENSHIFT_NODE_SELECTOR: &str = "openshift.io/node-selector";
/// PodTolerationRestriction's two.
pub const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
pub const ALLOWED_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

#[derive(Clone, Debug, Default)]
pub struct Namespace {
    pub labels: Labels,
    pub annotations: Labels,
    pub terminating: bool,
}

/// The plugin's JSON reader takes `Key` for `key`, as many guides write it, and skips unknown fields.
pub fn tolerations_json(text: &str) -> serde_json::Result<Value> {
    const FIELDS: [&str; 5] = ["key", "operator", "value", "effect", "tolerationSeconds"];
    let respelled = |(name, value): (String, Value)| {
        let field = FIELDS
            .into_iter()
            .find(|field| field.eq_ignore_ascii_case(&name))?;
        Some((field.to_owned(), value))
    };
    let entries: Option<Vec<Map<String, Value>>> = serde_json::from_str(text)?;
    let entries = entries.into_iter().flatten();
    Ok(entries
        .map(|entry| Value::from_iter(entry.into_iter().filter_map(respelled)))
        .collect())
}

pub fn tolerations(text: &str) -> serde_json::Result<Vec<Toleration<'static>>> {
    toleration::owned(&tolerations_json(text)?)
}

impl Namespace {
    /// Whether its default tolerations say how long a pod stays on a failed node.
    pub fn sets_a_wait(&self) -> bool {
        let text = self
            .annotations
            .label(DEFAULT_TOLERATIONS)
            .unwrap_or_default();
        let defaults = tolerations(text).unwrap_or_default();
        defaults.iter().any(|entry| {
            Failure::BOTH
                .iter()
                .any(|failure| failure.tolerated_by(entry))
        })
    }
}

impl From<ObjectMeta> for Namespace {
    fn from(metadata: ObjectMeta) -> Self {
        Self {
            labels: metadata.labels.into_iter().flatten().collect(),
            annotations: metadata.annotations.into_iter().flatten().collect(),
            terminating: metadata.deletion_timestamp.is_some(),
        }
    }
}

//! Namespaces, and the annotations by which the API server's own admission plugins place pods.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::Labels;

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

impl From<ObjectMeta> for Namespace {
    fn from(metadata: ObjectMeta) -> Self {
        Self {
            labels: metadata.labels.into_iter().flatten().collect(),
            annotations: metadata.annotations.into_iter().flatten().collect(),
            terminating: metadata.deletion_timestamp.is_some(),
        }
    }
}

//! Where things live in the Kubernetes API.

use crate::domain::policy::{API_VERSION, Kind};

#[derive(Clone, Copy, Debug)]
pub struct Resource {
    pub api_version: &'static str,
    pub plural: &'static str,
}

const fn resource(api_version: &'static str, plural: &'static str) -> Resource {
    Resource {
        api_version,
        plural,
    }
}

pub const PODS: Resource = resource("v1", "pods");
pub const NODES: Resource = resource("v1", "nodes");
pub const NAMESPACES: Resource = resource("v1", "namespaces");
pub const SECRETS: Resource = resource("v1", "secrets");
pub const DAEMON_SETS: Resource = resource("apps/v1", "daemonsets");
pub const DEPLOYMENTS: Resource = resource("apps/v1", "deployments");
pub const STATEFUL_SETS: Resource = resource("apps/v1", "statefulsets");
pub const BUDGETS: Resource = resource("policy/v1", "poddisruptionbudgets");
pub const ENDPOINT_SLICES: Resource = resource("discovery.k8s.io/v1", "endpointslices");
pub const CRDS: Resource = resource("apiextensions.k8s.io/v1", "customresourcedefinitions");
pub const RUNTIME_CLASSES: Resource = resource("node.k8s.io/v1", "runtimeclasses");
pub const WEBHOOK_CONFIGURATIONS: Resource = resource(
    "admissionregistration.k8s.io/v1",
    "mutatingwebhookconfigurations",
);
pub const ACCESS_REVIEWS: Resource =
    resource("authorization.k8s.io/v1", "selfsubjectaccessreviews");

impl Resource {
    pub fn of(kind: Kind) -> Self {
        resource(API_VERSION, kind.plural())
    }

    /// The collection in `namespace`, or with "" across the cluster.
    pub fn within(self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let scope = if namespace.is_empty() {
            String::new()
        } else {
            format!("/namespaces/{}", escape(namespace))
        };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }

    pub fn all(self) -> String {
        self.within("")
    }

    pub fn one(self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.within(namespace), escape(name))
    }
}

pub fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

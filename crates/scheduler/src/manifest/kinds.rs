//! The kinds of object that make pods.

use k8s_openapi::Resource;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{Pod, ReplicationController};
use serde_json::Value;

pub struct WorkloadKind {
    pub name: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    pub short: &'static str,
    /// A JSON pointer to the pod's metadata and spec.
    pub(super) template: &'static str,
    /// The kind of the pod's controller.
    pub(super) owner: &'static str,
}

const TEMPLATE: &str = "/spec/template";

const fn kind<K: Resource>(
    short: &'static str,
    template: &'static str,
    owner: &'static str,
) -> WorkloadKind {
    WorkloadKind {
        name: K::KIND,
        api_version: K::API_VERSION,
        plural: K::URL_PATH_SEGMENT,
        short,
        template,
        owner,
    }
}

pub static KINDS: [WorkloadKind; 9] = [
    kind::<Pod>("po", "", ""),
    kind::<Deployment>("deploy", TEMPLATE, "ReplicaSet"),
    kind::<ReplicaSet>("rs", TEMPLATE, "ReplicaSet"),
    kind::<StatefulSet>("sts", TEMPLATE, "StatefulSet"),
    kind::<DaemonSet>("ds", TEMPLATE, "DaemonSet"),
    kind::<Job>("job", TEMPLATE, "Job"),
    kind::<CronJob>("cj", "/spec/jobTemplate/spec/template", "Job"),
    kind::<ReplicationController>("rc", TEMPLATE, "ReplicationController"),
    WorkloadKind {
        name: "DeploymentConfig",
        api_version: "apps.openshift.io/v1",
        plural: "deploymentconfigs",
        short: "dc",
        template: TEMPLATE,
        owner: "ReplicationController",
    },
];

impl WorkloadKind {
    /// Other APIs reuse these names, as OpenKruise does StatefulSet, for objects of another shape.
    pub(super) fn is(&self, object: &Value) -> bool {
        fn group(api_version: &str) -> &str {
            api_version.rsplit_once('/').map_or("", |(group, _)| group)
        }
        let found = group(object["apiVersion"].as_str().unwrap_or_default());
        object["kind"] == self.name && [group(self.api_version), "", "extensions"].contains(&found)
    }
}

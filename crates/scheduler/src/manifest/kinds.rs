//! The kinds of object that make pods.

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

pub static KINDS: [WorkloadKind; 9] = [
    WorkloadKind {
        name: "Pod",
        api_version: "v1",
        plural: "pods",
        short: "po",
        template: "",
        owner: "",
    },
    WorkloadKind {
        name: "Deployment",
        api_version: "apps/v1",
        plural: "deployments",
        short: "deploy",
        template: TEMPLATE,
        owner: "ReplicaSet",
    },
    WorkloadKind {
        name: "ReplicaSet",
        api_version: "apps/v1",
        plural: "replicasets",
        short: "rs",
        template: TEMPLATE,
        owner: "ReplicaSet",
    },
    WorkloadKind {
        name: "StatefulSet",
        api_version: "apps/v1",
        plural: "statefulsets",
        short: "sts",
        template: TEMPLATE,
        owner: "StatefulSet",
    },
    WorkloadKind {
        name: "DaemonSet",
        api_version: "apps/v1",
        plural: "daemonsets",
        short: "ds",
        template: TEMPLATE,
        owner: "DaemonSet",
    },
    WorkloadKind {
        name: "Job",
        api_version: "batch/v1",
        plural: "jobs",
        short: "job",
        template: TEMPLATE,
        owner: "Job",
    },
    WorkloadKind {
        name: "CronJob",
        api_version: "batch/v1",
        plural: "cronjobs",
        short: "cj",
        template: "/spec/jobTemplate/spec/template",
        owner: "Job",
    },
    WorkloadKind {
        name: "ReplicationController",
        api_version: "v1",
        plural: "replicationcontrollers",
        short: "rc",
        template: TEMPLATE,
        owner: "ReplicationController",
    },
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

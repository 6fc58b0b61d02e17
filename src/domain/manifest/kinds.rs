//! The kinds of object that make pods.

use serde_json::Value;

pub struct WorkloadKind {
    pub name: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    pub short: &'static str,
    pub(super) template: &'static str,
    /// The kind of the pod's controller.
    pub(super) owner: &'static str,
}

const fn kind(
    name: &'static str,
    api_version: &'static str,
    [plural, short]: [&'static str; 2],
    owner: &'static str,
) -> WorkloadKind {
    WorkloadKind {
        name,
        api_version,
        plural,
        short,
        template: "/spec/template",
        owner,
    }
}

pub static KINDS: [WorkloadKind; 9] = [
    WorkloadKind {
        template: "",
        ..kind("Pod", "v1", ["pods", "po"], "")
    },
    kind(
        "Deployment",
        "apps/v1",
        ["deployments", "deploy"],
        "ReplicaSet",
    ),
    kind("ReplicaSet", "apps/v1", ["replicasets", "rs"], "ReplicaSet"),
    kind(
        "StatefulSet",
        "apps/v1",
        ["statefulsets", "sts"],
        "StatefulSet",
    ),
    kind("DaemonSet", "apps/v1", ["daemonsets", "ds"], "DaemonSet"),
    kind("Job", "batch/v1", ["jobs", "job"], "Job"),
    WorkloadKind {
        template: "/spec/jobTemplate/spec/template",
        ..kind("CronJob", "batch/v1", ["cronjobs", "cj"], "Job")
    },
    kind(
        "ReplicationController",
        "v1",
        ["replicationcontrollers", "rc"],
        "ReplicationController",
    ),
    kind(
        "DeploymentConfig",
        "apps.openshift.io/v1",
        ["deploymentconfigs", "dc"],
        "ReplicationController",
    ),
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

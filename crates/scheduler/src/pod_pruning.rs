//! Cuts a pod down to what the model reads, so that a large cluster fits in memory. The environment
//! is dropped here, so nothing later can print it.

use berth_admission::decide::applied_record;
use berth_admission::model::metadata::MIRROR_ANNOTATION;
use berth_admission::model::pod::DAEMON_ANNOTATION;
use serde_json::Value;

use crate::job_failure_policy::INDEX_FAILURES_ANNOTATION;

const METADATA: [&str; 8] = [
    "managedFields",
    "name",
    "namespace",
    "uid",
    "labels",
    "annotations",
    "ownerReferences",
    "deletionTimestamp",
];
const CONTAINER: [&str; 5] = [
    "name",
    "resources",
    "allocatedResources",
    "ports",
    "restartPolicy",
];
const UNCLAIMED_VOLUMES: [&str; 5] = [
    "projected",
    "configMap",
    "secret",
    "downwardAPI",
    "hostPath",
];
const STATUS: [&str; 6] = [
    "phase",
    "conditions",
    "nominatedNodeName",
    "startTime",
    "containerStatuses",
    "initContainerStatuses",
];
/// The fields whose managers the rules ask about.
const MANAGED: [&str; 2] = ["f:tolerations", "f:nodeName"];
const CONDITIONS: [&str; 2] = ["Ready", "PodResizePending"];

pub const SURGE_ANNOTATION: &str = "berth.dev/surged";

/// A pod as text. A change to what is cut away is no change.
#[derive(PartialEq)]
pub struct PrunedPod {
    pub namespace: Box<str>,
    pub node: Box<str>,
    pub is_changed_by_berth: bool,
    pub has_surge_record: bool,
    pub json: Box<str>,
}

impl PrunedPod {
    pub fn new(mut pod: Value) -> Self {
        prune(&mut pod);
        let text = |value: &Value| value.as_str().unwrap_or_default().into();
        let annotations = &pod["metadata"]["annotations"];
        Self {
            namespace: text(&pod["metadata"]["namespace"]),
            node: text(&pod["spec"]["nodeName"]),
            is_changed_by_berth: annotations.get(applied_record::ANNOTATION).is_some(),
            has_surge_record: annotations[SURGE_ANNOTATION].is_string(),
            json: pod.to_string().into(),
        }
    }
}

fn prune(pod: &mut Value) {
    keep(pod, "/status", |key| STATUS.contains(&key));
    keep(pod, "/metadata", |key| METADATA.contains(&key));
    keep(pod, "/metadata/annotations", |key| {
        key.starts_with("berth.dev/")
            || [
                MIRROR_ANNOTATION,
                DAEMON_ANNOTATION,
                INDEX_FAILURES_ANNOTATION,
            ]
            .contains(&key)
    });
    for manager in items(pod, "/metadata/managedFields").into_iter().flatten() {
        keep(manager, "", |key| {
            ["manager", "operation", "fieldsV1"].contains(&key)
        });
        keep(manager, "/fieldsV1", |key| key == "f:spec");
        keep(manager, "/fieldsV1/f:spec", |key| MANAGED.contains(&key));
    }
    for list in [
        "/spec/containers",
        "/spec/initContainers",
        "/status/containerStatuses",
        "/status/initContainerStatuses",
    ] {
        for container in items(pod, list).into_iter().flatten() {
            keep(container, "", |key| CONTAINER.contains(&key));
        }
    }
    keep(pod, "/spec", |key| key != "ephemeralContainers");
    if let Some(volumes) = items(pod, "/spec/volumes") {
        volumes.retain(|volume| {
            UNCLAIMED_VOLUMES
                .iter()
                .all(|kind| volume.get(kind).is_none())
        });
    }
    // A pod that a kubelet has started was bound while its node was alive.
    let is_unstarted = pod["status"]["startTime"].is_null();
    if let Some(conditions) = items(pod, "/status/conditions") {
        conditions.retain(|condition| {
            (condition["type"] == "PodScheduled" && is_unstarted)
                || condition["reason"] == "Unschedulable"
                || CONDITIONS.iter().any(|kind| condition["type"] == *kind)
        });
    }
}

fn keep(object: &mut Value, pointer: &str, wanted: impl Fn(&str) -> bool) {
    if let Some(Value::Object(map)) = object.pointer_mut(pointer) {
        map.retain(|key, _| wanted(key));
    }
}

fn items<'v>(object: &'v mut Value, pointer: &str) -> Option<&'v mut Vec<Value>> {
    object.pointer_mut(pointer)?.as_array_mut()
}

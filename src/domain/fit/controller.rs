//! The workloads that make pods, as far as they say what the next pod will be.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::domain::model::bounded::{List, or_default};
use crate::domain::model::metadata::MetadataView;
use crate::domain::model::{Labelled, Labels};

/// Labels that a controller adds to those of its template.
const ADDED_LABELS: [&str; 5] = [
    "pod-template-hash",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadName {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl WorkloadName {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            kind: kind.into(),
            name: name.into(),
        }
    }

    pub fn of_pod(metadata: &MetadataView<'_>) -> Self {
        let (kind, name) = metadata.workload();
        Self::new(kind, &metadata.namespace, name)
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Controller {
    labels: Labels,
    pub(super) node_name: String,
    pub(super) has_gates: bool,
    /// Why the API server refuses its pods, if it says.
    pub failure: Option<String>,
    /// Its JSON, kept only if it wants pods and has none.
    pub podless: Option<String>,
    /// Whether a StatefulSet makes its pods without waiting for the earlier ones.
    pub is_parallel: bool,
    pub job: JobRules,
    pub generation: i64,
    /// Whether a Deployment lets one more pod run than it wants.
    pub may_surge: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct JobRules {
    pub failed: usize,
    pub backoff_limit: usize,
    /// Whether it replaces a pod only once that has ended, and not as soon as it is deleted.
    pub waits_for_failure: bool,
}

pub type Controllers = BTreeMap<WorkloadName, Controller>;

#[derive(Deserialize)]
struct ControllerView<'a> {
    #[serde(borrow)]
    metadata: MetadataView<'a>,
    #[serde(default)]
    spec: ControllerSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: ControllerStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ControllerSpec {
    pod_management_policy: String,
    strategy: serde_json::Value,
    backoff_limit: Option<usize>,
    pod_replacement_policy: String,
    pod_failure_policy: Option<IgnoredAny>,
    replicas: Option<i32>,
    suspend: Option<bool>,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    #[serde(deserialize_with = "or_default")]
    metadata: TemplateMetadata,
    spec: TemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    node_name: String,
    scheduling_gates: List<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ControllerStatus {
    failed: usize,
    replicas: i32,
    conditions: List<ControllerCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ControllerCondition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    message: String,
}

impl Controller {
    /// A list's items don't say their `kind`.
    pub fn parse(kind: &str, json: &str) -> serde_json::Result<(WorkloadName, Self)> {
        let ControllerView {
            metadata,
            spec,
            status,
        } = serde_json::from_str(json)?;
        let holding = |kind: &str| {
            let mut conditions = status.conditions.iter();
            conditions.find(|condition| condition.kind == kind && condition.status == "True")
        };
        let is_idle = spec.replicas == Some(0)
            || spec.suspend == Some(true)
            || holding("Complete").or(holding("Failed")).is_some()
            || !metadata.deletion_timestamp.is_empty();
        let surge = &spec.strategy["rollingUpdate"]["maxSurge"];
        let controller = Self {
            labels: spec.template.metadata.labels,
            node_name: spec.template.spec.node_name,
            has_gates: !spec.template.spec.scheduling_gates.is_empty(),
            failure: holding("ReplicaFailure").map(|condition| condition.message.clone()),
            podless: (!is_idle && status.replicas == 0).then(|| json.into()),
            generation: metadata.generation.unwrap_or(0),
            may_surge: spec.strategy["type"] != "Recreate" && *surge != 0 && *surge != "0%",
            is_parallel: spec.pod_management_policy == "Parallel",
            job: JobRules {
                failed: status.failed,
                backoff_limit: spec.backoff_limit.unwrap_or(6),
                waits_for_failure: spec.pod_replacement_policy == "Failed"
                    || spec.pod_failure_policy.is_some(),
            },
        };
        let name = WorkloadName::new(kind, &metadata.namespace, &metadata.name);
        Ok((name, controller))
    }

    /// The labels of the pod that replaces one with `running`. Any other was added later.
    pub(super) fn next_labels(&self, running: &impl Labelled) -> Labels {
        let added = ADDED_LABELS
            .into_iter()
            .filter_map(|key| Some((key, running.label(key)?)));
        self.labels.iter().chain(added).collect()
    }
}

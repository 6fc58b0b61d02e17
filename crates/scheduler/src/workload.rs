//! The workloads that make pods, as far as they say what the next pod will be.

use std::collections::BTreeMap;

use berth_admission::model::capped_collections::{List, or_default};
use berth_admission::model::metadata::{HASH_LABEL, MetadataView, ROLLOUT_HASH_LABEL};
use berth_admission::model::{Labelled, Labels, Selector};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::job_failure_policy::{JobRules, JobSpec};
use crate::needs::WorkloadNeeds;
use crate::pod_requests;
use crate::pod_view::Spec;
use crate::resource_list::ResourceList;
use crate::workload_name::WorkloadName;

/// As the API server words it.
pub const OVER_QUOTA: &str = "exceeded quota";

/// Labels that a controller adds to those of its template.
const ADDED_LABELS: [&str; 6] = [
    HASH_LABEL,
    ROLLOUT_HASH_LABEL,
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// Empty for an Argo Rollout, which is not read itself.
    pub uid: String,
    pub(super) labels: Labels,
    pub(super) node_name: String,
    pub(super) has_gates: bool,
    /// What its template asks for.
    pub(super) requests: ResourceList,
    update: Option<StatefulSetUpdate>,
    /// The `matchLabels` of its selector.
    pub selector: Labels,
    /// How many pods it wants now.
    pub replicas: usize,
    pub min_ready_seconds: u32,
    pub needs: WorkloadNeeds,
    /// Why the API server refuses its pods, if it says.
    pub failure: Option<String>,
    /// Its JSON, kept only if it wants pods and has none.
    pub podless: Option<String>,
    /// Whether a StatefulSet makes its pods without waiting for the earlier ones.
    pub is_parallel: bool,
    pub first_ordinal: usize,
    pub job: JobRules,
    pub generation: i64,
    /// Whether a Deployment lets one more pod run than it wants.
    pub may_surge: bool,
    /// For an Argo Rollout, which is read from its ReplicaSets, how many pods each of those wants.
    replica_sets: BTreeMap<String, usize>,
}

/// A StatefulSet's template that some of its pods don't have yet.
#[derive(Clone, Debug, PartialEq)]
struct StatefulSetUpdate {
    revision: String,
    /// Pods below this ordinal are made again from their old revision.
    partition: usize,
    template: Box<str>,
}

pub type Workloads = BTreeMap<WorkloadName, Workload>;

#[derive(Deserialize)]
struct WorkloadView<'a> {
    #[serde(borrow)]
    metadata: MetadataView<'a>,
    #[serde(default, borrow)]
    spec: WorkloadSpec<'a>,
    #[serde(default, deserialize_with = "or_default")]
    status: WorkloadStatus,
}

#[derive(Deserialize)]
struct JobView {
    #[serde(default)]
    spec: JobSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadSpec<'a> {
    pod_management_policy: String,
    strategy: serde_json::Value,
    update_strategy: serde_json::Value,
    ordinals: serde_json::Value,
    replicas: Option<usize>,
    min_ready_seconds: u32,
    suspend: Option<bool>,
    selector: Option<Selector>,
    #[serde(borrow)]
    template: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Template<'a> {
    #[serde(deserialize_with = "or_default")]
    metadata: MetadataView<'a>,
    spec: Spec<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatus {
    failed: usize,
    succeeded: usize,
    replicas: i32,
    updated_replicas: i32,
    update_revision: String,
    conditions: List<WorkloadCondition>,
}

fn count(value: &serde_json::Value) -> usize {
    let count = value.as_u64().and_then(|count| count.try_into().ok());
    count.unwrap_or(0)
}

/// The number at the end of a StatefulSet's pod's name.
pub(super) fn ordinal(pod_name: &str) -> Option<usize> {
    pod_name.rsplit_once('-')?.1.parse().ok()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadCondition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    message: String,
}

impl Workload {
    /// A list's items don't say their `kind`.
    pub fn parse(kind: &str, json: &str) -> serde_json::Result<(WorkloadName, Self)> {
        let WorkloadView {
            metadata,
            spec,
            status,
        } = serde_json::from_str(json)?;
        let template_json = spec.template.map_or("{}", RawValue::get);
        let template: Template<'_> = serde_json::from_str(template_json)?;
        let job = match kind {
            "Job" => serde_json::from_str::<JobView>(json)?.spec,
            _ => JobSpec::default(),
        };
        let holding = |kind: &str| {
            let mut conditions = status.conditions.iter();
            conditions.find(|condition| condition.kind == kind && condition.status == "True")
        };
        let is_idle = spec.replicas == Some(0)
            || spec.suspend == Some(true)
            || holding("Complete").or(holding("Failed")).is_some()
            || !metadata.deletion_timestamp.is_empty();
        let replicas = if is_idle {
            0
        } else if kind == "Job" {
            job.wanted_pods(status.succeeded)
        } else {
            spec.replicas.unwrap_or(1)
        };
        let is_updating =
            !status.update_revision.is_empty() && status.updated_replicas < status.replicas;

        let mut controller = Self {
            uid: metadata.uid.to_string(),
            replica_sets: BTreeMap::new(),
            labels: Labels::from(&template.metadata.labels),
            node_name: template.spec.node_name.to_string(),
            has_gates: !template.spec.scheduling_gates.is_empty(),
            requests: pod_requests::requested(&template.spec),
            update: is_updating.then(|| StatefulSetUpdate {
                revision: status.update_revision.clone(),
                partition: count(&spec.update_strategy["rollingUpdate"]["partition"]),
                template: template_json.into(),
            }),
            selector: spec.selector.unwrap_or_default().match_labels,
            replicas,
            min_ready_seconds: spec.min_ready_seconds,
            needs: WorkloadNeeds::of(&metadata).or(&WorkloadNeeds::of(&template.metadata)),
            failure: holding("ReplicaFailure").map(|condition| condition.message.clone()),
            podless: (!is_idle && status.replicas == 0).then(|| json.into()),
            generation: metadata.generation.unwrap_or(0),
            may_surge: Self::allows_a_surge(&spec.strategy),
            is_parallel: spec.pod_management_policy == "Parallel",
            first_ordinal: count(&spec.ordinals["start"]),
            job: job.rules(status.failed),
        };
        let mut name = WorkloadName::new(kind, &metadata.namespace, &metadata.name);
        if let Some(owner) = metadata.controller()
            && metadata.labels.label(ROLLOUT_HASH_LABEL).is_some()
        {
            name = WorkloadName {
                group: owner.custom_group().into(),
                ..WorkloadName::new(&owner.kind, &metadata.namespace, &owner.name)
            };
            controller
                .replica_sets
                .insert(metadata.name.to_string(), replicas);
            let selector = controller.selector.iter();
            controller.selector = selector
                .filter(|(key, _)| *key != ROLLOUT_HASH_LABEL)
                .collect();
            controller.podless = None;
            controller.uid.clear();
        }
        Ok((name, controller))
    }

    /// Whether a Deployment with this `strategy` lets one more pod run than it wants.
    pub fn allows_a_surge(strategy: &serde_json::Value) -> bool {
        let surge = &strategy["rollingUpdate"]["maxSurge"];
        strategy["type"] != "Recreate" && *surge != 0 && *surge != "0%"
    }

    /// Why admission refuses its pods, unless for a quota or a webhook that is down. Those may pass.
    pub fn refusal(&self) -> Option<&str> {
        let failure = self.failure.as_deref()?;
        let may_pass = self.is_over_quota() || failure.contains("failed calling webhook");
        (!may_pass).then_some(failure)
    }

    pub fn is_over_quota(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|why| why.contains(OVER_QUOTA))
    }

    /// Joins two readings of one name. Of a Rollout's ReplicaSets, the largest gives the template.
    pub(super) fn join(&mut self, mut later: Self) {
        let mut replica_sets = std::mem::take(&mut self.replica_sets);
        let largest = replica_sets.values().copied().max();
        replica_sets.append(&mut later.replica_sets);
        if Some(later.replicas) > largest {
            *self = later;
        }
        if !replica_sets.is_empty() {
            self.replicas = replica_sets
                .values()
                .fold(0, |sum, pods| sum.saturating_add(*pods));
        }
        self.replica_sets = replica_sets;
    }

    /// The JSON of the template that replaces a StatefulSet's `pod`, if that is of an older one.
    pub(super) fn newer_template(&self, pod: &MetadataView<'_>) -> Option<&str> {
        let update = self.update.as_ref()?;
        let is_old = pod.labels.label("controller-revision-hash") != Some(&update.revision);
        let position = ordinal(&pod.name)?.saturating_sub(self.first_ordinal);
        (is_old && position >= update.partition).then_some(&update.template)
    }

    /// The labels of the pod that replaces one with `running`. Any other was added later.
    pub(super) fn next_labels(&self, running: &impl Labelled) -> Labels {
        let added = ADDED_LABELS
            .into_iter()
            .filter_map(|key| Some((key, running.label(key)?)));
        self.labels.iter().chain(added).collect()
    }
}

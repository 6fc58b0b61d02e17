//! An admission webhook without which a pod can't be replaced.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_admission::model::Selector;
use berth_admission::model::labels::{NAMESPACE_NAME, NamedLabels};
use berth_admission::model::{FailoverWrite, Labels};
use berth_admission::webhook_configuration::Service;
use berth_admission::webhook_configuration::WebhookEntry;

use crate::cluster_objects::ClusterObjects;
use crate::node_info::PodId;
use crate::scheduling_requirements::SchedulingRequirements;
use crate::scheduling_result::{AdmissionRefusal, SchedulingResult};
use crate::unknown_reason::UnknownReason;
use crate::{ClusterSnapshot, WorkloadName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    No,
    Maybe,
    Yes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WebhookState {
    Up,
    Down,
    Unknown,
}

/// One with `failurePolicy: Fail`.
#[derive(Clone, Debug)]
pub struct PodWebhook {
    pub name: String,
    /// The ready pods behind its Service. Empty if it runs where Berth can't see.
    pub endpoints: Vec<PodId>,
    /// The workloads of all the pods that its Service selects, ready or not.
    pub workloads: BTreeSet<Arc<WorkloadName>>,
    pub state: WebhookState,
    pub writes: Vec<FailoverWrite>,
    pub(super) service: Option<Service>,
    /// The kind and the name of its configuration.
    pub configuration: (String, String),
    pub(super) namespace_selector: Selector,
    pub(super) object_selector: Selector,
    pub(super) excluded_prefix: Option<String>,
    pub(super) has_match_conditions: bool,
}

impl PodWebhook {
    /// `pods` are all that its Service selects.
    pub(super) fn new(
        entry: &WebhookEntry,
        configuration: (String, String),
        pods: Vec<PodId>,
        snapshot: &ClusterSnapshot,
    ) -> Self {
        Self {
            name: entry.name.clone(),
            workloads: pods
                .iter()
                .map(|id| snapshot.pod(*id).workload.clone())
                .collect(),
            endpoints: pods
                .into_iter()
                .filter(|id| snapshot.is_endpoint(*id))
                .collect(),
            state: WebhookState::Up,
            writes: entry.fails_closed_on(),
            service: entry.client_config.service.clone(),
            configuration,
            namespace_selector: entry.namespace_selector.clone(),
            object_selector: entry.object_selector.clone(),
            excluded_prefix: None,
            has_match_conditions: !entry.match_conditions.is_empty(),
        }
    }

    /// Whether it is asked when `pod` is created.
    pub fn covers(&self, objects: &ClusterObjects, pod: &SchedulingRequirements) -> Coverage {
        self.covers_write(FailoverWrite::CreatePod, objects, pod, &pod.labels)
    }

    /// `labels` are those of the object that is written for `pod`.
    pub fn covers_write(
        &self,
        write: FailoverWrite,
        objects: &ClusterObjects,
        pod: &SchedulingRequirements,
        labels: &Labels,
    ) -> Coverage {
        let matched = if self.has_match_conditions {
            Coverage::Maybe
        } else {
            Coverage::Yes
        };
        if !self.writes.contains(&write) || !self.object_selector.matches(labels) {
            return Coverage::No;
        } else if !write.is_namespaced() {
            return matched;
        }
        let prefix = self.excluded_prefix.as_ref();
        if prefix.is_some_and(|prefix| pod.namespace.starts_with(prefix)) {
            return Coverage::No;
        }
        let labels = objects.namespaces.get(&pod.namespace);
        let needs_labels = self
            .namespace_selector
            .keys()
            .any(|key| key != NAMESPACE_NAME);
        if needs_labels && labels.is_none() {
            Coverage::Maybe
        } else if !self
            .namespace_selector
            .matches(&NamedLabels::new(&pod.namespace, labels))
        {
            Coverage::No
        } else {
            matched
        }
    }

    /// What becomes of a pod with this coverage while the webhook is down.
    pub fn while_down(&self, coverage: Coverage) -> Option<SchedulingResult> {
        let name = self.name.clone();
        match coverage {
            Coverage::No => None,
            Coverage::Maybe => Some(SchedulingResult::Unknown(UnknownReason::WebhookMayCover(
                name,
            ))),
            Coverage::Yes => Some(SchedulingResult::Refused(AdmissionRefusal::WebhookDown(
                name,
            ))),
        }
    }
}

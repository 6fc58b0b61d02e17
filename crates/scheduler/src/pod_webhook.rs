//! An admission webhook without which some pods can't be created.

use berth_admission::model::Selector;
use berth_admission::model::labels::{NAMESPACE_NAME, NamedLabels};
use berth_admission::webhook_configuration::WebhookEntry;

use crate::cluster_objects::ClusterObjects;
use crate::node_info::PodId;
use crate::scheduling_requirements::SchedulingRequirements;
use crate::scheduling_result::{AdmissionRefusal, SchedulingResult};
use crate::unknown_reason::UnknownReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    No,
    Maybe,
    Yes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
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
    pub(super) state: State,
    pub(super) namespace_selector: Selector,
    pub(super) object_selector: Selector,
    pub(super) excluded_prefix: Option<String>,
    pub(super) has_match_conditions: bool,
}

impl PodWebhook {
    pub(super) fn new(entry: &WebhookEntry, endpoints: Vec<PodId>, state: State) -> Self {
        Self {
            name: entry.name.clone(),
            endpoints,
            state,
            namespace_selector: entry.namespace_selector.clone(),
            object_selector: entry.object_selector.clone(),
            excluded_prefix: None,
            has_match_conditions: !entry.match_conditions.is_empty(),
        }
    }

    pub fn covers(&self, objects: &ClusterObjects, pod: &SchedulingRequirements) -> Coverage {
        let prefix = self.excluded_prefix.as_ref();
        if prefix.is_some_and(|prefix| pod.namespace.starts_with(prefix))
            || !self.object_selector.matches(&pod.labels)
        {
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
        } else if self.has_match_conditions {
            Coverage::Maybe
        } else {
            Coverage::Yes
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

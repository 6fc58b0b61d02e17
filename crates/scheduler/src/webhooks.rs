//! Finds the webhooks that fail closed on a write of a failover, Berth's own among them, and whether each is up.

use berth_admission::model::FailoverWrite;
use berth_admission::webhook_configuration::{
    PODS_ENTRY, WebhookConfiguration, WebhookEntry, is_webhook,
};

use crate::NodeId;
use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::PodId;
use crate::pod_webhook::{Coverage, PodWebhook, WebhookState};
use crate::scheduling_requirements::SchedulingRequirements;
use crate::scheduling_result::SchedulingResult;
use crate::unknown_reason::{ObjectKind, UnknownReason};

impl ClusterSnapshot {
    /// It comes after the pods have been added.
    pub(super) fn find_webhooks(&mut self, berth: Option<&WebhookConfiguration>) {
        let configurations = self.objects.webhooks.iter();
        let entries =
            configurations.flat_map(|(key, entries)| entries.iter().map(move |entry| (key, entry)));
        let others = entries.filter(|(_, entry)| entry.name != PODS_ENTRY);
        let mut webhooks: Vec<_> = others
            .filter_map(|(key, entry)| self.other_webhook(key.clone(), entry))
            .collect();
        if let Some(configuration) = berth
            && let Some(entry) = configuration.failing_closed()
        {
            // Other rules don't change what `check_berth` has found.
            let earlier = self
                .webhooks
                .iter()
                .find(|webhook| webhook.name == PODS_ENTRY);
            let state = earlier.map_or(WebhookState::Up, |webhook| webhook.state);
            let key = (
                "MutatingWebhookConfiguration".into(),
                configuration.metadata.name.clone(),
            );
            let replicas = self
                .pods()
                .filter(|(_, pod)| is_webhook(&pod.requirements.labels));
            webhooks.push(PodWebhook {
                state,
                writes: vec![FailoverWrite::CreatePod],
                excluded_prefix: configuration.excluded_prefix().map(String::from),
                // Its conditions leave out only that prefix, and pods that belong to their node.
                has_match_conditions: false,
                ..PodWebhook::new(entry, key, replicas.map(|(id, _)| id).collect(), self)
            });
        }
        self.webhooks = webhooks;
    }

    /// None for one that is reached by a URL, or by a Service with no selector.
    fn other_webhook(&self, key: (String, String), entry: &WebhookEntry) -> Option<PodWebhook> {
        let service = entry.client_config.service.as_ref()?;
        let Some(selector) = self.objects.services.get(service) else {
            let were_read = self.objects.lacks(ObjectKind::Services).is_none();
            return were_read.then(|| PodWebhook {
                state: WebhookState::Unknown,
                ..PodWebhook::new(entry, key, Vec::new(), self)
            });
        };
        if selector.is_empty() {
            return None;
        }
        let pods = self.pods_in(&service.namespace);
        let selected = pods.filter(|(_, pod)| selector.all_on(&pod.requirements.labels));
        let mut webhook = PodWebhook::new(entry, key, selected.map(|(id, _)| id).collect(), self);
        webhook.state = if !webhook.endpoints.is_empty() {
            WebhookState::Up
        } else if self.sees_all_pods() && self.objects.lacks(ObjectKind::Nodes).is_none() {
            WebhookState::Down
        } else {
            WebhookState::Unknown
        };
        Some(webhook)
    }

    /// A webhook that `id` serves, and without which `new` can't be created. Were `id`'s workload
    /// down, no pod that stays would be left to admit its return.
    pub fn webhook_that_admits_itself(
        &self,
        id: PodId,
        new: &SchedulingRequirements,
    ) -> Option<&str> {
        let is_a_stand_in = |other: &PodId| {
            let other = self.pod(*other);
            other.workload != self.pod(id).workload
                && other.deletion.is_none()
                && other
                    .node_id
                    .is_some_and(|node_id| !self.node_info(node_id).node.cordoned)
        };
        let found = self.webhooks.iter().find(|webhook| {
            webhook.endpoints.contains(&id)
                && webhook.covers(&self.objects, new) != Coverage::No
                && !webhook.endpoints.iter().any(is_a_stand_in)
        })?;
        Some(&found.name)
    }

    /// Takes nodes for dead that Kubernetes has not marked yet, and so the webhooks that ran only
    /// there. No simulation takes that back.
    pub fn count_as_down(&mut self, nodes: &[NodeId]) {
        for id in nodes {
            self.edit_node(*id, |node| node.ready = false);
        }
        let mut webhooks = std::mem::take(&mut self.webhooks);
        for webhook in webhooks
            .iter_mut()
            .filter(|webhook| !webhook.endpoints.is_empty())
        {
            webhook.endpoints.retain(|id| self.serves(*id));
            if webhook.endpoints.is_empty() {
                webhook.state = WebhookState::Down;
            }
        }
        self.webhooks = webhooks;
    }

    /// The same for the nodes that Berth has tainted as silent.
    pub fn count_silent_as_down(&mut self) {
        let silent = self
            .node_infos()
            .filter(|(_, info)| info.node.ready && info.node.has_silent_taint());
        self.count_as_down(&Vec::from_iter(silent.map(|(id, _)| id)));
    }

    pub fn is_endpoint(&self, id: PodId) -> bool {
        self.serves(id) && self.pod(id).deletion.is_none()
    }

    /// The ready replicas of Berth's webhook.
    pub fn berth_replicas(&self) -> Vec<PodId> {
        let replicas = self
            .pods()
            .filter(|(_, pod)| is_webhook(&pod.requirements.labels));
        replicas
            .map(|(id, _)| id)
            .filter(|id| self.is_endpoint(*id))
            .collect()
    }

    /// Notes whether Berth's own webhook is down now. `answers` is what a dry run showed, if one
    /// could be made. Without one, its pods tell.
    pub fn check_berth(&mut self, answers: Option<bool>) {
        // Without its Deployment, or a Service that selects pods, it may run where these pods don't show it.
        let is_deployed = self
            .objects
            .workloads
            .values()
            .any(|owner| is_webhook(&owner.labels));
        let sees_pods = self.objects.lacks(ObjectKind::Pods).is_none();
        for webhook in self
            .webhooks
            .iter_mut()
            .filter(|webhook| webhook.name == PODS_ENTRY)
        {
            let selector = webhook
                .service
                .as_ref()
                .and_then(|service| self.objects.services.get(service));
            let pods_tell =
                sees_pods && (is_deployed || selector.is_some_and(|selector| !selector.is_empty()));
            let is_up = answers.unwrap_or(!pods_tell || !webhook.endpoints.is_empty());
            webhook.state = if is_up {
                WebhookState::Up
            } else {
                WebhookState::Down
            };
        }
    }

    /// None unless a webhook is in the pod's way now, or may be.
    pub(super) fn webhook_objection(
        &self,
        pod: &SchedulingRequirements,
    ) -> Option<SchedulingResult> {
        let objection = |webhook: &PodWebhook| match webhook.state {
            WebhookState::Up => None,
            WebhookState::Down => webhook.while_down(webhook.covers(&self.objects, pod)),
            WebhookState::Unknown => {
                (webhook.covers(&self.objects, pod) != Coverage::No).then(|| {
                    SchedulingResult::Unknown(UnknownReason::WebhookMayBeDown(webhook.name.clone()))
                })
            }
        };
        SchedulingResult::worst(self.webhooks.iter().filter_map(objection))
    }
}

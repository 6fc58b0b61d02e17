//! What the webhook goes by, as a command has read it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Decision, DecisionContext, NodeFacts, decide};
use crate::model::labels::NamedLabels;
use crate::model::pod::PodRef;
use crate::model::{ClusterDefault, Labels, Node};
use crate::policy::{Policy, PolicySet};
use crate::reserve::{Exclusions, Reservations};
use crate::webhook_configuration::WebhookConfiguration;

#[derive(Default)]
pub struct Rules {
    pub set: PolicySet,
    pub configuration: Option<WebhookConfiguration>,
    pub namespaces: BTreeMap<String, Labels>,
    pub cluster_default: ClusterDefault,
    pub nodes: NodeFacts,
}

impl Rules {
    pub fn namespace_names(&self) -> Vec<&str> {
        self.namespaces.keys().map(String::as_str).collect()
    }

    /// The policies that cover a namespace, or None if it is out of scope.
    pub fn covering(&self, namespace: &str) -> Option<Vec<&Policy>> {
        let labels = self
            .namespaces
            .get(namespace)
            .unwrap_or(&Labels::default())
            .of_namespace(namespace);
        let covering = self.set.covering(namespace, &labels);
        let in_scope = match &self.configuration {
            Some(configuration) => configuration.includes(&labels),
            None => !covering.is_empty(),
        };
        in_scope.then_some(covering)
    }

    /// The namespaces out of scope that the user meant to be in: the one asked for, or else those
    /// that a policy names.
    pub fn overlooked<'a>(&'a self, only: Option<&'a str>) -> BTreeSet<&'a str> {
        if self.configuration.is_none() {
            return BTreeSet::new();
        }
        let mut meant = match only {
            Some(name) => BTreeSet::from([name]),
            None => self
                .set
                .policies()
                .flat_map(|policy| policy.spec.namespaces.iter().flatten())
                .filter(|name| self.namespaces.contains_key(*name))
                .map(String::as_str)
                .collect(),
        };
        meant.retain(|name| self.covering(name).is_none());
        meant
    }

    /// Hands `read` the fresh decision on `pod`, and the policies behind it. Out of scope there are
    /// none, and the decision is the pod without Berth's values.
    pub fn afresh<R>(
        &self,
        pod: PodRef<'_>,
        read: impl FnOnce(&Decision<'_>, Option<&[&Policy]>) -> R,
    ) -> R {
        let covering = self.covering(&pod.metadata.namespace);
        let context = self.context(
            &pod.metadata.namespace,
            covering.as_deref().unwrap_or_default(),
            true,
        );
        read(&decide(pod, context), covering.as_deref())
    }

    /// Hands `read` what the webhook would decide if `pod` were created now.
    pub fn on_creation<R>(&self, pod: PodRef<'_>, read: impl FnOnce(&Decision<'_>) -> R) -> R {
        let covering = self.covering(&pod.metadata.namespace).unwrap_or_default();
        read(&decide(
            pod,
            self.context(&pod.metadata.namespace, &covering, false),
        ))
    }

    /// `nodes` is None if they can't be read.
    pub fn reservations(&self, nodes: Option<&[&Node]>) -> Reservations {
        let exclusions = Exclusions::of(self.configuration.as_ref());
        Reservations::new(
            self.set.reserved_pools(),
            exclusions,
            &self.namespaces,
            nodes,
        )
    }

    pub fn context<'a>(
        &'a self,
        namespace: &'a str,
        covering: &'a [&'a Policy],
        running: bool,
    ) -> DecisionContext<'a> {
        DecisionContext {
            set: &self.set,
            covering,
            namespace: NamedLabels::new(namespace, self.namespaces.get(namespace)),
            cluster_default: self.cluster_default,
            nodes: &self.nodes,
            running,
        }
    }
}

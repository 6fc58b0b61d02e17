//! Running pods against today's policy.

mod findings;
pub mod ownership;
pub mod rollout;
mod tally;

use std::collections::{BTreeMap, BTreeSet};

pub use findings::{Finding, findings};
pub use tally::{Row, State, Tally};

use crate::domain::decide::{self, Context, Decision, Scheduling};
use crate::domain::install::Install;
use crate::domain::model::ClusterDefault;
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Labels, Node};
use crate::domain::policy::{Policy, PolicySet};

pub const FENCE: &str =
    "fence the node, then delete it or taint it node.kubernetes.io/out-of-service";
pub const OUT_OF_SCOPE: &str = "is outside the webhook's scope, so no policy acts there; label it berth.dev/enabled=true, unless the chart excludes it";

/// What the webhook goes by, as a command has read it.
#[derive(Default)]
pub struct Rules {
    pub set: PolicySet,
    pub install: Option<Install>,
    pub namespaces: BTreeMap<String, Labels>,
    pub cluster_default: ClusterDefault,
}

impl Rules {
    /// The policies that cover a namespace, or None if it is out of scope.
    pub fn covering(&self, namespace: &str) -> Option<Vec<&Policy>> {
        let labels = self
            .namespaces
            .get(namespace)
            .unwrap_or(&Labels::default())
            .of_namespace(namespace);
        let covering = self.set.covering(namespace, &labels);
        let in_scope = self
            .install
            .as_ref()
            .map_or(!covering.is_empty(), |install| install.includes(&labels));
        in_scope.then_some(covering)
    }

    /// The namespaces out of scope that the user meant to be in: the one asked for, or else those
    /// that a policy names.
    pub fn overlooked<'a>(&'a self, only: Option<&'a str>) -> BTreeSet<&'a str> {
        let named = self
            .set
            .policies()
            .flat_map(|policy| policy.spec.namespaces.iter().flatten())
            .map(String::as_str);
        let meant = only
            .into_iter()
            .chain(named.filter(|name| only.is_none() && self.namespaces.contains_key(*name)));
        meant
            .filter(|name| self.install.is_some() && self.covering(name).is_none())
            .collect()
    }

    /// Hands `read` the fresh decision on `pod`, and the policies behind it. Out of scope there are
    /// none, and the decision is the pod without Berth's values.
    pub fn afresh<R>(
        &self,
        pod: PodRef<'_>,
        read: impl FnOnce(&Decision<'_>, Option<&[&Policy]>) -> R,
    ) -> R {
        let covering = self.covering(&pod.metadata.namespace);
        let context = Context {
            set: &self.set,
            covering: covering.as_deref().unwrap_or_default(),
            cluster_default: self.cluster_default,
            running: true,
        };
        read(&decide::decide(pod, context), covering.as_deref())
    }
}

/// Whether the scheduler could put such a pod on `node`, if it had room.
pub fn fits(scheduling: &Scheduling<'_>, node: &Node) -> bool {
    node.ready
        && !node.cordoned
        && node.is_selected_by(&scheduling.node_selector, scheduling.affinity)
        && node.lets_in(&scheduling.tolerations)
}

/// Whether the pod runs, or is yet to. One that has ended or is leaving is past changing.
pub fn is_alive(pod: PodRef<'_>) -> bool {
    pod.metadata.deletion_timestamp.is_empty() && !pod.status().is_finished()
}

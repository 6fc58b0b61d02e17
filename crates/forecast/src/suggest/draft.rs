//! A suggestion's settings, as a BerthPolicy and as the rules that the webhook would then have.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_admission::decide::{NodeFacts, Rules};
use berth_admission::policy::{
    API_VERSION, Component, Kind, Matcher, Policy, PolicySet, PolicySpec, Seconds, Settings,
    SpreadSettings,
};
use berth_admission::policy::{SOONEST_REPLACEMENT, SurgeSeconds};
use berth_admission::reserve::Exclusions;
use berth_admission::webhook_configuration::opted_in;
use berth_scheduler::ClusterSnapshot;
use serde_json::{Value, json};

pub const NAME: &str = "suggested";
/// Just above the chart's default policy, so that every other one wins.
const PRIORITY: i32 = -999;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    /// `unreachableSeconds`, for `owner_kinds`.
    pub wait: Option<i64>,
    /// `notReadySeconds` is the same, unless a pod has a shorter one now.
    pub longest_not_ready_wait: i64,
    pub owner_kinds: BTreeSet<String>,
    pub topology_keys: Vec<String>,
    pub relaxes: bool,
    /// Whether it sets the shortest `replaceAfterSeconds`.
    pub replaces_early: bool,
    /// The one namespace that it covers, if not all.
    pub only: Option<String>,
    /// The chart leaves it out of scope, and until that is installed only the policy can say so.
    pub excluded: Option<String>,
    /// The namespaces that must be opted in.
    pub to_label: BTreeSet<String>,
}

impl Draft {
    pub(super) fn with_wait(&self, wait: Option<i64>) -> Self {
        Self {
            wait,
            ..self.clone()
        }
    }

    /// None if it would set nothing.
    fn spec(&self) -> Option<PolicySpec> {
        let mut spec = PolicySpec {
            priority: PRIORITY,
            namespaces: self.only.clone().map(|name| vec![name]),
            ..PolicySpec::default()
        };
        if let Some(name) = &self.excluded {
            spec.namespace_selector = Exclusions::named(&[name]).others;
        }
        let spread = SpreadSettings {
            topology_keys: Some(self.topology_keys.clone()).filter(|keys| !keys.is_empty()),
            label_keys: None,
            relax_during_outage: self.relaxes.then_some(true),
        };
        spec.defaults.spread = Some(spread).filter(|spread| *spread != SpreadSettings::default());
        spec.defaults.replace_after_seconds = self
            .replaces_early
            .then_some(SurgeSeconds::Seconds(SOONEST_REPLACEMENT));
        spec.components.extend(self.wait.map(|wait| Component {
            name: "replaced-at-once".into(),
            matchers: Some(vec![Matcher {
                owner_kinds: Some(Vec::from_iter(self.owner_kinds.clone())),
                ..Matcher::default()
            }]),
            settings: Settings {
                not_ready_seconds: Some(Seconds::Wait(wait.min(self.longest_not_ready_wait))),
                unreachable_seconds: Some(Seconds::Wait(wait)),
                ..Settings::default()
            },
        }));
        let sets_a_value = spec.all_settings().any(Settings::sets_a_value);
        sets_a_value.then_some(spec)
    }

    /// For `kubectl apply`. None if it would set nothing.
    pub fn object(&self) -> Option<Value> {
        Some(
            json!({"apiVersion": API_VERSION, "kind": Kind::Policy.name(), "metadata": {"name": NAME}, "spec": self.spec()?}),
        )
    }

    /// `now` with this policy applied, in place of an earlier suggestion, and the namespaces labelled.
    pub(super) fn rules(&self, now: &Rules, snapshot: &ClusterSnapshot) -> Rules {
        let own = self.spec().map(|spec| Policy {
            name: NAME.into(),
            spec,
        });
        let others = now
            .set
            .policies()
            .filter(|policy| own.is_none() || policy.name != NAME)
            .cloned();
        let set = PolicySet::new(
            others.chain(own.clone()).map(Arc::new),
            now.set.pools().cloned().map(Arc::new),
        );
        let mut namespaces = now.namespaces.clone();
        for name in &self.to_label {
            let labels = namespaces.entry(name.clone()).or_default();
            if labels.is_empty() {
                *labels = snapshot
                    .objects
                    .namespaces
                    .get(name)
                    .cloned()
                    .unwrap_or_default();
            }
            *labels = opted_in(labels);
        }
        Rules {
            nodes: NodeFacts::of(&set, snapshot.node_infos().map(|(_, info)| &info.node)),
            set,
            configuration: now.configuration.clone(),
            namespaces,
            cluster_default: now.cluster_default,
        }
    }
}

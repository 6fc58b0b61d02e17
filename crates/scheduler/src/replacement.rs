//! The pod that would take a running pod's place: the same, less its node, decided afresh.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use berth_admission::decide::HardSpread;
use berth_admission::decide::{AppliedRecord, Decision, Rules, SchedulingFields, SpreadFields};
use berth_admission::model::capped_collections::List;
use berth_admission::model::metadata::MetadataView;
use berth_admission::model::selector::Requirement;
use berth_admission::model::{Failure, Labelled, Labels, Pod, Toleration, Wait};
use berth_admission::policy::SOONEST_REPLACEMENT;
use berth_admission::webhook_configuration::is_webhook;
use berth_admission::wording::listed;
use jiff::Timestamp;

use crate::ClusterSnapshot;
use crate::pod_constraints::Spread;
use crate::pod_view::{SchedulerView, Spec};
use crate::scheduling_requirements::SchedulingRequirements;
use crate::unknown_reason::UnknownReason;
use crate::workload::Workload;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replacement {
    pub requirements: Arc<SchedulingRequirements>,
    /// Why Berth would refuse it.
    pub denial: Option<String>,
    /// Why a dry run of it was refused.
    pub dry_run_refusal: Option<Arc<str>>,
    pub added_selector: Option<AddedSelector>,
    pub added_tolerations: Vec<Toleration<'static>>,
    /// Whether its own spec, and no policy or default, says how long it stays on a dead node.
    pub has_own_wait: bool,
    pub spread: SpreadByPolicy,
    /// After so many seconds of its node's silence, the job early-replacement acts on the pod.
    pub replace_after: Option<i64>,
}

/// What a policy's `spread` does for a pod, or could do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpreadByPolicy {
    /// Whether it has a soft constraint, its own or Berth's.
    pub is_preferred: bool,
    /// Whether that is Berth's, which counts each rollout by itself.
    pub is_by_policy: bool,
    /// Whether `topologyKeys` would give it one.
    pub is_possible: bool,
    /// The keys of its hard constraints that `relaxDuringOutage` acts on.
    pub relaxable: Vec<String>,
    pub relaxes: bool,
}

/// The selector and the required affinity that Berth gives a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct AddedSelector {
    pub policy: String,
    pub pool: String,
    pub selector: Labels,
    pub required: Vec<Requirement>,
    /// The pod's own values that it overrides.
    was: Labels,
}

impl SpreadByPolicy {
    fn of(decision: &Decision<'_>) -> Self {
        Self {
            is_preferred: !SpreadFields::edited(decision.draft.pod.spec, &decision.draft.spread)
                .soft
                .is_empty(),
            is_by_policy: decision
                .applied
                .spread
                .as_ref()
                .is_some_and(|record| !record.topology_keys.is_empty()),
            is_possible: decision.could_be_spread(),
            relaxable: decision
                .relaxable_keys()
                .into_iter()
                .map(String::from)
                .collect(),
            relaxes: decision.relaxes(),
        }
    }
}

impl AddedSelector {
    pub fn of(applied: &AppliedRecord) -> Option<Self> {
        let mut records = applied.placement.iter();
        let record = records.find(|record| record.narrows())?;
        Some(Self {
            policy: record.policy.clone(),
            pool: record.pool.clone(),
            selector: record.node_selector.clone(),
            required: record.required.clone(),
            was: record.was.clone(),
        })
    }

    /// `pod` with its own selector and affinity.
    pub fn lifted_from(&self, pod: &SchedulingRequirements) -> SchedulingRequirements {
        let own = pod.node_selector.iter();
        let own = own.filter(|(key, _)| self.selector.label(key).is_none());
        let mut node_affinity = pod.node_affinity.clone().unwrap_or_default();
        for requirement in &self.required {
            node_affinity.take_back(requirement);
        }
        SchedulingRequirements {
            node_selector: own.chain(self.was.iter()).collect(),
            node_affinity: Some(node_affinity),
            ..pod.clone()
        }
    }
}

impl fmt::Display for AddedSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            policy,
            pool,
            selector,
            required,
            ..
        } = self;
        let mut parts = Vec::new();
        if !selector.is_empty() && pool.is_empty() {
            parts.push(format!("pins it to {selector}"));
        } else if !selector.is_empty() {
            parts.push(format!("pins it to pool {pool} ({selector})"));
        }
        if !required.is_empty() {
            parts.push(format!("requires {}", listed(required)));
        }
        write!(f, "policy {policy} {}", parts.join(" and "))
    }
}

impl Replacement {
    /// A pod that has been through admission, and is yet to be scheduled.
    pub fn admitted(json: &str) -> serde_json::Result<Self> {
        let view: SchedulerView<'_> = serde_json::from_str(json)?;
        Self::as_it_stands(&serde_json::from_str(json)?, &view.spec, None)
    }

    /// `rules` is None if they can't be read, and the pod then keeps what Berth gave it.
    pub(super) fn of_running(
        pod: Pod<'_>,
        spec: &Spec<'_>,
        controller: Option<&Workload>,
        rules: Option<&Rules>,
    ) -> serde_json::Result<Self> {
        let mut pod = pod;
        if let Some(spec) = &mut pod.spec {
            let named = controller.map(|controller| controller.node_name.clone());
            spec.node_name = named.unwrap_or_default().into();
        }
        let (Some(metadata), Some(controller)) = (&mut pod.metadata, controller) else {
            return Self::as_it_stands(&pod, spec, rules);
        };
        let labels = controller.next_labels(&metadata.labels);
        let template = controller.newer_template(metadata);
        metadata.labels = labels.into();
        let mut next = Self::as_it_stands(&pod, spec, rules)?;
        if let Some(template) = template {
            next = next.under_template(pod, template, rules)?;
        }
        let requirements = Arc::make_mut(&mut next.requirements);
        // The running pod may have been resized in place, and a webhook may have added to it.
        requirements.requests.raise_to(&controller.requests);
        if controller.has_gates {
            requirements.unknown_reason = Some(UnknownReason::Gates);
        }
        Ok(next)
    }

    /// The same pod made from `template`, with what admission and its owner gave the old one.
    fn under_template(
        &self,
        old: Pod<'_>,
        template: &str,
        rules: Option<&Rules>,
    ) -> serde_json::Result<Self> {
        let mut new: Pod<'_> = serde_json::from_str(template)?;
        let annotations = new.metadata.take().unwrap_or_default().annotations;
        new.metadata = Some(MetadataView {
            annotations,
            managed_fields: List::default(),
            ..old.metadata.unwrap_or_default()
        });
        let view: SchedulerView<'_> = serde_json::from_str(template)?;
        let mut next = Self::as_it_stands(&new, &view.spec, rules)?;
        let (old, requirements) = (&self.requirements, Arc::make_mut(&mut next.requirements));
        requirements.requests.raise_to(&old.requests);
        requirements.limits.raise_to(&old.limits);
        requirements
            .unstated
            .retain(|name| old.unstated.contains(name));
        requirements.claims.clone_from(&old.claims);
        if requirements.priority_class.is_empty()
            || requirements.priority_class == old.priority_class
        {
            requirements.priority = old.priority;
        }
        Ok(next)
    }

    fn as_it_stands(
        pod: &Pod<'_>,
        spec: &Spec<'_>,
        rules: Option<&Rules>,
    ) -> serde_json::Result<Self> {
        let pod = pod.parts()?;
        let mut requirements = SchedulingRequirements::of(pod, spec);
        if !pod.spec.node_name.is_empty() {
            requirements.node_name = Some(pod.spec.node_name.to_string());
        }
        let mut denial = None;
        let mut is_skipped = false;
        let mut replace_after = is_webhook(&requirements.labels).then_some(SOONEST_REPLACEMENT);
        let mut by_policy = SpreadByPolicy::default();
        let applied = match rules {
            None => {
                by_policy = SpreadByPolicy::of(&Decision::unchanged(pod));
                AppliedRecord::of(pod).unwrap_or_default().held_by(pod)
            }
            Some(rules) => rules.on_creation(pod, |decision| {
                let SchedulingFields {
                    tolerations,
                    node_selector,
                    preferences: _,
                    affinity,
                    spread,
                } = decision.draft.scheduling();
                requirements.tolerations = tolerations.iter().map(Toleration::to_static).collect();
                requirements.node_selector = node_selector;
                requirements.node_affinity = Some(affinity.clone());
                for rule in &mut requirements.spread {
                    rule.set_honours_taints(spread.honouring.contains(&rule.topology_key.as_str()));
                }
                by_policy = SpreadByPolicy::of(decision);
                denial = decision.refusal();
                replace_after = replace_after.or(decision.replace_after);
                is_skipped = decision.skips_failover;
                decision.applied.clone()
            }),
        };
        let added_selector = AddedSelector::of(&applied);
        let failure = Failure::Unreachable;
        let default = rules
            .map(|rules| rules.cluster_default)
            .unwrap_or_default()
            .seconds(failure);
        let has_own_wait = applied.wait(failure).is_none()
            && (is_skipped
                || failure.evicts_after(&requirements.tolerations) != Wait::Seconds(default));
        Ok(Self {
            requirements: Arc::new(requirements),
            denial,
            dry_run_refusal: None,
            added_selector,
            added_tolerations: applied
                .placement
                .into_iter()
                .flat_map(|record| record.tolerations)
                .collect(),
            has_own_wait,
            spread: by_policy,
            replace_after,
        })
    }

    pub fn is_relaxed_in_an_outage(&self) -> bool {
        self.spread.relaxes && !self.spread.relaxable.is_empty()
    }

    /// As the webhook would admit it among the snapshot's nodes. A failure is taken to have lasted
    /// until its pods are evicted, which is when they are replaced.
    pub fn admitted_in(&self, snapshot: &ClusterSnapshot) -> Cow<'_, Self> {
        if !self.is_relaxed_in_an_outage() {
            return Cow::Borrowed(self);
        }
        let pod = &self.requirements;
        let gains = |rule: &Spread| {
            let spread = HardSpread {
                topology_key: &rule.topology_key,
                honours_affinity: rule.honours_affinity(),
                node_selector: &pod.node_selector,
                affinity: pod.node_affinity.as_ref(),
                tolerations: &pod.tolerations,
            };
            let unready = snapshot
                .unready_nodes()
                .map(|id| &snapshot.node_info(id).node);
            let all = || snapshot.node_infos().map(|(_, info)| &info.node);
            spread.gains_by_relaxing(unready, all, Timestamp::MAX)
        };
        Cow::Owned(self.with(|relaxed| {
            for rule in &mut relaxed.spread {
                if self.spread.relaxable.contains(&rule.topology_key) {
                    rule.set_honours_taints(gains(rule));
                }
            }
        }))
    }

    /// As it is created while Berth is down.
    pub fn without_placement(&self) -> Self {
        let mut plain = self.with(|pod| {
            if let Some(added) = &self.added_selector {
                *pod = added.lifted_from(pod);
            }
            pod.tolerations
                .retain(|toleration| !self.added_tolerations.contains(toleration));
        });
        plain.added_selector = None;
        plain
    }

    /// The same pod, edited.
    pub fn with(&self, edit: impl FnOnce(&mut SchedulingRequirements)) -> Self {
        let mut edited = self.clone();
        edit(Arc::make_mut(&mut edited.requirements));
        edited
    }
}

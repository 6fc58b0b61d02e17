//! Keeps a workload's pods apart, and lets a dead zone's pods be replaced.

use std::collections::BTreeSet;

use super::HardSpread;
use super::applied_record::SpreadRecord;
use super::node_facts::NodeFacts;
use super::node_facts::SCHEDULER_DEFAULTS;
use super::{Decision, Reason};
use crate::model::Labelled;
use crate::model::metadata::{HASH_LABEL, MetadataView, ROLLOUT_HASH_LABEL};
use crate::model::owners::{self, Replaces};
use crate::model::pod::SpreadConstraintView;
use crate::policy::WantedSpread;

const MAX_RELAXED: usize = 8;

/// With the revision in the selector, a partitioned update would put two pods in one zone.
const LABELS_OF_ONE_POD_OR_REVISION: [&str; 3] = [
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

/// A running pod's constraints can't change, so it keeps the record of those that it has.
pub(super) fn take_back(decision: &mut Decision<'_>, record: &SpreadRecord, running: bool) {
    let constraints = &decision.draft.pod.spec.topology_spread_constraints;
    // A later webhook may add one just like Berth's, and does so at the end.
    let find = |key: &String, is_hard: bool| {
        constraints.iter().position(|one| {
            one.topology_key == key.as_str() && one.is_hard() == is_hard && one.honours_taints()
        })
    };
    // With one missing, the list is another's.
    let added: Option<BTreeSet<_>> = record
        .topology_keys
        .iter()
        .map(|key| find(key, false))
        .collect();
    let added = Vec::from_iter(added.unwrap_or_default());
    let relaxed = Vec::from_iter(record.relaxed.iter().filter_map(|key| find(key, true)));
    if running {
        let [added, relaxed] = [added, relaxed].map(|indexes| keys_at(constraints, &indexes));
        decision.applied.spread = SpreadRecord::new(&record.policy, &added, &relaxed);
    } else {
        decision.draft.spread.earlier_added = added;
        decision.draft.spread.earlier_relaxed = relaxed;
    }
}

fn keys_at<'a>(constraints: &'a [SpreadConstraintView<'a>], indexes: &[usize]) -> Vec<&'a str> {
    indexes
        .iter()
        .map(|index| &*constraints[*index].topology_key)
        .collect()
}

/// It comes after placement, which may add a preference.
pub(super) fn apply<'a>(decision: &mut Decision<'a>, wanted: WantedSpread<'a>, nodes: &NodeFacts) {
    if !wanted.settings.topology_keys().is_empty() {
        add_constraints(decision, wanted, nodes);
    }
    if decision.relaxes() && nodes.is_outage() {
        relax(decision, wanted, nodes);
    }
    let (spec, edits) = (decision.draft.pod.spec, &decision.draft.spread);
    let added = Vec::from_iter(edits.added.iter().map(|(key, _)| *key));
    let relaxed = keys_at(&spec.topology_spread_constraints, &edits.relaxed);
    decision.applied.spread = SpreadRecord::new(wanted.origin.policy, &added, &relaxed);
}

impl<'a> Decision<'a> {
    /// Why no `topologyKeys` would give the pod a constraint, if none would.
    fn why_not_spread(&self) -> Option<&'static str> {
        let (pod, draft) = (self.draft.pod, &self.draft);
        let workload = pod.metadata.workload();
        let is_on_its_node = || {
            matches!(
                owners::find(workload.group, workload.kind),
                Some((Replaces::OnItsNode, _))
            )
        };
        if self.skips_spread {
            Some("it opts out")
        } else if pod.metadata.controller().is_none() {
            Some("it has no controller")
        } else if self.bound || pod.is_daemon() || is_on_its_node() {
            Some("it is tied to its node")
        } else if pod.spec.topology_spread_constraints.len() > draft.spread.earlier_added.len() {
            Some("it has topology spread constraints of its own")
        } else if pod.spec.has_pod_affinity() {
            Some("it has pod affinity or anti-affinity, which a spread would outweigh")
        } else if draft.preferences.iter().any(|slot| slot.kept) {
            Some("it prefers some nodes, which a spread would outweigh")
        } else {
            None
        }
    }

    /// Whether its policy relaxes `relaxable_keys` during an outage.
    pub fn relaxes(&self) -> bool {
        self.resolution
            .spread
            .is_some_and(|wanted| wanted.settings.relaxes())
    }

    /// Whether `topologyKeys` alone would give the pod constraints.
    pub fn could_be_spread(&self) -> bool {
        self.why_not_spread().is_none() && !selector(self.draft.pod.metadata, &[]).is_empty()
    }

    /// The hard constraints that `relaxDuringOutage` would act on.
    pub fn relaxable_keys(&self) -> Vec<&'a str> {
        keys_at(
            &self.draft.pod.spec.topology_spread_constraints,
            &self.relaxable(),
        )
    }

    fn relaxable(&self) -> Vec<usize> {
        let pod = self.draft.pod;
        // A StatefulSet's pod is never moved again, so it would stay skewed.
        let is_of_replica_set = pod
            .metadata
            .controller()
            .is_some_and(|owner| owner.kind == "ReplicaSet");
        let constraints = pod.spec.topology_spread_constraints.iter().enumerate();
        let relaxable = constraints.filter(|(index, constraint)| {
            let is_unset = constraint.node_taints_policy.is_empty()
                || self.draft.spread.earlier_relaxed.contains(index);
            !self.skips_spread
                && is_of_replica_set
                && constraint.is_hard()
                && is_unset
                && constraint.min_domains.is_none()
        });
        relaxable.map(|(index, _)| index).collect()
    }
}

fn add_constraints<'a>(decision: &mut Decision<'a>, wanted: WantedSpread<'a>, nodes: &NodeFacts) {
    let label_keys = wanted.settings.label_keys.as_deref().unwrap_or_default();
    let selector = selector(decision.draft.pod.metadata, label_keys);
    let no_selector = selector
        .is_empty()
        .then_some("no label says which pods it belongs with; set spread.labelKeys");
    if let Some(why) = decision.why_not_spread().or(no_selector) {
        return decision.note(
            Reason::NotSpread,
            format!("the pod gets no topology spread, as {why}"),
        );
    }
    decision.draft.spread.selector = selector;
    for key in wanted.settings.topology_keys() {
        if nodes.have_key(key, decision.pool()) {
            decision.draft.spread.added.push((key, 1));
        } else {
            let message = format!(
                "{} spreads over {key}, but not every node is known to have that label, so it is left out",
                wanted.origin
            );
            decision.note(Reason::SpreadKeyMissing, message);
        }
    }
    let pool = decision.pool();
    let added = &mut decision.draft.spread.added;
    for default @ (key, _) in SCHEDULER_DEFAULTS {
        if !added.is_empty()
            && added.iter().all(|(listed, _)| *listed != key)
            && nodes.have_key(key, pool)
        {
            added.push(default);
        }
    }
}

/// The labels that the pod shares with the others of its workload.
fn selector<'a>(pod: &'a MetadataView<'a>, label_keys: &'a [String]) -> Vec<(&'a str, &'a str)> {
    let with_value = |key: &'a str| Some((key, pod.labels.label(key)?));
    let named: Vec<_> = label_keys
        .iter()
        .filter_map(|key| with_value(key))
        .collect();
    if !named.is_empty() {
        return named;
    }
    if let Some(hash) = with_value(HASH_LABEL).or_else(|| with_value(ROLLOUT_HASH_LABEL)) {
        return vec![hash];
    }
    if pod
        .controller()
        .is_none_or(|owner| owner.kind != "StatefulSet")
    {
        return Vec::new();
    }
    let labels = pod.labels.iter().map(|(key, value)| (&**key, &**value));
    labels
        .filter(|(key, _)| !LABELS_OF_ONE_POD_OR_REVISION.contains(key))
        .collect()
}

fn relax<'a>(decision: &mut Decision<'a>, wanted: WantedSpread<'a>, nodes: &NodeFacts) {
    let constraints = &decision.draft.pod.spec.topology_spread_constraints;
    let mut relaxed = decision.relaxable();
    // Each takes a pass over the nodes.
    relaxed.truncate(MAX_RELAXED);
    if relaxed.is_empty() {
        return;
    }
    let fields = decision.draft.scheduling();
    relaxed.retain(|index| {
        nodes.favour_relaxing(&HardSpread {
            topology_key: &constraints[*index].topology_key,
            honours_affinity: constraints[*index].honours_affinity(),
            node_selector: &fields.node_selector,
            affinity: Some(fields.affinity),
            tolerations: &fields.tolerations,
        })
    });
    if !relaxed.is_empty() {
        let message = format!(
            "a whole domain is down, so {} lets its topology spread over {} ignore tainted nodes",
            wanted.origin,
            keys_at(constraints, &relaxed).join(", ")
        );
        decision.note(Reason::SpreadRelaxed, message);
    }
    decision.draft.spread.relaxed = relaxed;
}

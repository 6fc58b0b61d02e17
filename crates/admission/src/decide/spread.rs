//! Keeps a workload's pods apart, and lets a dead zone's pods be replaced.

use super::applied_record::SpreadRecord;
use super::node_facts::NodeFacts;
use super::spread_fields::SpreadFields;
use super::{Decision, Reason};
use crate::model::Labelled;
use crate::model::metadata::{HASH_LABEL, MetadataView, ROLLOUT_HASH_LABEL};
use crate::model::owners::{self, Replaces};
use crate::policy::WantedSpread;

/// With the revision in the selector, a partitioned update would put two pods in one zone.
const LABELS_OF_ONE_POD_OR_REVISION: [&str; 3] = [
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

/// Keeps what the record says of the constraints that the pod still has. Nothing is taken back.
pub(super) fn carry_over(decision: &mut Decision<'_>, record: &SpreadRecord, running: bool) {
    let SpreadFields {
        mut soft,
        mut honouring,
    } = SpreadFields::of(decision.draft.pod.spec);
    soft.retain(|key| record.topology_keys.iter().any(|ours| ours == key));
    honouring.retain(|key| record.relaxed.iter().any(|ours| ours == key));
    decision.applied.spread = SpreadRecord::new(&record.policy, &soft, &honouring);
    if !running {
        decision.draft.spread.earlier = SpreadFields { soft, honouring };
    }
}

/// It comes after placement, which may add a preference.
pub(super) fn apply<'a>(decision: &mut Decision<'a>, wanted: WantedSpread<'a>, nodes: &NodeFacts) {
    if !wanted.settings.topology_keys().is_empty() {
        add_constraints(decision, wanted, nodes);
    }
    if decision.relaxes() && nodes.is_outage {
        relax(decision, wanted);
    }
    let edits = &decision.draft.spread;
    let is_first = decision
        .draft
        .pod
        .spec
        .topology_spread_constraints
        .is_empty();
    let soft = if is_first {
        &edits.keys
    } else {
        &edits.earlier.soft
    };
    let mut relaxed = edits.earlier.honouring.clone();
    relaxed.extend(
        edits
            .relaxed
            .iter()
            .filter(|key| !edits.earlier.honouring.contains(key)),
    );
    if is_first || relaxed != edits.earlier.honouring {
        decision.applied.spread = SpreadRecord::new(wanted.origin.policy, soft, &relaxed);
    }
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
        } else if pod.spec.topology_spread_constraints.len() > draft.spread.earlier.soft.len() {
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
        let pod = self.draft.pod;
        // A StatefulSet's pod is never moved again, so it would stay skewed.
        let is_of_replica_set = pod
            .metadata
            .controller()
            .is_some_and(|owner| owner.kind == "ReplicaSet");
        let constraints = pod.spec.topology_spread_constraints.iter();
        let relaxable = constraints.filter(|constraint| {
            let is_unset = constraint.node_taints_policy.is_empty()
                || self
                    .draft
                    .spread
                    .earlier
                    .honouring
                    .contains(&&*constraint.topology_key);
            !self.skips_spread
                && is_of_replica_set
                && constraint.is_hard()
                && is_unset
                && constraint.min_domains.is_none()
        });
        relaxable
            .map(|constraint| &*constraint.topology_key)
            .collect()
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
            decision.draft.spread.keys.push(key);
        } else {
            let message = format!(
                "{} spreads over {key}, but not every node is known to have that label, so it is left out",
                wanted.origin
            );
            decision.note(Reason::SpreadKeyMissing, message);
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

fn relax<'a>(decision: &mut Decision<'a>, wanted: WantedSpread<'a>) {
    let keys = decision.relaxable_keys();
    if !keys.is_empty() {
        let message = format!(
            "a node is down, so {} lets its topology spread over {} ignore tainted nodes",
            wanted.origin,
            keys.join(", ")
        );
        decision.note(Reason::SpreadRelaxed, message);
    }
    decision.draft.spread.relaxed = keys;
}

//! What an action rests on. A watch may be silent or behind, so a step reads all that afresh, and
//! decides again, before it acts.

use std::collections::BTreeSet;

use berth_scheduler::{ClusterSnapshot, Coverage, WorkloadName};

use crate::action::ActionKind;
use crate::options::EvictionOptions;
use crate::pod::DrainPod;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// Berth's policies and pools, the webhook configurations, and the CSI drivers.
    Rules,
    /// With its quotas, LimitRanges, PodDisruptionBudgets and Services.
    Namespace(String),
    Workload(WorkloadName),
    /// What admission makes of a pod from this owner's template.
    Template(WorkloadName),
    Claim {
        namespace: String,
        name: String,
    },
    Volume(String),
    /// The node's limit of attached volumes.
    AttachLimit(String),
    /// A claim on the node, written before it is read.
    Room(String),
    /// With its pods.
    Node(String),
    PodsIn(String),
    UnscheduledPods,
}

impl Basis {
    pub fn room(&self) -> Option<&String> {
        match self {
            Self::Room(node) => Some(node),
            _ => None,
        }
    }

    pub fn template_owner(&self) -> Option<&WorkloadName> {
        match self {
            Self::Template(owner) => Some(owner),
            _ => None,
        }
    }
}

/// `target` is the node that the model has for the replacement.
pub(super) fn of(
    pod: &DrainPod,
    kind: &ActionKind,
    target: Option<&str>,
    snapshot: &ClusterSnapshot,
    options: &EvictionOptions,
) -> BTreeSet<Basis> {
    let mut basis = BTreeSet::new();
    let keeps_it_up = match kind {
        ActionKind::Evict { guard, .. } => guard.is_some() || options.avoids_downtime(),
        ActionKind::BeginSurge { .. } => true,
        // The others read what they go by themselves.
        _ => return basis,
    };
    if !pod.is_at_stake() || !pod.has_controller {
        return basis;
    }
    if !options.force {
        basis.extend(pod.template_owner.clone().map(Basis::Template));
    }
    if !keeps_it_up && !options.waits_for_room() {
        return basis;
    }
    basis.insert(Basis::Workload(pod.workload.clone()));
    basis.insert(Basis::Node(pod.node.clone()));
    let Some(next) = pod.next.as_ref().filter(|_| !pod.is_surged()) else {
        return basis;
    };
    let new = &next.requirements;
    basis.extend([Basis::Rules, Basis::Namespace(pod.namespace.clone())]);
    for name in &new.claims {
        let claim = snapshot.objects.storage.claim(&pod.namespace, name);
        basis.extend(
            claim
                .and_then(|claim| claim.volume.clone())
                .map(Basis::Volume),
        );
        basis.insert(Basis::Claim {
            namespace: pod.namespace.clone(),
            name: name.clone(),
        });
    }
    for webhook in &snapshot.webhooks {
        if let Some(endpoint) = webhook.endpoints.first()
            && webhook.covers(&snapshot.objects, new) != Coverage::No
        {
            let namespace = &snapshot.pod(*endpoint).requirements.namespace;
            basis.insert(Basis::PodsIn(namespace.clone()));
        }
    }
    if let Some(node) = target {
        basis.extend([Basis::Node(node.into()), Basis::UnscheduledPods]);
        if options.waits_for_room() {
            basis.insert(Basis::Room(node.into()));
        }
        basis.extend(new.namespaces_in_rules().cloned().map(Basis::PodsIn));
        if !new.claims.is_empty() {
            basis.insert(Basis::AttachLimit(node.into()));
        }
    }
    basis
}

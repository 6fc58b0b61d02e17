//! A pod's affinity, its anti-affinity, and other pods' anti-affinity against it. Terminating pods count.

use std::collections::{BTreeMap, HashMap};

use berth_admission::model::Labelled;

use super::context::FilterContext;
use super::failure::{Filter, Passed};
use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::PodId;
use crate::pod_constraints::PodTerm;
use crate::pod_info::PodInfo;
use crate::scheduling_requirements::SchedulingRequirements;

/// Pods by topology key, then by their node's value for it.
#[derive(Default)]
struct Domains<'w>(BTreeMap<&'w str, HashMap<&'w str, Vec<PodId>>>);

impl<'w> Domains<'w> {
    fn add(&mut self, snapshot: &'w ClusterSnapshot, key: &'w str, id: PodId) {
        if let Some(node_id) = snapshot.pod(id).node_id
            && let Some(value) = snapshot.node_info(node_id).node.labels.label(key)
        {
            let values = self.0.entry(key).or_default();
            values.entry(value).or_default().push(id);
        }
    }

    fn has_pod(&self, key: &str, context: FilterContext<'_, '_>) -> bool {
        let pods = context
            .label(key)
            .and_then(|value| self.0.get(key)?.get(value));
        pods.is_some_and(|pods| context.count(pods) > 0)
    }

    /// A key by which the site shares a domain with one of the pods.
    fn shared_key(&self, context: FilterContext<'_, '_>) -> Option<&'w str> {
        self.0
            .keys()
            .copied()
            .find(|key| self.has_pod(key, context))
    }

    fn is_empty(&self, context: FilterContext<'_, '_>) -> bool {
        let mut lists = self.0.values().flat_map(HashMap::values);
        lists.all(|pods| context.count(pods) == 0)
    }
}

#[derive(Default)]
pub(super) struct PodAffinityCounts<'w> {
    terms: &'w [PodTerm],
    /// The first pod of a group with affinity to itself may go anywhere.
    meets_own_terms: bool,
    wanted: Domains<'w>,
    unwanted: Domains<'w>,
    hostile: Domains<'w>,
}

impl<'w> PodAffinityCounts<'w> {
    pub fn prepare(snapshot: &'w ClusterSnapshot, pod: &'w SchedulingRequirements) -> Self {
        let mut found = Self {
            terms: &pod.affinity,
            meets_own_terms: pod.affinity.iter().all(|term| matches(snapshot, term, pod)),
            ..Self::default()
        };
        if let Some((first, rest)) = pod.affinity.split_first() {
            // One pod must meet all the terms.
            for (id, other) in matching(snapshot, first) {
                if rest
                    .iter()
                    .all(|term| matches(snapshot, term, &other.requirements))
                {
                    for term in &pod.affinity {
                        found.wanted.add(snapshot, &term.topology_key, id);
                    }
                }
            }
        }
        for term in &pod.anti_affinity {
            for (id, _) in matching(snapshot, term) {
                found.unwanted.add(snapshot, &term.topology_key, id);
            }
        }
        for (id, other) in snapshot.repelling(&pod.namespace) {
            for term in &other.requirements.anti_affinity {
                if matches(snapshot, term, pod) {
                    found.hostile.add(snapshot, &term.topology_key, id);
                }
            }
        }
        found
    }

    pub fn check_affinity(&self, context: FilterContext<'_, '_>) -> Passed<'w> {
        for term in self.terms {
            let key = &term.topology_key;
            let may_be_first = || {
                context.label(key).is_some()
                    && self.meets_own_terms
                    && self.wanted.is_empty(context)
            };
            if !self.wanted.has_pod(key, context) && !may_be_first() {
                return Err(Filter::PodAffinity.about(key));
            }
        }
        Ok(())
    }

    pub fn check_anti_affinity(&self, context: FilterContext<'_, '_>) -> Passed<'w> {
        if let Some(key) = self.unwanted.shared_key(context) {
            return Err(Filter::AntiAffinity.about(key));
        }
        if let Some(key) = self.hostile.shared_key(context) {
            return Err(Filter::OthersAntiAffinity.about(key));
        }
        Ok(())
    }
}

fn matches(snapshot: &ClusterSnapshot, term: &PodTerm, pod: &SchedulingRequirements) -> bool {
    term.selects(&pod.labels) && covers(snapshot, term, &pod.namespace)
}

fn covers(snapshot: &ClusterSnapshot, term: &PodTerm, namespace: &str) -> bool {
    term.namespaces.iter().any(|name| name == namespace)
        || term
            .namespace_selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&snapshot.namespace_labels(namespace)))
}

fn matching<'w>(
    snapshot: &'w ClusterSnapshot,
    term: &'w PodTerm,
) -> impl Iterator<Item = (PodId, &'w PodInfo)> {
    let namespaces: Vec<&str> = match term.namespace_selector {
        None => term.namespaces.iter().map(String::as_str).collect(),
        Some(_) => snapshot
            .occupied_namespaces()
            .filter(|name| covers(snapshot, term, name))
            .collect(),
    };
    namespaces
        .into_iter()
        .flat_map(|name| snapshot.pods_in(name))
        .filter(|(_, pod)| term.selects(&pod.requirements.labels))
}

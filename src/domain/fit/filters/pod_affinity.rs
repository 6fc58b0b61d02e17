//! A pod's affinity, its anti-affinity, and other pods' anti-affinity against it. Terminating pods count.

use std::collections::{BTreeMap, HashMap};

use super::obstacle::{Filter, Passed};
use super::site::Site;
use crate::domain::fit::constraints::PodTerm;
use crate::domain::fit::host::PodId;
use crate::domain::fit::occupant::Occupant;
use crate::domain::fit::shape::Shape;
use crate::domain::fit::world::World;
use crate::domain::model::Labelled;

/// Pods by topology key, then by their node's value for it.
#[derive(Default)]
struct Domains<'w>(BTreeMap<&'w str, HashMap<&'w str, Vec<PodId>>>);

impl<'w> Domains<'w> {
    fn add(&mut self, world: &'w World, key: &'w str, id: PodId) {
        if let Some(host) = world.pod(id).host
            && let Some(value) = world.host(host).node.labels.label(key)
        {
            let values = self.0.entry(key).or_default();
            values.entry(value).or_default().push(id);
        }
    }

    fn has_pod(&self, key: &str, site: Site<'_, '_>) -> bool {
        let pods = site
            .label(key)
            .and_then(|value| self.0.get(key)?.get(value));
        pods.is_some_and(|pods| site.count(pods) > 0)
    }

    /// A key by which the site shares a domain with one of the pods.
    fn shared_key(&self, site: Site<'_, '_>) -> Option<&'w str> {
        self.0.keys().copied().find(|key| self.has_pod(key, site))
    }

    fn is_empty(&self, site: Site<'_, '_>) -> bool {
        let mut lists = self.0.values().flat_map(HashMap::values);
        lists.all(|pods| site.count(pods) == 0)
    }
}

#[derive(Default)]
pub(super) struct Neighbours<'w> {
    terms: &'w [PodTerm],
    /// The first pod of a group that wants its own company may go anywhere.
    meets_own_terms: bool,
    wanted: Domains<'w>,
    unwanted: Domains<'w>,
    hostile: Domains<'w>,
}

impl<'w> Neighbours<'w> {
    pub fn prepare(world: &'w World, pod: &'w Shape) -> Self {
        let mut found = Self {
            terms: &pod.affinity,
            meets_own_terms: pod.affinity.iter().all(|term| matches(world, term, pod)),
            ..Self::default()
        };
        if let Some((first, rest)) = pod.affinity.split_first() {
            // One pod must meet all the terms.
            for (id, other) in matching(world, first) {
                if rest.iter().all(|term| matches(world, term, &other.shape)) {
                    for term in &pod.affinity {
                        found.wanted.add(world, &term.topology_key, id);
                    }
                }
            }
        }
        for term in &pod.anti_affinity {
            for (id, _) in matching(world, term) {
                found.unwanted.add(world, &term.topology_key, id);
            }
        }
        for (id, other) in world.repelling(&pod.namespace) {
            for term in &other.shape.anti_affinity {
                if matches(world, term, pod) {
                    found.hostile.add(world, &term.topology_key, id);
                }
            }
        }
        found
    }

    pub fn check_affinity(&self, site: Site<'_, '_>) -> Passed<'w> {
        for term in self.terms {
            let key = &term.topology_key;
            let may_be_first =
                || site.label(key).is_some() && self.meets_own_terms && self.wanted.is_empty(site);
            if !self.wanted.has_pod(key, site) && !may_be_first() {
                return Err(Filter::PodAffinity.about(key));
            }
        }
        Ok(())
    }

    pub fn check_anti_affinity(&self, site: Site<'_, '_>) -> Passed<'w> {
        if let Some(key) = self.unwanted.shared_key(site) {
            return Err(Filter::AntiAffinity.about(key));
        }
        if let Some(key) = self.hostile.shared_key(site) {
            return Err(Filter::OthersAntiAffinity.about(key));
        }
        Ok(())
    }
}

fn matches(world: &World, term: &PodTerm, pod: &Shape) -> bool {
    term.selects(&pod.labels) && covers(world, term, &pod.namespace)
}

fn covers(world: &World, term: &PodTerm, namespace: &str) -> bool {
    term.namespaces.iter().any(|name| name == namespace)
        || term
            .namespace_selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&world.namespace_labels(namespace)))
}

fn matching<'w>(
    world: &'w World,
    term: &'w PodTerm,
) -> impl Iterator<Item = (PodId, &'w Occupant)> {
    let namespaces: Vec<&str> = match term.namespace_selector {
        None => term.namespaces.iter().map(String::as_str).collect(),
        Some(_) => world
            .occupied_namespaces()
            .filter(|name| covers(world, term, name))
            .collect(),
    };
    namespaces
        .into_iter()
        .flat_map(|name| world.pods_in(name))
        .filter(|(_, pod)| term.selects(&pod.shape.labels))
}

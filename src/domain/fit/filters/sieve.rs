//! All the filters, prepared for one pod.

use super::obstacle::{Obstacle, Passed};
use super::pod_affinity::Neighbours;
use super::site::Site;
use super::spread::Skew;
use super::volumes::Volumes;
use super::{attach_limits, node_affinity, ports, room, taints};
use crate::domain::fit::constraints::PodTerm;
use crate::domain::fit::doubt::Part;
use crate::domain::fit::host::{HostId, PodId};
use crate::domain::fit::shape::Shape;
use crate::domain::fit::world::World;

pub struct Sieve<'w> {
    world: &'w World,
    pod: &'w Shape,
    volumes: Volumes<'w>,
    spread: Vec<Skew<'w>>,
    neighbours: Neighbours<'w>,
    /// A pod that can't be seen may be what affinity wants, or may even out a spread.
    sees_all_pods: bool,
}

type Step<'w> = fn(&Sieve<'w>, Site<'w, '_>) -> Passed<'w>;

impl<'w> Sieve<'w> {
    /// Room comes last, so that a node which lacks it is known to pass the rest.
    const STEPS: [Step<'w>; 9] = [
        |sieve, site| node_affinity::check(sieve.pod, &site.host.node),
        |sieve, site| taints::check(sieve.pod, &site.host.node),
        |sieve, site| sieve.volumes.check(site),
        |sieve, site| ports::check(sieve.pod, site),
        |sieve, site| sieve.spread.iter().try_for_each(|skew| skew.check(site)),
        Self::check_affinity,
        |sieve, site| sieve.neighbours.check_anti_affinity(site),
        |sieve, site| room::check(sieve.pod, site),
        |sieve, site| attach_limits::check(sieve.pod, site),
    ];

    pub fn prepare(world: &'w World, pod: &'w Shape) -> Self {
        let inventory = &world.inventory;
        let mut sieve = Self {
            world,
            pod,
            volumes: Volumes::prepare(world, pod),
            spread: Vec::new(),
            neighbours: Neighbours::default(),
            sees_all_pods: inventory.lacks(Part::Pods).is_none(),
        };
        // The kubelet minds neither spread nor affinity.
        if pod.node_name.is_some() {
            return sieve;
        }
        let can_select_namespaces = inventory.lacks(Part::Namespaces).is_none();
        if can_select_namespaces || !pod.pod_terms().any(PodTerm::needs_namespace_labels) {
            sieve.neighbours = Neighbours::prepare(world, pod);
        }
        if sieve.sees_all_pods {
            for rule in &pod.spread {
                sieve.spread.push(Skew::prepare(world, pod, rule));
            }
        }
        sieve
    }

    /// The first obstacle on a node, with the pods `without` gone from it.
    pub fn obstacle(&self, host: HostId, without: &[PodId]) -> Option<Obstacle<'w>> {
        self.obstacles(host, without).next()
    }

    /// One from each filter that rules the node out.
    pub fn obstacles(&self, host: HostId, without: &[PodId]) -> impl Iterator<Item = Obstacle<'w>> {
        let site = Site {
            world: self.world,
            host: self.world.host(host),
            without,
        };
        Self::STEPS
            .into_iter()
            .filter_map(move |step| step(self, site).err())
    }

    fn check_affinity(&self, site: Site<'w, '_>) -> Passed<'w> {
        if self.sees_all_pods {
            self.neighbours.check_affinity(site)?;
        }
        Ok(())
    }
}

//! One pass of a drain that may wait for room, or surge: it looks, acts, reports and never blocks.
//! The command and the controller both call it until nothing remains.

use std::collections::{BTreeMap, HashSet};

use futures::future::join_all;
use jiff::Timestamp;

use super::clearance::Clearance;
use super::evictor::{self, Removal};
use super::surge::{self, Surged};
use crate::cluster::{Cluster, ClusterError, pods};
use crate::domain::drain::{
    Budget, Cause, EvictionOptions, EvictionPlan, Listed, Moves, Resident, Setting,
};
use crate::domain::fit::World;
use crate::domain::model::Node;
use crate::domain::model::pod::PodRef;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Evicted,
    Deleted,
    Surged,
    SurgeUndone,
}

pub struct Pass<'a> {
    pub cluster: &'a Cluster,
    pub nodes: &'a [Node],
    pub options: &'a EvictionOptions,
    /// By node, when it was cordoned.
    pub cordoned_at: &'a (dyn Fn(&str) -> Timestamp + Sync),
    /// By workload, how many pods that tolerate a cordon have been evicted.
    pub evictions: &'a BTreeMap<String, usize>,
    /// The pool's.
    pub generation: i64,
}

#[derive(Default)]
pub struct Passed {
    pub deeds: Vec<(Resident, Deed)>,
    /// The pods that must leave, and were there when it looked.
    pub remaining: Vec<Listed<Cause>>,
    pub blockers: Vec<Listed<crate::domain::drain::Blocker>>,
    /// The nodes that still have a volume of a pod that has left.
    pub attached: Vec<String>,
}

/// What a first pass would do about surges.
#[derive(Default)]
pub struct Preview {
    pub surged: Vec<String>,
    pub not_surged: Vec<Listed<String>>,
}

impl Pass<'_> {
    fn clearance(&self) -> Clearance<'_> {
        Clearance {
            cluster: self.cluster,
            nodes: self.nodes,
            options: self.options,
            must_leave: &|_| true,
            prepare: &Node::cordon,
        }
    }

    /// A look that needs no model.
    pub async fn is_clear(&self) -> Result<bool, ClusterError> {
        let plan = self.clearance().look(None).await?;
        Ok(plan.evict.is_empty() && plan.blockers.is_empty())
    }

    async fn look(&self) -> Result<(World, EvictionPlan), ClusterError> {
        let mut world = self.clearance().world().await?;
        let plan = self.clearance().look(Some(&mut world)).await?;
        Ok((world, plan))
    }

    async fn decide<'p>(
        &self,
        plan: &'p EvictionPlan,
        world: &mut World,
    ) -> Result<Moves<'p>, ClusterError> {
        let mut hash_selectors = Vec::new();
        if self.options.surge {
            hash_selectors = surge::hash_selectors(self.cluster).await?;
        }
        let setting = Setting {
            options: self.options,
            evictions: self.evictions,
            hash_selectors: &hash_selectors,
            generation: self.generation,
        };
        Ok(Moves::decide(plan, world, &setting))
    }

    pub async fn preview(&self) -> Result<Preview, ClusterError> {
        let (mut world, plan) = self.look().await?;
        let moves = self.decide(&plan, &mut world).await?;
        let surged = moves.go.iter().filter(|(_, surges)| *surges);
        Ok(Preview {
            surged: surged.map(|(pod, _)| pod.title()).collect(),
            not_surged: moves.not_surged,
        })
    }

    pub async fn run(&self) -> Result<Passed, ClusterError> {
        let (mut world, plan) = self.look().await?;
        let Moves {
            go,
            singly,
            waiting,
            not_surged,
        } = self.decide(&plan, &mut world).await?;
        let has_spare = |node: &&Node| {
            world
                .host_named(&node.name)
                .is_some_and(|host| world.has_spare_attachment(host))
        };
        let attached = self
            .nodes
            .iter()
            .filter(has_spare)
            .map(|node| node.name.clone())
            .collect();
        drop(world);
        let mut passed = Passed {
            remaining: waiting,
            attached,
            ..Passed::default()
        };
        for pod in plan
            .evict
            .iter()
            .filter(|pod| pod.is_surged() && pod.deletion.is_none())
        {
            carry_on(
                self.cluster,
                pod,
                self.options,
                false,
                self.generation,
                &mut passed.deeds,
            )
            .await?;
        }
        if singly {
            self.move_one(&go, &plan.budgets, &mut passed).await;
        } else {
            self.move_by_node(&go, &plan.budgets, &mut passed).await;
        }
        for entry in &mut passed.remaining {
            if let (Cause::StrictBudget { why, .. } | Cause::HeldUp(why), Some(not)) = (
                &mut entry.reason,
                not_surged.iter().find(|not| not.pod == entry.pod),
            ) {
                *why += &format!(", and it can't surge, since {}", not.reason);
            }
        }
        passed.remaining.sort_by(|a, b| a.pod.cmp(&b.pod));
        passed.blockers = plan.blockers;
        Ok(passed)
    }

    async fn move_one(&self, go: &[(&Resident, bool)], budgets: &[Budget], passed: &mut Passed) {
        let mut has_moved = false;
        for (pod, surges) in go {
            if has_moved {
                passed.remaining.push(Listed::new(pod, Cause::Queued));
            } else {
                has_moved = passed.note(pod, self.try_moving(pod, *surges, budgets).await);
            }
        }
    }

    /// A node counts against `parallel` only while a pod is leaving it, so one that is stuck holds up no other.
    async fn move_by_node(
        &self,
        go: &[(&Resident, bool)],
        budgets: &[Budget],
        passed: &mut Passed,
    ) {
        let is_up = |name: &str| {
            self.nodes
                .iter()
                .any(|node| node.name == name && node.ready)
        };
        let leaving = passed
            .remaining
            .iter()
            .filter(|entry| entry.reason.is_under_way() && is_up(&entry.node));
        let mut busy: HashSet<String> = leaving.map(|entry| entry.node.clone()).collect();
        let mut by_node: BTreeMap<&str, Vec<(&Resident, bool)>> = BTreeMap::new();
        for (pod, surges) in go {
            by_node.entry(&pod.node).or_default().push((pod, *surges));
        }
        for (node, pods) in by_node {
            if busy.len() >= self.options.parallel && !busy.contains(node) {
                passed
                    .remaining
                    .extend(pods.iter().map(|(pod, _)| Listed::new(pod, Cause::Queued)));
                continue;
            }
            let results = join_all(
                pods.iter()
                    .map(|(pod, surges)| self.try_moving(pod, *surges, budgets)),
            )
            .await;
            for ((pod, _), result) in pods.iter().zip(results) {
                if passed.note(pod, result) && is_up(node) {
                    busy.insert(node.into());
                }
            }
        }
    }

    async fn try_moving(
        &self,
        pod: &Resident,
        surges: bool,
        budgets: &[Budget],
    ) -> Result<Deed, Cause> {
        let waited = Timestamp::now().duration_since((self.cordoned_at)(&pod.node));
        let is_late = self
            .options
            .delete_after
            .is_some_and(|limit| waited.as_secs_f64() >= limit.as_secs_f64());
        let result = if surges {
            surge::begin(self.cluster, pod).await.map(|()| Deed::Surged)
        } else {
            let removal = evictor::evict(self.cluster, pod, self.options, is_late).await;
            removal.map(|removal| {
                if removal == Removal::Deleted {
                    Deed::Deleted
                } else {
                    Deed::Evicted
                }
            })
        };
        result.map_err(|error| {
            match budgets
                .iter()
                .find(|budget| budget.guards(pod) && budget.never_allows(pod))
            {
                _ if error.is_not_found() => Cause::Leaving,
                Some(budget) if !surges => Cause::StrictBudget {
                    why: format!("budget {} allows no eviction as it stands", budget.name()),
                    may_surge: !self.options.surge && pod.workload.kind == "Deployment",
                },
                _ => Cause::HeldUp(evictor::holdup(&error, pod, budgets).to_string()),
            }
        })
    }
}

impl Passed {
    /// Says whether the pod is on its way.
    fn note(&mut self, pod: &Resident, result: Result<Deed, Cause>) -> bool {
        let cause = match &result {
            Ok(Deed::Surged) => Cause::Surging,
            Ok(_) => Cause::Leaving,
            Err(cause) => cause.clone(),
        };
        self.remaining.push(Listed::new(pod, cause));
        result
            .map(|deed| self.deeds.push((pod.clone(), deed)))
            .is_ok()
    }
}

/// Says whether the surge is over.
async fn carry_on(
    cluster: &Cluster,
    pod: &Resident,
    options: &EvictionOptions,
    is_called_off: bool,
    generation: i64,
    deeds: &mut Vec<(Resident, Deed)>,
) -> Result<bool, ClusterError> {
    let deed = match surge::carry_on(cluster, pod, options, is_called_off, generation).await {
        Ok(Surged::Removed) => Deed::Evicted,
        Ok(Surged::Undone) => Deed::SurgeUndone,
        Ok(Surged::Waiting) => return Ok(false),
        // A budget, or a pod that has changed. The next pass tries again.
        Err(error) if matches!(error.code(), Some(404 | 409 | 429)) => return Ok(false),
        Err(error) => return Err(error),
    };
    deeds.push((pod.clone(), deed));
    Ok(true)
}

/// Finishes or undoes the surges on `nodes`. Returns the nodes where one is left.
pub async fn call_off_surges(
    cluster: &Cluster,
    nodes: &[Node],
    deeds: &mut Vec<(Resident, Deed)>,
) -> Result<HashSet<String>, ClusterError> {
    let surged = |pod: PodRef<'_>| {
        Some(Resident::of(pod)).filter(|pod| pod.is_surged() && pod.deletion.is_none())
    };
    let mut left = HashSet::new();
    for pod in pods::on_nodes(cluster, nodes, "", &surged).await? {
        // No pool has this generation, so a later drain may try again.
        if !carry_on(cluster, &pod, &EvictionOptions::default(), true, -1, deeds).await? {
            left.insert(pod.node);
        }
    }
    Ok(left)
}

//! What a drain and an enrolment share: some pods are to leave some nodes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::evictor::Evictor;
use super::world::WorldReader;
use super::{Control, EvictionEvent, Holdup, RunError, rules};
use crate::cluster::rights::Right;
use crate::cluster::{Cluster, ClusterError, pods, read};
use crate::domain::drain::{
    self, Blocker, Cause, EvictionOptions, EvictionPlan, Listed, Resident, Staying,
};
use crate::domain::fit::{WorkloadName, World};
use crate::domain::model::Node;
use crate::domain::model::pod::PodRef;
use crate::domain::wording::listed;

/// A pod that tolerates a cordon can come back as often as it is evicted.
const ROUNDS: usize = 3;
/// How long to watch for that, since a node looks empty until the replacement is scheduled.
const RETURN_TIME: Duration = Duration::from_secs(10);
/// How long the controllers and the scheduler get to deal with the last replacements.
const SCHEDULING_TIME: Duration = Duration::from_secs(5);
const PLAN_LIFE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(500);

/// Why a pod that had to leave is still there.
#[derive(Debug)]
pub enum Remaining {
    Terminating,
    HeldUp(Holdup),
    KeepsReturning,
    NotReached,
    /// It came after the plan was made.
    Blocked(Blocker),
    Waiting(Cause),
}

#[derive(Debug, Default)]
pub struct Cleared {
    pub remaining: Vec<Listed<Remaining>>,
    /// Pods that are long past their deletion, and were not waited for.
    pub abandoned: Vec<String>,
    /// Pods that have gone, and whose replacements have no place.
    pub stranded: Vec<String>,
    pub timed_out: bool,
}

impl Cleared {
    pub(super) fn has_cleared(&self, node: &Node) -> bool {
        self.remaining.iter().all(|entry| entry.node != node.name)
    }

    pub(super) fn add(&mut self, later: Self) {
        self.remaining.extend(later.remaining);
        self.stranded.extend(later.stranded);
        self.timed_out |= later.timed_out;
    }
}

#[derive(Clone, Copy)]
pub(super) struct Clearance<'a> {
    pub cluster: &'a Cluster,
    pub nodes: &'a [Node],
    pub options: &'a EvictionOptions,
    pub must_leave: &'a (dyn Fn(&Resident) -> bool + Sync),
    /// Changes one of the nodes to be as the replacement pods will find it.
    pub prepare: &'a (dyn Fn(&mut Node) + Sync),
}

impl Clearance<'_> {
    /// With the nodes prepared.
    pub async fn world(&self) -> Result<World, ClusterError> {
        let rules = rules::installed(self.cluster).await;
        let reader = WorldReader {
            cluster: self.cluster,
            rules: rules.as_ref().map_err(String::as_str),
            focus: None,
        };
        let mut world = reader.read().await?;
        for node in self.nodes {
            if let Some(host) = world.host_named(&node.name) {
                world.edit_node(host, self.prepare);
            }
        }
        Ok(world)
    }

    pub async fn plan(&self) -> Result<EvictionPlan, ClusterError> {
        let mut world = self.world().await?;
        let mut plan = self.look(Some(&mut world)).await?;
        plan.assumptions = world.inventory.assumptions();
        plan.missing_rights = self.missing_rights(&plan).await?;
        Ok(plan)
    }

    /// `plan`, or a new one if it is old, as after a wait for consent. Fails if that has a blocker.
    pub async fn refreshed(
        &self,
        plan: EvictionPlan,
        made: Instant,
    ) -> Result<EvictionPlan, RunError> {
        if made.elapsed() < PLAN_LIFE {
            return Ok(plan);
        }
        let plan = self.plan().await?;
        match plan.blockers.first() {
            Some(Listed { pod, reason, .. }) => Err(RunError::Outdated(format!(
                "{pod} is now blocked, as {reason}"
            ))),
            None => Ok(plan),
        }
    }

    async fn missing_rights(&self, plan: &EvictionPlan) -> Result<Vec<String>, ClusterError> {
        let namespaces: BTreeSet<&str> = plan
            .evict
            .iter()
            .map(|pod| pod.namespace.as_str())
            .collect();
        let in_each = |right: Right<'static>| {
            Vec::from_iter(
                namespaces
                    .iter()
                    .map(|namespace| Right { namespace, ..right }),
            )
        };
        let patch = Right::to("patch", "nodes");
        let evict = Right::to("create", "pods/eviction");
        let mut needs = vec![
            (
                patch,
                self.nodes
                    .iter()
                    .map(|node| Right {
                        name: &node.name,
                        ..patch
                    })
                    .collect(),
            ),
            (evict, in_each(evict)),
        ];
        if self.options.delete_after.is_some() {
            let delete = Right::to("delete", "pods");
            needs.push((delete, in_each(delete)));
        }
        if self.options.surge {
            let let_go = Right::to("patch", "pods");
            needs.push((let_go, in_each(let_go)));
        }
        let mut missing = Vec::new();
        for (everywhere, parts) in needs {
            if self.cluster.may(everywhere).await? {
                continue;
            }
            let mut places = Vec::new();
            for part in parts {
                if !self.cluster.may(part).await? {
                    places.push([part.namespace, part.name].concat());
                }
            }
            if !places.is_empty() {
                missing.push(format!(
                    "{} {} ({})",
                    everywhere.verb,
                    everywhere.resource,
                    listed(places)
                ));
            }
        }
        Ok(missing)
    }

    pub async fn look(&self, world: Option<&mut World>) -> Result<EvictionPlan, ClusterError> {
        let keep = |pod: PodRef<'_>| Some(Resident::of(pod)).filter(self.must_leave);
        let (mut pods, daemon_sets, budgets) = tokio::try_join!(
            pods::on_nodes(self.cluster, self.nodes, &self.options.pod_selector, &keep),
            read::daemon_sets(self.cluster),
            read::budgets(self.cluster),
        )?;
        if let Some(world) = world {
            world.supposing(|world| drain::foresee(&mut pods, world));
        }
        let daemon_sets: HashSet<String> = daemon_sets.into_iter().map(|set| set.name).collect();
        Ok(EvictionPlan::make(
            pods,
            &daemon_sets,
            budgets,
            self.options,
            Timestamp::now(),
        ))
    }

    async fn look_until_occupied(&self, patience: Duration) -> Result<EvictionPlan, ClusterError> {
        let started = Instant::now();
        loop {
            let plan = self.look(None).await?;
            if !plan.evict.is_empty() || started.elapsed() >= patience {
                return Ok(plan);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Evicts, and lists again until the nodes are clear.
    pub async fn run(
        &self,
        mut plan: EvictionPlan,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<Cleared, ClusterError> {
        let evictor = Evictor::new(self.cluster, self.options, control);
        let mut evicted = plan.evict.clone();
        let mut seen: HashSet<String> = evicted.iter().map(|pod| pod.uid.clone()).collect();
        let mut in_time = true;
        for _ in 0..ROUNDS {
            control.report(EvictionEvent::Round {
                pods: plan.evict.len(),
            });
            in_time = evictor.evict(&plan, self.nodes).await;
            let may_return = in_time && !plan.may_return.is_empty();
            let patience = if may_return {
                RETURN_TIME
            } else {
                Duration::ZERO
            };
            plan = self.look_until_occupied(patience).await?;
            if !in_time || plan.evict.is_empty() {
                break;
            }
            // Pods that came meanwhile are weighed as the first were.
            plan = self.plan().await?;
            evicted.extend(
                plan.evict
                    .iter()
                    .filter(|pod| !seen.contains(&pod.uid))
                    .cloned(),
            );
            seen.extend(plan.evict.iter().map(|pod| pod.uid.clone()));
        }
        evicted.retain(|pod| plan.evict.iter().all(|left| left.uid != pod.uid));
        let mut cleared = outcome(plan, &evictor, in_time);
        cleared.stranded = self.stranded(&evicted).await?;
        Ok(cleared)
    }

    /// Looks at what the scheduler has made of the replacements.
    pub async fn stranded(&self, evicted: &[Resident]) -> Result<Vec<String>, ClusterError> {
        let workloads: HashSet<&WorkloadName> = evicted.iter().map(|pod| &pod.workload).collect();
        let keep = |pod: PodRef<'_>| {
            let workload = WorkloadName::of_pod(pod.metadata);
            let is_tried = pod.status().unschedulable().is_some();
            (pod.is_alive() && workloads.contains(&workload)).then_some((workload, is_tried))
        };
        let expected = evicted.iter().filter(|pod| pod.has_nowhere_to_go()).count();
        let started = Instant::now();
        loop {
            let waiting = pods::unscheduled(self.cluster, &keep).await?;
            let all_are_tried = waiting.iter().all(|(_, is_tried)| *is_tried);
            let mut pending = HashMap::new();
            for (workload, _) in waiting {
                *pending.entry(workload).or_default() += 1;
            }
            let stranded = drain::stranded(evicted, pending);
            if (all_are_tried && stranded.len() >= expected) || started.elapsed() >= SCHEDULING_TIME
            {
                return Ok(stranded);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

/// From the last look at the nodes.
fn outcome(last: EvictionPlan, evictor: &Evictor<'_>, in_time: bool) -> Cleared {
    let mut cleared = Cleared {
        timed_out: !in_time,
        ..Cleared::default()
    };
    for pod in &last.evict {
        let reason = match evictor.holdup(pod) {
            _ if pod.deletion.is_some() => Remaining::Terminating,
            Some(holdup) => Remaining::HeldUp(holdup),
            None if in_time => Remaining::KeepsReturning,
            None => Remaining::NotReached,
        };
        cleared.remaining.push(Listed::new(pod, reason));
    }
    for Listed { pod, node, reason } in last.blockers {
        let reason = Remaining::Blocked(reason);
        cleared.remaining.push(Listed { pod, node, reason });
    }
    for entry in last.stay {
        if entry.reason == Staying::LongDeleted {
            cleared.abandoned.push(entry.pod);
        }
    }
    cleared
}

//! What one pass of a drain does with the pods that it finds.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Budget, Cause, EvictionOptions, EvictionPlan, Listed, Resident, room};
use crate::domain::fit::{PodId, Sieve, World};
use crate::domain::model::{Labelled, Labels};
use crate::domain::policy::WhenNoRoom;

/// For each pod of a workload that tolerates the cordon.
const MOST_EVICTIONS: usize = 3;

/// What a pass goes by, besides the pods.
pub struct Setting<'a> {
    pub options: &'a EvictionOptions,
    /// By workload, how many pods that tolerate a cordon have been evicted.
    pub evictions: &'a BTreeMap<String, usize>,
    /// The selectors that name `pod-template-hash`, each with its Service's namespace.
    pub hash_selectors: &'a [(String, Labels)],
    /// The pool's.
    pub generation: i64,
}

#[derive(Default)]
pub struct Moves<'p> {
    /// In order, each with whether it is to surge and not be evicted.
    pub go: Vec<(&'p Resident, bool)>,
    /// Only the first that can go is to go.
    pub singly: bool,
    pub waiting: Vec<Listed<Cause>>,
    /// Pods that need a surge and get none, with why.
    pub not_surged: Vec<Listed<String>>,
}

impl<'p> Moves<'p> {
    /// `world` has the nodes cordoned, and is left as it was.
    pub fn decide(plan: &'p EvictionPlan, world: &mut World, setting: &Setting<'_>) -> Self {
        let mut moves = Self::default();
        let ids: HashMap<String, PodId> = world
            .pods()
            .map(|(id, pod)| (pod.uid.clone(), id))
            .collect();
        let mut ready: HashMap<PodId, &Resident> = HashMap::new();
        for pod in &plan.evict {
            match ids.get(&pod.uid) {
                _ if pod.deletion.is_some() => moves.hold(pod, Cause::Leaving),
                _ if pod.finished => moves.go.push((pod, false)),
                _ if pod.is_surged() => moves.hold(pod, Cause::Surging),
                _ if keeps_returning(pod, world, setting) => {
                    moves.hold(
                        pod,
                        Cause::Blocked("it tolerates the cordon, and keeps coming back".into()),
                    );
                }
                _ if was_undone(pod, world, setting) => {
                    moves.hold(pod, Cause::Blocked("its replacement did not get ready in time; mend its Deployment, or edit the pool to try again".into()));
                }
                Some(id) => drop(ready.insert(*id, pod)),
                None => moves.hold(pod, Cause::Queued),
            }
        }
        let mut go = world.in_order_of_placing(&Vec::from_iter(ready.keys().copied()));
        if setting.options.when_no_room == WhenNoRoom::Wait {
            let turn = room::turn(world, &go);
            for (id, landing) in turn.no_room {
                if let Some(pod) = ready.remove(&id) {
                    moves.hold(pod, Cause::NoRoom(landing.to_string()));
                }
            }
            (go, moves.singly) = (turn.go, turn.singly);
        }
        moves.hold_back_the_last(&mut go, &ready, world);
        let mut gone: HashSet<PodId> = plan
            .evict
            .iter()
            .filter(|pod| pod.is_surged())
            .filter_map(|pod| ids.get(&pod.uid).copied())
            .collect();
        for id in go {
            if let Some(pod) = ready.remove(&id) {
                let surges =
                    setting.options.surge && moves.surges(pod, id, &gone, plan, world, setting);
                moves.go.push((pod, surges));
                gone.insert(id);
            }
        }
        for pod in ready.into_values() {
            moves.hold(pod, Cause::Queued);
        }
        moves
    }

    fn hold(&mut self, pod: &Resident, cause: Cause) {
        self.waiting.push(Listed::new(pod, cause));
    }

    /// Critical pods go after the others on their node, and Berth's own after all. A pod that can't go holds up none.
    fn hold_back_the_last(
        &self,
        go: &mut Vec<PodId>,
        ready: &HashMap<PodId, &Resident>,
        world: &World,
    ) {
        let is_berths =
            |id: &PodId| ready[id].labels.label("app.kubernetes.io/name") == Some("berth");
        let is_critical = |id: &PodId| {
            matches!(
                &*world.pod(*id).shape.priority_class,
                "system-node-critical" | "system-cluster-critical"
            )
        };
        let under_way = self
            .waiting
            .iter()
            .filter(|entry| entry.reason.is_under_way());
        let mut busy: HashSet<&str> = under_way.map(|entry| entry.node.as_str()).collect();
        busy.extend(
            go.iter()
                .filter(|id| !is_berths(id) && !is_critical(id))
                .map(|id| ready[id].node.as_str()),
        );
        let others_remain = !busy.is_empty() || !go.iter().all(is_berths);
        go.retain(|id| {
            if is_berths(id) {
                !others_remain
            } else {
                !is_critical(id) || !busy.contains(ready[id].node.as_str())
            }
        });
    }

    /// `gone` are the pods that leave before it.
    fn surges(
        &mut self,
        pod: &Resident,
        id: PodId,
        gone: &HashSet<PodId>,
        plan: &EvictionPlan,
        world: &mut World,
        setting: &Setting<'_>,
    ) -> bool {
        if pod.workload.kind != "Deployment" || !pod.ready {
            return false;
        }
        let guards: Vec<&Budget> = plan
            .budgets
            .iter()
            .filter(|budget| budget.guards(pod))
            .collect();
        let stays_ready =
            |other: &PodId| *other != id && !gone.contains(other) && world.pod(*other).ready;
        let is_the_last = !world.pods_of(&pod.workload).iter().any(stays_ready);
        if !is_the_last && !guards.iter().any(|budget| budget.never_allows(pod)) {
            return false;
        }
        let objection = objection(pod, id, &guards, world, setting);
        let may = objection.is_none();
        self.not_surged
            .extend(objection.map(|why| Listed::new(pod, why)));
        may
    }
}

fn keeps_returning(pod: &Resident, world: &World, setting: &Setting<'_>) -> bool {
    let count = setting.evictions.get(&pod.workload.to_string());
    count.is_some_and(|count| *count >= MOST_EVICTIONS * world.pods_of(&pod.workload).len().max(1))
}

/// Why two copies of the pod must not run at once, or can't.
fn objection(
    pod: &Resident,
    id: PodId,
    guards: &[&Budget],
    world: &mut World,
    setting: &Setting<'_>,
) -> Option<String> {
    let (Some(deployment), Some(next)) = (
        world.inventory.controllers.get(&pod.workload),
        world.pod(id).next.clone(),
    ) else {
        return Some("its Deployment could not be read".into());
    };
    let selects_it = |(namespace, selector): &(String, Labels)| {
        *namespace == pod.namespace && selector.all_on(&pod.labels)
    };
    let beside = world.ask(&next);
    if !deployment.may_surge {
        Some("its Deployment uses Recreate or maxSurge: 0".into())
    } else if let Some(claim) = world.inventory.storage.single_node_claim(&next.shape) {
        Some(format!("its volume {claim} attaches to one node"))
    } else if guards.len() > 1 || guards.iter().any(|budget| !budget.is_met()) {
        Some("one more pod would not meet its budget".into())
    } else if setting.hash_selectors.iter().any(selects_it) {
        Some("a Service selects its pod-template-hash".into())
    } else if beside.reason().is_some() {
        Some(format!("beside it, its replacement {beside}"))
    } else if could_break_spread(id, world) {
        Some("its replacement could land where its spread is broken once it has gone".into())
    } else {
        None
    }
}

/// Evicting it instead would cause the very outage that the surge was to prevent.
fn was_undone(pod: &Resident, world: &World, setting: &Setting<'_>) -> bool {
    let undone = pod.surge.as_ref().and_then(|record| record.undone);
    let deployment = world.inventory.controllers.get(&pod.workload);
    setting.options.surge
        && deployment
            .is_some_and(|deployment| undone == Some([setting.generation, deployment.generation]))
}

fn could_break_spread(id: PodId, world: &mut World) -> bool {
    let Some(next) = world
        .pod(id)
        .next
        .clone()
        .filter(|next| !next.shape.spread.is_empty())
    else {
        return false;
    };
    let open = |world: &mut World| -> HashSet<_> {
        let sieve = Sieve::prepare(world, &next.shape);
        world
            .hosts()
            .map(|(host, _)| host)
            .filter(|host| sieve.obstacle(*host, &[]).is_none())
            .collect()
    };
    let beside = open(world);
    let afterwards = world.supposing(|world| {
        world.remove(id);
        open(world)
    });
    !beside.is_subset(&afterwards)
}

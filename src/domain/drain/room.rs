//! Which pods may leave now, if each is to wait until its replacement has room.

use std::sync::Arc;

use crate::domain::fit::{Landing, PodId, Replacement, World};

#[derive(Default)]
pub(super) struct Turn {
    /// In the model's order.
    pub go: Vec<PodId>,
    pub no_room: Vec<(PodId, Landing)>,
    /// They compete for room, so only the first that can be evicted goes.
    pub singly: bool,
}

/// Preempting a pod is no room, and nor is a fit that is unknown.
fn is_sure(landing: &Landing) -> bool {
    landing.reason().is_none()
}

pub(super) fn turn(world: &mut World, pods: &[PodId]) -> Turn {
    world.supposing(|world| {
        let promised = promised(world);
        let mut turn = Turn::default();
        let mut hopeful = Vec::new();
        for id in world.in_order_of_placing(pods) {
            match world.next_pod(&[id]) {
                Some(landing) if !is_sure(&landing) => turn.no_room.push((id, landing)),
                _ => hopeful.push(id),
            }
        }
        // The scheduler may take them in the worst order: the smallest first, and the promised last.
        let all_fit = world.supposing(|world| {
            hopeful.iter().rev().all(|id| replace(world, *id).is_ok())
                && promised.iter().all(|pod| is_sure(&world.place(pod, None)))
        });
        for pod in &promised {
            world.place(pod, None);
        }
        for id in hopeful {
            match replace(world, id) {
                Ok(()) => turn.go.push(id),
                Err(landing) => turn.no_room.push((id, landing)),
            }
        }
        turn.singly = !all_fit;
        if turn.singly && !promised.is_empty() {
            turn.go.clear();
        }
        turn
    })
}

fn replace(world: &mut World, id: PodId) -> Result<(), Landing> {
    let Some(next) = world.pod(id).next.clone() else {
        world.evict(id);
        return Ok(());
    };
    let landing = world.ask_in_place_of(&next, Some(id));
    if !is_sure(&landing) {
        return Err(landing);
    }
    world.evict(id);
    world.place(&next, Some(id));
    Ok(())
}

/// The pods that have room and are yet to take it: those that wait for the scheduler, which this
/// takes out of `world`, and those that a StatefulSet makes once its old pod has gone.
fn promised(world: &mut World) -> Vec<Arc<Replacement>> {
    let unbound = world
        .pods()
        .filter(|(_, pod)| pod.host().is_none() && pod.deletion.is_none());
    let unbound: Vec<PodId> = unbound.map(|(id, _)| id).collect();
    let stateful = world
        .leaving()
        .filter(|pod| pod.workload.kind == "StatefulSet");
    let mut promised: Vec<Arc<Replacement>> = stateful.filter_map(|pod| pod.next.clone()).collect();
    promised.retain(|pod| !world.ask(pod).is_no());
    for id in unbound {
        let pod = Replacement {
            shape: world.pod(id).shape.clone(),
            denial: None,
            confinement: None,
        };
        if is_sure(&world.ask_in_place_of(&pod, Some(id))) {
            world.remove(id);
            promised.push(pod.into());
        }
    }
    promised
}

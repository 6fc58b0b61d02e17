//! Making room by taking pods of lower priority off one node.

use std::cmp::Reverse;

use super::filters::Sieve;
use super::host::{HostId, PodId};
use super::shape::Shape;
use super::world::World;

/// The scheduler too stops looking after so many nodes.
const CANDIDATES: usize = 100;

/// The pods that must leave `host` for `pod` to fit there. None if that can't be done.
pub fn victims(world: &World, sieve: &Sieve<'_>, pod: &Shape, host: HostId) -> Option<Vec<PodId>> {
    if !pod.may_preempt || pod.node_name.is_some() {
        return None;
    }
    let rank = |id: &PodId| world.pod(*id).shape.rank();
    let mut lower = world.host(host).pods().to_vec();
    lower.retain(|id| rank(id) < pod.rank());
    if lower.is_empty() || sieve.obstacle(host, &lower).is_some() {
        return None;
    }
    // All are taken off, and then the most important are put back for as long as it still fits.
    let started = |id: &PodId| world.pod(*id).started.unwrap_or(jiff::Timestamp::MAX);
    lower.sort_by_key(|id| (Reverse(rank(id)), started(id), *id));
    let mut victims = lower.clone();
    for spared in lower {
        let mut fewer = victims.clone();
        fewer.retain(|id| *id != spared);
        if sieve.obstacle(host, &fewer).is_none() {
            victims = fewer;
        }
    }
    Some(victims)
}

/// The node where the least is lost, and its victims.
pub(super) fn best(world: &World, sieve: &Sieve<'_>, pod: &Shape) -> Option<(HostId, Vec<PodId>)> {
    if pod.rank() <= world.lowest_rank {
        return None;
    }
    let loss = |victims: &[PodId]| {
        let ranks = victims.iter().map(|id| world.pod(*id).shape.rank());
        (ranks.max(), victims.len())
    };
    world
        .emptiest_first()
        .filter_map(|host| Some((host, victims(world, sieve, pod, host)?)))
        .take(CANDIDATES)
        .min_by_key(|(_, victims)| loss(victims))
}

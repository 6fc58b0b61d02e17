//! Which pods may leave now, if each is to wait until it would come back.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use berth_scheduler::{ClusterSnapshot, PodId, Replacement, STOPPING_TIME, WorkloadName};

use crate::context::DrainContext;
use crate::options::EvictionOptions;
use crate::pod::DrainPod;
use crate::prospect::Prospect;
use crate::step_clock::StepClock;

#[derive(Default)]
pub(super) struct CapacityCheck {
    pub prospects: HashMap<PodId, Prospect>,
    /// Those that would come back compete for capacity, so only one may go.
    pub is_contested: bool,
    /// Whether a pod that has left is yet to take its capacity.
    pub has_promises: bool,
}

/// `pods` are in the order of placing. `owed` are the replacements that don't exist yet.
pub(super) fn check(
    snapshot: &mut ClusterSnapshot,
    pods: &[PodId],
    owed: Vec<Arc<Replacement>>,
    options: &EvictionOptions,
) -> CapacityCheck {
    let try_out = |snapshot: &mut ClusterSnapshot, id: PodId| {
        let recovery = snapshot.simulate(|snapshot| snapshot.replace(id));
        Prospect::of(Some(&recovery), snapshot, options)
    };
    let replace = |snapshot: &mut ClusterSnapshot, id: PodId| {
        let prospect = try_out(snapshot, id);
        if prospect.takes_room() {
            snapshot.replace(id);
        }
        prospect
    };
    snapshot.simulate(|snapshot| {
        let promised = promised(snapshot, owed);
        let mut check = CapacityCheck::default();
        let mut hopeful = Vec::new();
        for id in pods {
            let alone = try_out(snapshot, *id);
            if alone.takes_room() {
                hopeful.push(*id);
            } else {
                check.prospects.insert(*id, alone);
            }
        }
        // The scheduler may take them in the worst order: the smallest first, and the promised last.
        let all_fit = snapshot.simulate(|snapshot| {
            hopeful
                .iter()
                .rev()
                .all(|id| replace(snapshot, *id).takes_room())
                && promised
                    .iter()
                    .all(|pod| snapshot.place(pod, None).fits_without_preemption())
        });
        for pod in &promised {
            snapshot.place(pod, None);
        }
        for id in hopeful {
            let prospect = match replace(snapshot, id) {
                // A surge now would take the room that another pod counts on.
                Prospect::LacksNode(reason) => Prospect::WouldNotRun(reason),
                prospect => prospect,
            };
            check.prospects.insert(id, prospect);
        }
        check.is_contested = !all_fit;
        check.has_promises = !promised.is_empty();
        check
    })
}

/// The replacements that owners have yet to make, for pods that are leaving or have just left.
/// `surging` are the pods whose surges have begun.
pub(super) fn owed(
    snapshot: &ClusterSnapshot,
    surging: &[&DrainPod],
    context: &DrainContext<'_>,
    clock: &StepClock,
) -> Vec<Arc<Replacement>> {
    let mut left: BTreeMap<&WorkloadName, BTreeMap<&str, &Arc<Replacement>>> = BTreeMap::new();
    let mut add = |workload, uid, next: Option<_>| {
        if let Some(next) = next {
            left.entry(workload).or_default().insert(uid, next);
        }
    };
    for pod in snapshot.terminating() {
        if pod
            .node_id()
            .is_some_and(|node_id| snapshot.node_info(node_id).node.ready)
        {
            add(&*pod.workload, &*pod.uid, pod.next.as_ref());
        }
    }
    for done in context.recent.removed() {
        let next = done.pod.next.as_ref();
        let grace = next.map_or(0, |next| next.requirements.grace_seconds.unsigned_abs());
        if !clock.has_passed(
            done.at,
            STOPPING_TIME.saturating_add(Duration::from_secs(grace)),
        ) {
            add(&done.pod.workload, &done.pod.uid, next);
        }
    }
    for pod in surging {
        add(&pod.workload, &pod.uid, pod.next.as_ref());
    }
    let mut owed = Vec::new();
    for (workload, pods) in left {
        let existing = snapshot
            .pods_of(workload)
            .into_iter()
            .map(|id| snapshot.pod(id));
        let existing = existing.filter(|pod| !pods.contains_key(&*pod.uid)).count();
        let seen = context.recorded_replicas(workload).unwrap_or(existing);
        let missing = snapshot.replicas(workload, seen).saturating_sub(existing);
        owed.extend(pods.into_values().take(missing).cloned());
    }
    owed
}

/// The pods that have capacity and are yet to take it: those that are owed, and those that wait for
/// the scheduler, which this takes out of `snapshot`.
pub(super) fn promised(
    snapshot: &mut ClusterSnapshot,
    mut promised: Vec<Arc<Replacement>>,
) -> Vec<Arc<Replacement>> {
    promised.retain(|pod| !snapshot.ask(pod).is_no());
    let unbound = snapshot
        .pods()
        .filter(|(_, pod)| pod.node_id().is_none() && pod.deletion.is_none());
    let unbound: Vec<PodId> = unbound.map(|(id, _)| id).collect();
    for id in unbound {
        let pod = Replacement {
            requirements: snapshot.pod(id).requirements.clone(),
            ..Replacement::default()
        };
        if snapshot
            .ask_in_place_of(&pod, Some(id))
            .fits_without_preemption()
        {
            snapshot.remove(id);
            promised.push(pod.into());
        }
    }
    promised
}

//! A failure that is going on: how far each pod has got, and what to run.

use std::collections::{BTreeSet, HashMap, HashSet};

use berth_admission::shell;
use berth_scheduler::{ClusterSnapshot, NodeInfo, PodId, PodInfo, WorkloadHealth, WorkloadName};
use jiff::Timestamp;

use super::losses::{Losses, LostPod};
use super::node_fate::is_tainted;
use super::removal_times::{FENCED_DETACH, FORCED_DETACH, RemovalTimes};
use super::report::Stage;
use super::timing::SecondsRange;
use super::workload_impact::WorkloadImpact;
use super::{Fix, FixKind};
use crate::fence;

/// Each missing pod is stood for by its replacement if that exists, and else by the old pod.
pub(super) fn removals(losses: &Losses<'_>) -> Vec<RemovalTimes> {
    let snapshot = losses.snapshot;
    let mut hit = HashSet::new();
    let mut unreplaced: HashMap<&WorkloadName, usize> = HashMap::new();
    let mut lost = Vec::new();
    let mut replaced = Vec::new();
    for (old, pod) in losses.on_dead_nodes() {
        hit.insert(&*pod.workload);
        let health = losses.health[&pod.workload];
        let missing = unreplaced
            .entry(&pod.workload)
            .or_insert(health.replicas.saturating_sub(health.pods));
        let stage = if pod.is_detached {
            replaced.push(old);
            continue;
        } else if pod.deletion.is_none() {
            if node_of(snapshot, pod).is_some_and(is_tainted) {
                Stage::CountingDown
            } else {
                Stage::WaitingForTaint
            }
        } else if *missing > 0 {
            *missing -= 1;
            Stage::Terminating
        } else {
            replaced.push(old);
            continue;
        };
        lost.push(LostPod {
            stage: Some(stage),
            ..old
        });
    }

    let mut new = Vec::new();
    for (id, pod) in snapshot
        .pods()
        .filter(|(id, pod)| is_on_its_way(snapshot, *id, pod))
    {
        let is_hit = hit.contains(&*pod.workload);
        let claim = snapshot
            .objects
            .storage
            .single_node_claim(&pod.requirements);
        let holder = claim.and_then(|claim| holder_of(snapshot, claim, pod, &replaced));
        if pod.node_id().is_none() {
            let health = losses.health[&pod.workload];
            if is_hit || health.is_down() || is_missed(pod, health) {
                let volume_free =
                    holder.and_then(|old| losses.times(&[waiting(old)]).pop()?.volume_free);
                new.push(RemovalTimes {
                    volume_free,
                    ..RemovalTimes::of_replacement(id, Stage::Pending)
                });
            }
        } else if let Some(old) = holder {
            lost.push(waiting(old));
        } else if let Some(free) = claim.and_then(|claim| detach_time(losses, claim, pod)) {
            new.push(RemovalTimes {
                volume_free: Some(Ok(free)),
                ..RemovalTimes::of_replacement(id, Stage::WaitingForVolume)
            });
        } else if claim.is_some() && snapshot.disk_in_use_elsewhere(id).is_some() {
            new.push(RemovalTimes::of_replacement(id, Stage::WaitingForVolume));
        } else if is_hit {
            new.push(RemovalTimes::of_replacement(id, Stage::Starting));
        }
    }
    [losses.times(&lost), new].concat()
}

fn waiting<'a>(old: &LostPod<'a>) -> LostPod<'a> {
    LostPod {
        stage: Some(Stage::WaitingForVolume),
        ..*old
    }
}

fn node_of<'s>(snapshot: &'s ClusterSnapshot, pod: &PodInfo) -> Option<&'s NodeInfo> {
    Some(snapshot.node_info(pod.node_id()?))
}

fn is_on_its_way(snapshot: &ClusterSnapshot, id: PodId, pod: &PodInfo) -> bool {
    !pod.ready && pod.deletion.is_none() && pod.next.is_some() && !snapshot.is_on_a_dead_node(id)
}

/// Once the old pod or its Node is gone, nothing ties a Pending pod to the failure, so each counts.
fn is_missed(pod: &PodInfo, health: WorkloadHealth) -> bool {
    pod.workload.is_service() && pod.unschedulable.is_some() && health.ready < health.replicas
}

/// The Terminating pod that has the volume which `pod` needs. Of several, its own workload's.
fn holder_of<'l, 'a>(
    snapshot: &ClusterSnapshot,
    claim: &str,
    pod: &PodInfo,
    old: &'l [LostPod<'a>],
) -> Option<&'l LostPod<'a>> {
    let holders = old.iter().filter(|old| {
        let old = &snapshot.pod(old.id).requirements;
        old.namespace == pod.requirements.namespace && old.claims.iter().any(|other| other == claim)
    });
    holders.min_by_key(|old| snapshot.pod(old.id).workload != pod.workload)
}

/// None unless the volume is attached to a dead node, where no pod uses it any more.
fn detach_time(losses: &Losses<'_>, claim: &str, pod: &PodInfo) -> Option<SecondsRange> {
    let snapshot = losses.snapshot;
    let volume = snapshot
        .objects
        .storage
        .volume_of(&pod.requirements.namespace, claim)?;
    let mut nodes = losses.dead.iter().zip(losses.fates);
    let (_, fate) = nodes.find(|(id, _)| volume.is_attached_to(snapshot.node_info(**id)))?;
    let forced = SecondsRange::between(0, FORCED_DETACH.max);
    Some(
        fate.fenced
            .map_or(forced, |fenced| forced.earlier(fenced + FENCED_DETACH)),
    )
}

/// The next thing to run for a workload. `fixes` is None if nothing would bring it back.
pub(super) fn command(
    snapshot: &ClusterSnapshot,
    impact: &WorkloadImpact,
    fixes: Option<&[Fix]>,
) -> Option<String> {
    let removal = &impact.example.removal;
    let stage = removal.stage?;
    let pod = snapshot.pod(removal.id);
    let about_pod = |verb: &str| {
        let (namespace, name) = (
            shell::quoted(&pod.requirements.namespace),
            shell::quoted(&pod.name),
        );
        shell::command(format!("kubectl {verb} pod -n {namespace} {name}"))
    };
    let Some(fixes) = fixes else {
        return Some(about_pod("describe"));
    };
    // The fixes come in their order, so a later command is of no use before an earlier fix.
    if let Some(first) = fixes.first().filter(|first| first.kind != FixKind::Fence) {
        return Some(
            first
                .command
                .clone()
                .unwrap_or_else(|| about_pod("describe")),
        );
    }
    let is_waiting = matches!(stage, Stage::WaitingForTaint | Stage::CountingDown)
        && removal.replaced_after.is_none()
        && snapshot.is_on_a_dead_node(removal.id);
    let is_enough = pod.workload.replaces_at_once()
        && removal.volume_free.is_none()
        && !impact.needs_a_dead_webhook;
    let outstays_a_fence = fence::taint().tolerated_by(&pod.requirements.tolerations);
    if is_waiting && (is_enough || outstays_a_fence) {
        return Some(about_pod("delete") + " --wait=false");
    }
    let nodes = impact
        .lost
        .iter()
        .filter_map(|id| node_of(snapshot, snapshot.pod(*id)));
    let nodes = nodes.filter(|info| info.is_silent && !info.node.is_fenced());
    let names = Vec::from_iter(BTreeSet::from_iter(
        nodes.map(|info| shell::quoted(&info.node.name)),
    ));
    // A cloud may delete the Node in the end, but a fence is sooner.
    let waits_for_its_node = pod.workload.replaces_when_gone() || removal.volume_free.is_some();
    if names.is_empty() || (fixes.is_empty() && !waits_for_its_node) {
        return Some(about_pod("describe"));
    }
    Some(shell::command(format!("berth fence {}", names.join(" "))))
}

/// Whether the scheduler had given up on each of these pods before the first node died.
pub(super) fn predates(
    snapshot: &ClusterSnapshot,
    impact: &WorkloadImpact,
    failure: Timestamp,
) -> bool {
    let is_older = |id: &PodId| {
        snapshot
            .pod(*id)
            .unschedulable_since
            .is_some_and(|since| since < failure)
    };
    impact.lost.iter().all(is_older)
}

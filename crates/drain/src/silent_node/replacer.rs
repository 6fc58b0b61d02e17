//! One step for the pods of the silent nodes: which to surge, and which to take out of traffic.

use std::collections::{BTreeMap, HashMap};

use berth_scheduler::{ClusterSnapshot, PodId, PodInfo};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Findings;
use super::plan::{Standing, plan};
use crate::capacity_check::promised;
use crate::wait_reasons::NoSurge;

/// Replacements that are asked for and not yet made, beyond which only needed ones are added.
const MOST_IN_FLIGHT: usize = 10;
/// So that these writes hold up no surge for long.
const MOST_UNREADY: usize = 48;
/// For the cache to show a write.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct ReplacementStep {
    pub surge: Vec<PodId>,
    pub set_unready: Vec<PodId>,
    /// Those that were judged, and can't surge now.
    pub left: Vec<(PodId, NoSurge)>,
    /// Whether a pod is due soon, or waits for its turn.
    pub is_pressing: bool,
}

/// What it remembers only bridges the cache's lag. By uid, with the time of the write.
#[derive(Default)]
pub struct Replacer {
    surged: HashMap<String, Timestamp>,
    set_unready: HashMap<String, Timestamp>,
}

/// The strategic merge patch for a pod's status. Only its kubelet sets `Ready` back.
pub fn unready_patch(uid: &str, api_time: Timestamp) -> Value {
    json!({"metadata": {"uid": uid}, "status": {"conditions": [{
        "type": "Ready",
        "status": "False",
        "reason": "NodeSilent",
        "message": "Its node has stopped renewing its Lease, and seems dead",
        "lastTransitionTime": format!("{api_time:.0}"),
    }]}})
}

impl Replacer {
    pub fn note_surged(&mut self, uid: &str, now: Timestamp) {
        self.surged.insert(uid.into(), now);
    }

    pub fn note_unready(&mut self, uid: &str, now: Timestamp) {
        self.set_unready.insert(uid.into(), now);
    }

    /// The taints must be in `snapshot` already. `may_try` is false for a pod to which a write has just failed.
    pub fn step(
        &mut self,
        snapshot: &mut ClusterSnapshot,
        findings: &Findings,
        may_try: impl Fn(&PodInfo) -> bool,
        now: Timestamp,
    ) -> ReplacementStep {
        for written in [&mut self.surged, &mut self.set_unready] {
            written.retain(|_, at| now.duration_since(*at) < CACHE_LAG);
        }
        let mut step = ReplacementStep::default();
        if !findings.are_firm() {
            return step;
        }
        let doubted = findings
            .doubts
            .keys()
            .filter_map(|name| snapshot.node_named(name));
        snapshot.count_as_down(&Vec::from_iter(doubted));
        let due = due_pods(snapshot, findings, now, &mut step.is_pressing);
        let is_detached = |id: &PodId| {
            snapshot.pod(*id).is_detached || self.surged.contains_key(&snapshot.pod(*id).uid)
        };
        let (detached, mut attached): (Vec<PodId>, Vec<PodId>) =
            due.iter().copied().partition(is_detached);
        attached.retain(|id| may_try(snapshot.pod(*id)));

        let mut standings = BTreeMap::new();
        for id in detached.iter().chain(&attached) {
            let standing = || (*id, Standing::of(*id, snapshot, &|id| is_detached(&id)));
            standings
                .entry(snapshot.pod(*id).workload.clone())
                .or_insert_with(standing);
        }
        let mut owed = Vec::new();
        for (name, (id, standing)) in &standings {
            // One whose pods are refused must not hold up the others.
            if snapshot
                .objects
                .workloads
                .get(name)
                .is_some_and(|owner| owner.failure.is_none())
            {
                owed.extend(
                    snapshot
                        .pod(*id)
                        .next
                        .iter()
                        .cycle()
                        .take(standing.missing)
                        .cloned(),
                );
            }
        }
        if !attached.is_empty() {
            let most = MOST_IN_FLIGHT.saturating_sub(owed.len());
            let planned = snapshot.simulate(|snapshot| {
                for pod in promised(snapshot, owed) {
                    snapshot.place(&pod, None);
                }
                plan(snapshot, &attached, &detached, most)
            });
            step.is_pressing |= planned.len() < attached.len();
            for surge in planned {
                match surge.result {
                    Ok(_) => step.surge.push(surge.id),
                    Err(why) => step.left.push((surge.id, why)),
                }
            }
        }
        let is_dispensable = |id: &PodId| {
            let pod = snapshot.pod(*id);
            let is_up = standings
                .get(&pod.workload)
                .is_some_and(|(_, standing)| standing.is_up());
            // The surge is guarded by the pod's version, so it must go first.
            pod.ready
                && is_up
                && may_try(pod)
                && !self.set_unready.contains_key(&pod.uid)
                && !step.surge.contains(id)
        };
        step.set_unready = due
            .into_iter()
            .filter(is_dispensable)
            .take(MOST_UNREADY)
            .collect();
        step
    }
}

/// The pods whose node has been silent for their `replaceAfterSeconds`, in the order of their ids.
fn due_pods(
    snapshot: &ClusterSnapshot,
    findings: &Findings,
    now: Timestamp,
    is_any_near: &mut bool,
) -> Vec<PodId> {
    let mut due = Vec::new();
    for (name, last_renewal) in findings.silent() {
        let silence = now.duration_since(last_renewal).as_secs();
        let pods = snapshot
            .node_named(name)
            .map(|id| snapshot.node_info(id).pods());
        for id in pods.unwrap_or_default() {
            let pod = snapshot.pod(*id);
            let is_live = pod.deletion.is_none() && pod.workload.is_deployment();
            match pod
                .next
                .as_ref()
                .and_then(|next| next.replace_after)
                .filter(|_| is_live)
            {
                Some(after) if after <= silence => due.push(*id),
                Some(after) => *is_any_near |= after <= silence + 2,
                None => {}
            }
        }
    }
    due.sort();
    due
}

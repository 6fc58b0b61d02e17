//! Credits the job early-replacement for the pods that it would surge.

use std::collections::HashMap;

use berth_admission::model::{FailoverWrite, Taint};
use berth_drain::silent_node::{self, PlannedSurge};
use berth_scheduler::zone_health::ZoneHealth;
use berth_scheduler::{ClusterSnapshot, Coverage, NodeId, PodId, PodWebhook, WebhookState};

use super::controller_job::ControllerJob;
use super::removal_times::{REACTION, RemovalTimes};
use super::scenario::Scenario;
use super::timing::{HEARTBEAT, Phases, SecondsRange, Timing};

/// For the probes to end, and for the taints and the surge to be written.
const WRITES: i64 = 3;
/// Until a standby has the Lease of a leader that died.
const TAKEOVER: i64 = 17;

/// `snapshot` has the scenario's nodes as they are before the failure, and is left so.
pub(super) fn credit(
    removals: &mut [RemovalTimes],
    snapshot: &mut ClusterSnapshot,
    scenario: &Scenario,
    job: &ControllerJob,
    timing: &Timing,
) {
    let dead = &scenario.node_ids;
    let is_attached = |id: &PodId| {
        let pod = snapshot.pod(*id);
        // A kubelet that still reports keeps its Lease.
        let is_silent = pod
            .node_id()
            .map(|id| snapshot.node_info(id))
            .is_some_and(|info| scenario.now.is_none() || info.node.has_silent_taint());
        is_silent
            && pod.deletion.is_none()
            && !pod.is_detached
            && replace_after(snapshot, *id).is_some()
    };
    let due = Vec::from_iter(
        removals
            .iter()
            .map(|removal| removal.id)
            .filter(is_attached),
    );
    if due.is_empty() || !job.outlives(dead) {
        return;
    }
    let (planned, nodes) = snapshot.simulate(|snapshot| {
        for id in dead {
            snapshot.edit_node(*id, |node| {
                node.ready = false;
                node.taints.push(Taint::silent());
            });
        }
        let mut nodes = ZoneHealth::default();
        snapshot
            .node_infos()
            .for_each(|(_, info)| nodes.count(!info.node.ready));
        (silent_node::plan(snapshot, &due, &[], usize::MAX), nodes)
    });
    if nodes.is_mostly_down() {
        return;
    }
    let surges = || planned.iter().filter(|surge| surge.result.is_ok());
    let (needed, all) = (
        surges().filter(|surge| surge.is_needed).count(),
        surges().count(),
    );
    let by_id: HashMap<PodId, &PlannedSurge> = surges().map(|surge| (surge.id, surge)).collect();
    let is_lost = |webhook: &&PodWebhook| is_lost(webhook, dead, snapshot);
    let lost_webhooks = Vec::from_iter(snapshot.webhooks.iter().filter(is_lost));
    for removal in removals {
        let (Some(surge), Some(after)) =
            (by_id.get(&removal.id), replace_after(snapshot, removal.id))
        else {
            continue;
        };
        let by_probe = SecondsRange::between(after - HEARTBEAT - 1, after);
        let by_mark = by_probe.later(timing.detection());
        let found = match job.unanswered {
            _ if scenario.now.is_some() => SecondsRange::between(0, after),
            Some(0) => by_probe,
            Some(count) if count as usize >= nodes.nodes - nodes.down => by_mark,
            _ => by_probe.or(by_mark),
        };
        let takeover = if job.may_lose_its_leader(dead) {
            TAKEOVER
        } else {
            0
        };
        let surged =
            found.later(SecondsRange::between(0, takeover)) + SecondsRange::between(0, WRITES);
        let queue = timing.request_time(if surge.is_needed { needed } else { all });
        let early = surged + queue + REACTION;
        let pod = &snapshot.pod(removal.id).requirements;
        let may_be_refused = lost_webhooks.iter().any(|webhook| {
            webhook.covers_write(FailoverWrite::SurgePod, &snapshot.objects, pod, &pod.labels)
                != Coverage::No
        });
        if surge.result == Ok(true) && !may_be_refused {
            removal.created = Ok(removal
                .created
                .clone()
                .map_or(early, |late| late.earlier(early)));
            removal.phases = Phases {
                detection: surged.max,
                queue: Some(queue.max),
                wait: Some(0),
            };
            removal.replaced_after = Some(after);
            removal.waits_for_quota = false;
        } else if surge.result == Ok(true) || timing.nodes_added_after_seconds.is_some() {
            // The webhook or a new node may come early, or the pod may have to see out its wait.
            removal.created = removal.created.clone().map(|late| late.or(early));
        }
    }
}

fn is_lost(webhook: &PodWebhook, dead: &[NodeId], snapshot: &ClusterSnapshot) -> bool {
    let dies = |id: &PodId| {
        snapshot
            .pod(*id)
            .node_id()
            .is_some_and(|id| dead.contains(&id))
    };
    webhook.state != WebhookState::Up
        || (!webhook.endpoints.is_empty() && webhook.endpoints.iter().all(dies))
}

fn replace_after(snapshot: &ClusterSnapshot, id: PodId) -> Option<i64> {
    let pod = snapshot.pod(id);
    pod.next
        .as_ref()
        .filter(|_| pod.workload.is_deployment())?
        .replace_after
}

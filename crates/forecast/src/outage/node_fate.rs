//! When a dead node is tainted and fenced, in seconds from the start of the forecast.

use berth_admission::model::taint::{NOT_READY, UNREACHABLE};
use berth_scheduler::{ClusterSnapshot, NodeId, NodeInfo};
use jiff::Timestamp;

use super::scenario::Scenario;
use super::taint_queue::{TaintingStop, Zones};
use super::timing::{SecondsRange, Timing};

#[derive(Clone)]
pub(super) struct NodeFate {
    /// Until Kubernetes marks it. Negative if it has its taint already.
    pub detection: SecondsRange,
    /// From then until its pods are evicted, leaving their own waits aside.
    pub queue: Result<SecondsRange, TaintingStop>,
    pub fenced: Option<SecondsRange>,
    /// False if its kubelet still reports, and says that the node is not ready.
    pub is_silent: bool,
}

pub(super) fn is_tainted(info: &NodeInfo) -> bool {
    let mut taints = info.node.taints.iter();
    taints.any(|taint| taint.evicts() && [UNREACHABLE, NOT_READY].contains(&taint.key.as_str()))
}

fn ago(time: Option<Timestamp>, now: Timestamp) -> Option<i64> {
    Some(now.duration_since(time?).as_secs().max(0))
}

/// None unless Berth has tainted it as silent, and Kubernetes has yet to mark it.
fn unmarked_for(info: &NodeInfo, now: Timestamp) -> Option<i64> {
    ago(info.silent_taint_at, now).filter(|_| !info.is_silent && !info.node.is_marked_down())
}

/// How long ago the first of the scenario's nodes died.
pub(super) fn seconds_since_failure(
    snapshot: &ClusterSnapshot,
    scenario: &Scenario,
    timing: &Timing,
) -> Option<i64> {
    let now = scenario.now?;
    let age = |id: &NodeId| {
        let info = snapshot.node_info(*id);
        match unmarked_for(info, now) {
            Some(age) => Some(age),
            None => {
                Some(ago(info.node.changed_at, now)? + timing.node_monitor_grace_period_seconds)
            }
        }
    };
    scenario.node_ids.iter().filter_map(age).max()
}

/// For each of the scenario's nodes, in that order. `is_fast` if the job fast-eviction outlives them.
pub(super) fn of_scenario(
    snapshot: &ClusterSnapshot,
    scenario: &Scenario,
    zones: &Zones,
    timing: &Timing,
    is_fast: bool,
) -> Vec<NodeFate> {
    let infos = || scenario.node_ids.iter().map(|id| snapshot.node_info(*id));
    let request_time = timing.request_time(infos().map(|info| info.pods().len()).sum());
    let has_taint = |id: &NodeId| scenario.now.is_some() && is_tainted(snapshot.node_info(*id));
    let queued: Vec<NodeId> = scenario
        .node_ids
        .iter()
        .copied()
        .filter(|id| !has_taint(id))
        .collect();
    // The job may have passed over a node that is marked already.
    let is_fast = is_fast && scenario.now.is_none();
    let mut delays = zones.delays(snapshot, &queued, timing, is_fast).into_iter();
    let fenced = timing.nodes_fenced_after_seconds.map(SecondsRange::exactly);
    let fate = |id: &NodeId| {
        let info = snapshot.node_info(*id);
        let queue = if has_taint(id) { None } else { delays.next() };
        let queue = queue
            .unwrap_or(Ok(SecondsRange::default()))
            .map(|delay| delay.later(request_time));
        let Some(now) = scenario.now else {
            let detection = timing.detection();
            return NodeFate {
                detection,
                queue,
                fenced: fenced.map(|fenced| fenced.later(detection)),
                is_silent: true,
            };
        };
        NodeFate {
            detection: detection_left(info, now, timing),
            queue,
            fenced: if info.node.is_fenced() {
                Some(SecondsRange::default())
            } else {
                fenced
            },
            is_silent: info.is_silent || info.node.has_silent_taint(),
        }
    };
    scenario.node_ids.iter().map(fate).collect()
}

fn detection_left(info: &NodeInfo, now: Timestamp, timing: &Timing) -> SecondsRange {
    if let Some(age) = unmarked_for(info, now) {
        return SecondsRange::between(0, (timing.detection().max - age).max(0));
    }
    if !is_tainted(info) {
        // It is queued at the monitor's next turn, behind a node that may just have had its own.
        let turn = (1.0 / timing.node_eviction_rate.max(0.01)).ceil() as i64;
        return SecondsRange::between(0, timing.node_monitor_period_seconds + turn);
    }
    // Kubernetes may write `timeAdded` again, which restarts no wait.
    let latest = ago(info.tainted_at, now).unwrap_or(0);
    let earliest = ago(info.node.changed_at, now)
        .unwrap_or(i64::MAX / 2)
        .max(latest);
    SecondsRange::between(-earliest - 1, 1 - latest)
}

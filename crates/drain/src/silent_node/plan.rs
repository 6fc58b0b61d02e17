//! Which pods of dead nodes surge, and in what order. The job and the forecast both ask here.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_admission::model::Taint;
use berth_admission::model::effect::NO_SCHEDULE;
use berth_admission::model::status::CLOCK_SKEW;
use berth_admission::model::taint::UNREACHABLE;
use berth_scheduler::{ClusterSnapshot, PodId, Replacement, SchedulingResult, WorkloadName};

use crate::surge;
use crate::wait_reasons::NoSurge;

pub struct PlannedSurge {
    pub id: PodId,
    /// Whether its workload is down without this replacement.
    pub is_needed: bool,
    /// With whether the replacement is sure to get a node.
    pub result: Result<bool, NoSurge>,
}

/// How a workload stands, with the dead nodes left out.
pub(super) struct Standing {
    pub min_ready: usize,
    pub serving: usize,
    /// Its attached pods that serve, or may come to.
    hopeful: usize,
    /// The pods that its ReplicaSets have yet to make.
    pub missing: usize,
}

impl Standing {
    /// `is_detached` also knows of surges that the snapshot doesn't show yet.
    pub fn of(id: PodId, snapshot: &ClusterSnapshot, is_detached: &dyn Fn(PodId) -> bool) -> Self {
        let pod = snapshot.pod(id);
        let pods = snapshot.pods_of(&pod.workload);
        let attached = || pods.iter().filter(|id| !is_detached(**id));
        let replicas = snapshot.replicas(&pod.workload, attached().count());
        Self {
            min_ready: snapshot.needs_of(pod).min_ready(replicas),
            serving: pods.iter().filter(|id| snapshot.serves(**id)).count(),
            hopeful: attached()
                .filter(|id| !snapshot.is_on_a_dead_node(**id))
                .count(),
            missing: replicas.saturating_sub(attached().count()),
        }
    }

    pub fn is_up(&self) -> bool {
        self.serving >= self.min_ready
    }
}

/// Judges each of `due`, and leaves the replacements in `snapshot`. A ReplicaSet controller makes
/// only so many pods in a second, so first come those that a workload needs to be up, by priority,
/// and then as many others as make `most` in all.
pub fn plan(
    snapshot: &mut ClusterSnapshot,
    due: &[PodId],
    already_detached: &[PodId],
    most: usize,
) -> Vec<PlannedSurge> {
    let is_detached =
        |id: PodId| snapshot.pod(id).is_detached || already_detached.binary_search(&id).is_ok();
    let mut standings: BTreeMap<Arc<WorkloadName>, Standing> = BTreeMap::new();
    for id in due {
        let entry = standings.entry(snapshot.pod(*id).workload.clone());
        entry.or_insert_with(|| Standing::of(*id, snapshot, &is_detached));
    }
    let mut rest = snapshot.in_order_of_placing(due);
    let mut planned: Vec<PlannedSurge> = Vec::new();
    let mut begun = 0;
    for is_needed in [true, false] {
        rest.retain(|id| {
            let Some(standing) = standings.get_mut(&snapshot.pod(*id).workload) else {
                return false;
            };
            let is_its_turn = match is_needed {
                true => standing.hopeful + standing.missing < standing.min_ready,
                false => begun < most,
            };
            if is_its_turn {
                let result = try_surge(*id, standing, snapshot);
                standing.missing += usize::from(result.is_ok());
                begun += usize::from(result.is_ok());
                planned.push(PlannedSurge {
                    id: *id,
                    is_needed,
                    result,
                });
            }
            !is_its_turn
        });
    }
    planned
}

fn try_surge(
    id: PodId,
    standing: &Standing,
    snapshot: &mut ClusterSnapshot,
) -> Result<bool, NoSurge> {
    let next = surge::second_copy(id, snapshot)?;
    check_stays_away(id, &next, snapshot)?;
    if standing.is_up() && surge::could_break_spread(id, &next, snapshot) {
        return Err(NoSurge::Spread);
    }
    let mark = snapshot.mark();
    let scheduling = snapshot.place(&next, Some(id));
    let fits = matches!(scheduling, SchedulingResult::Fits { .. });
    // Pods of negative priority are how a cluster with an autoscaler keeps spare room.
    let result = if snapshot
        .removed_since(mark)
        .any(|victim| victim.requirements.rank() >= 0)
    {
        Err(NoSurge::Preempts)
    } else if fits || surge::may_get_a_node(&scheduling, &next, snapshot) {
        Ok(fits)
    } else {
        Err(NoSurge::Replacement(scheduling.to_string()))
    };
    if result.is_err() {
        snapshot.undo_since(mark);
    }
    result
}

/// A replacement that comes to the same node would be surged in its turn, without end.
fn check_stays_away(
    id: PodId,
    next: &Replacement,
    snapshot: &ClusterSnapshot,
) -> Result<(), NoSurge> {
    let (pod, new) = (snapshot.pod(id), &next.requirements);
    let info = snapshot.node_info(pod.node_id().ok_or(NoSurge::Unread)?);
    let repels =
        |taint: Taint| info.node.taints.contains(&taint) && !taint.tolerated_by(&new.tolerations);
    let is_kept_off = repels(Taint::silent()) || repels(Taint::new(UNREACHABLE, NO_SCHEDULE));
    if !is_kept_off || new.node_name.is_some() || Taint::silent().tolerated_by(&new.tolerations) {
        return Err(NoSurge::MayReturn);
    }
    match pod.bound_at.zip(info.silent_taint_at) {
        Some((bound, tainted)) if bound.duration_since(tainted) > CLOCK_SKEW => {
            Err(NoSurge::BoundLate)
        }
        _ => Ok(()),
    }
}

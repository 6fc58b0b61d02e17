//! Keeps the status of policies and pools up to date. Every replica does: a write is guarded by
//! `resourceVersion`, and skipped when nothing differs.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use berth_admission::decide::NodeFacts;
use berth_admission::model::Node;
use berth_admission::policy::{Condition, Kind, PoolStatus};
use berth_diagnosis::health::{self, ControllerCondition, PoolCounts};
use futures::StreamExt;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;
use tracing::Instrument;

use super::enroller::Refusals;
use super::enrollment_rights::EnrollmentRights;
use super::live_node_facts::LiveNodeFacts;
use super::live_pool_counts::LivePoolCounts;
use super::observed_generation::ObservedGenerations;
use super::policy_snapshot::{PolicySnapshot, PolicySnapshots};
use super::unreported_pools::UnreportedPools;
use super::{Replica, stale_drained};
use crate::cluster::berth_resources::{Content, Stored};
use crate::cluster::collection::Collection;
use crate::cluster::store::{Store, change, latest};
use crate::metrics::Activity;
use crate::runner::backoff::Backoff;

const PAUSE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(1);
/// A replica that has just started would wipe the counts that another has written.
const WAIT_FOR_NODES: Duration = Duration::from_secs(10);
const CONCURRENT_WRITES: usize = 4;
/// Of writes that change only a pool's counts, which nodes that flap would cause without end.
const RECOUNTS_IN_A_PASS: usize = 4;

struct StatusWrite<'a> {
    item: &'a Stored,
    /// What it says, without its times.
    gist: (i64, PoolStatus),
    status: PoolStatus,
    /// An apply can't remove what an older replica wrote, so that takes a merge.
    is_merge: bool,
    /// Whether it leaves every condition as it is.
    is_recount: bool,
}

impl StatusWrite<'_> {
    fn target(&self) -> String {
        format!("{}/{}", self.item.kind.plural(), self.item.name)
    }
}

pub struct Sources {
    pub snapshots: PolicySnapshots,
    pub nodes: Store<Node>,
    pub enrollment: watch::Receiver<EnrollmentRights>,
    pub refusals: watch::Receiver<Refusals>,
}

/// Holds back a write that says what this replica last wrote. Either that failed, or another replica
/// sees things differently, and the two must not take turns without end.
#[derive(Default)]
struct RepeatedWrites {
    last: HashMap<String, (i64, PoolStatus)>,
    backoff: Backoff,
}

impl RepeatedWrites {
    fn admits(&mut self, write: &StatusWrite<'_>) -> bool {
        let (target, now) = (write.target(), Instant::now());
        if self.last.get(&target) != Some(&write.gist) {
            self.backoff.forget(&target);
            self.last.insert(target, write.gist.clone());
            return true;
        }
        let is_due = self.backoff.allows(&target, now);
        if is_due {
            self.backoff.failed(&target, now);
        }
        is_due
    }
}

/// Keeps a few of the recounts, going round the pools by name from the last that had its turn.
fn ration_recounts(due: &mut Vec<StatusWrite<'_>>, last_turn: &mut String) {
    let mut recounts: Vec<_> = due.extract_if(.., |write| write.is_recount).collect();
    recounts.sort_by_key(|write| (write.item.name <= *last_turn, &write.item.name));
    recounts.truncate(RECOUNTS_IN_A_PASS);
    if let Some(write) = recounts.last() {
        last_turn.clone_from(&write.item.name);
    }
    due.extend(recounts);
}

pub fn start(replica: &Replica, sources: Sources) {
    let reports = report(replica.clone(), sources);
    replica
        .live
        .keep_running(reports.instrument(tracing::info_span!("status")));
}

async fn report(replica: Replica, sources: Sources) {
    let Sources {
        mut snapshots,
        mut nodes,
        mut enrollment,
        mut refusals,
    } = sources;
    let _ = tokio::time::timeout(WAIT_FOR_NODES, nodes.wait_for(Option::is_some)).await;
    let mut repeats = RepeatedWrites::default();
    let mut unattended = UnreportedPools::default();
    let mut kept = LivePoolCounts::default();
    let mut kept_facts = LiveNodeFacts::default();
    let mut generations = ObservedGenerations::default();
    let mut last_turn = String::new();
    loop {
        let mut due = Vec::new();
        let permission = latest(&mut enrollment);
        let (known_nodes, refused) = (latest(&mut nodes), latest(&mut refusals));
        let mut is_unsettled = false;
        let snapshot = latest(&mut snapshots);
        if let Some(snapshot) = &snapshot {
            is_unsettled = generations.write_all(&replica, snapshot).await;
            if let Some(nodes) = &known_nodes {
                is_unsettled |= stale_drained::withdraw_all(&replica, snapshot, nodes).await;
            }
            let facts = known_nodes
                .as_ref()
                .map(|nodes| kept_facts.update(&snapshot.set, nodes));
            let counts = known_nodes.map(|nodes| {
                kept.update(&snapshot.set, permission.daemon_sets(), nodes.clone());
                let refused = refused
                    .iter()
                    .filter_map(|(name, why)| Some((&**nodes.get(name.as_str())?, why)));
                kept.counts.set_refusals(&snapshot.set, refused);
                &kept.counts
            });
            due = writes_due(
                snapshot,
                counts,
                facts.as_ref(),
                &permission,
                &unattended.overdue(snapshot),
            );
            let names: HashSet<&str> = snapshot.stored().map(|item| item.name.as_str()).collect();
            repeats.last.retain(|target, _| {
                target
                    .split_once('/')
                    .is_some_and(|(_, name)| names.contains(name))
            });
        }
        let has_work = is_unsettled || !due.is_empty() || unattended.is_waiting();
        ration_recounts(&mut due, &mut last_turn);
        due.retain(|write| repeats.admits(write));
        futures::stream::iter(due)
            .for_each_concurrent(CONCURRENT_WRITES, |due| write(&replica, due))
            .await;
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            () = change(&mut snapshots) => {}
            () = change(&mut nodes) => {}
            () = change(&mut enrollment) => {}
            () = change(&mut refusals) => {}
            () = tokio::time::sleep(RETRY), if has_work => {}
        }
    }
}

fn writes_due<'a>(
    snapshot: &'a PolicySnapshot,
    counts: Option<&PoolCounts>,
    nodes: Option<&NodeFacts>,
    enrollment: &EnrollmentRights,
    unattended: &[(String, ControllerCondition)],
) -> Vec<StatusWrite<'a>> {
    let mut due = Vec::new();
    for item in snapshot.stored() {
        let mut wanted = match &item.content {
            Content::Policy(policy) => health::of_policy(policy, &snapshot.set, counts, nodes),
            Content::Pool(pool) => health::of_pool(pool, counts, enrollment.permitted()),
            Content::Invalid(problem) => health::of_invalid(problem),
        };
        let (own, mut controllers) = health::split(&item.status);
        for (_, condition_type) in unattended
            .iter()
            .filter(|(name, _)| item.kind == Kind::Pool && *name == item.name)
        {
            let complaint = condition_type.no_controller();
            controllers.retain(|condition| condition.kind != complaint.kind);
            wanted.common.conditions.push(complaint);
        }
        let Some(mut status) =
            health::update(&own, wanted.clone(), item.generation, Timestamp::now())
        else {
            continue;
        };
        if let Some(problem) = item.problem() {
            tracing::warn!(
                kind = item.kind.name(),
                name = item.name,
                problem,
                "left out as invalid"
            );
        }
        let is_kept = |old: &Condition| {
            status
                .common
                .conditions
                .iter()
                .any(|new| new.kind == old.kind)
        };
        let is_merge = !own.common.conditions.iter().all(is_kept)
            || (own.nodes.is_some() && status.nodes.is_none());
        let is_recount = status.common == own.common;
        if is_merge {
            status.common.conditions.extend(controllers);
        }
        due.push(StatusWrite {
            item,
            gist: (item.generation, wanted),
            status,
            is_merge,
            is_recount,
        });
    }
    due
}

async fn write(replica: &Replica, due: StatusWrite<'_>) {
    let StatusWrite { item, status, .. } = &due;
    let resources = replica.cluster.untyped(Collection::of(item.kind), "");
    let result = if due.is_merge {
        let patch =
            json!({"metadata": {"resourceVersion": item.resource_version}, "status": status});
        resources.merge_status(&item.name, &patch).await
    } else {
        resources
            .apply_status(&item.name, "berth-webhook", &item.with_status(status))
            .await
    };
    replica.count(Activity::StatusWrite, &due.target(), result);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recounts_take_turns_and_never_hold_back_a_condition() {
        let mut last_turn = String::new();
        let pools = ["f", "e", "z", "d", "c", "b", "a"].map(|name| {
            Stored::parser(Kind::Pool)(&json!({"metadata": {"name": name}}).to_string()).unwrap()
        });
        for expected in ["z a b c d", "z e f a b", "z c d e f"] {
            let writes = pools.iter().map(|item| StatusWrite {
                item,
                gist: Default::default(),
                status: PoolStatus::default(),
                is_merge: false,
                is_recount: item.name != "z",
            });
            let mut due = writes.collect();
            ration_recounts(&mut due, &mut last_turn);
            let names: Vec<&str> = due.iter().map(|write| write.item.name.as_str()).collect();
            assert_eq!(names.join(" "), expected);
        }
    }
}

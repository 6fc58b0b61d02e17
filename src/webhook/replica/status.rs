//! Keeps the status of policies and pools up to date. Every replica does: a write is guarded by
//! `resourceVersion`, and skipped when nothing differs.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use berth_admission::decide::NodeFacts;
use berth_admission::policy::BerthResource;
use berth_admission::policy::{Condition, Kind, PoolStatus};
use berth_diagnosis::health::{self, ControllerCondition, PoolCounts};
use futures::StreamExt;
use jiff::Timestamp;
use serde_json::json;

use super::enrollment_rights::EnrollmentRights;
use super::jobs::Context;
use super::live_pool_counts::LivePoolCounts;
use super::policy_snapshot::PolicySnapshot;
use super::running_jobs::RunningJobs;
use super::unreported_pools::UnreportedPools;
use super::{Replica, stale_drained};
use crate::cluster::berth_resources::Stored;
use crate::cluster::changes::Changes;
use crate::cluster::collection::Collection;
use crate::metrics::Activity;
use crate::runner::backoff::Backoff;
use crate::runner::job::{Job, JobOutcome};

const RETRY: Duration = Duration::from_secs(1);
/// The controller's Lease changes too often to be a trigger.
const JOBS_INTERVAL: Duration = Duration::from_secs(2);
const CONCURRENT_WRITES: usize = 4;
/// Of writes that change only a pool's counts, which nodes that flap would cause without end.
const RECOUNTS_IN_A_PASS: usize = 4;

struct StatusWrite<'a> {
    item: &'a Stored,
    /// What it says, without its times.
    gist: (i64, PoolStatus),
    status: PoolStatus,
    /// An apply can't remove what a merge has written, so that takes a merge.
    is_merge: bool,
    /// Whether it leaves every condition as it is.
    is_recount: bool,
}

fn target(item: &Stored) -> String {
    format!("{}/{}", item.kind.plural(), item.name)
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
        let target = target(write.item);
        if self.last.get(&target) != Some(&write.gist) {
            self.backoff.forget(&target);
            self.last.insert(target, write.gist.clone());
            return true;
        }
        let is_due = self.backoff.allows(&target);
        if is_due {
            self.backoff.failed(&target);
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

#[derive(Default)]
pub(super) struct StatusJob {
    has_started: bool,
    repeats: RepeatedWrites,
    unattended: UnreportedPools,
    kept: LivePoolCounts,
    running_jobs: RunningJobs,
    last_turn: String,
}

impl Job<Context> for StatusJob {
    const PAUSE: Duration = Duration::from_millis(500);

    fn triggers(&self, context: &Context) -> Changes {
        Changes::default()
            .or(context.snapshot.subscribe())
            .or(context.nodes.clone())
            .or(context.rights.subscribe())
            .or(context.refusals.subscribe())
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        if !self.has_started {
            // It would wipe the counts that another replica has written.
            context.await_nodes().await;
            self.has_started = true;
        }
        let Some(snapshot) = context.snapshot.borrow().clone() else {
            return Ok(JobOutcome::default());
        };
        let (replica, set) = (&context.replica, &snapshot.set);
        let (rights, nodes) = (
            context.rights.borrow().clone(),
            context.nodes.borrow().clone(),
        );
        let mut has_work = false;
        let mut counts = None;
        if let Some(nodes) = nodes {
            has_work = stale_drained::withdraw_all(replica, &snapshot, &nodes).await;
            self.kept.update(set, rights.daemon_sets(), nodes.clone());
            let refusals = context.refusals.borrow();
            let refused = refusals
                .iter()
                .filter_map(|(name, why)| Some((&**nodes.get(name.as_str())?, why)));
            self.kept.counts.set_refusals(set, refused);
            counts = Some(&self.kept.counts);
        }
        let unattended = self.unattended.overdue(snapshot.stored());
        let needs_jobs = set
            .policies()
            .any(|policy| !policy.spec.needed_jobs().is_empty());
        let running = needs_jobs
            .then(|| self.running_jobs.read(replica, &context.controller_lease))
            .flatten();
        let mut due = writes_due(
            &snapshot,
            counts,
            context.node_facts(set).as_ref(),
            &rights,
            &unattended,
            running.as_deref(),
        );
        has_work |= !due.is_empty() || self.unattended.is_waiting();

        let targets: HashSet<String> = snapshot.stored().map(target).collect();
        self.repeats
            .last
            .retain(|target, _| targets.contains(target));
        ration_recounts(&mut due, &mut self.last_turn);
        due.retain(|write| self.repeats.admits(write));
        futures::stream::iter(due)
            .for_each_concurrent(CONCURRENT_WRITES, |due| write(replica, due))
            .await;
        let next_in = if has_work {
            Some(RETRY)
        } else {
            needs_jobs.then_some(JOBS_INTERVAL)
        };
        Ok(JobOutcome::again_in(next_in))
    }
}

fn writes_due<'a>(
    snapshot: &'a PolicySnapshot,
    counts: Option<&PoolCounts>,
    nodes: Option<&NodeFacts>,
    enrollment: &EnrollmentRights,
    unattended: &[(String, ControllerCondition)],
    running_jobs: Option<&[String]>,
) -> Vec<StatusWrite<'a>> {
    let mut due = Vec::new();
    for item in snapshot.stored() {
        let mut wanted = match &item.content {
            Ok(BerthResource::Policy(policy)) => {
                let mut status = health::of_policy(policy, &snapshot.set, counts, nodes);
                status.common.conditions.extend(health::jobs_running(
                    policy,
                    running_jobs,
                    &item.status,
                ));
                status
            }
            Ok(BerthResource::Pool(pool)) => health::of_pool(pool, counts, enrollment.permitted()),
            Err(problem) => health::of_invalid(problem),
        };
        // Flux and kstatus tell an old `Ready` from a new one by it.
        wanted.common.observed_generation = Some(item.generation);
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
    replica.count(Activity::StatusWrite, &target(item), result);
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

//! Keeps the status of policies and pools up to date. Every replica does: a write is guarded by
//! `resourceVersion`, and skipped when nothing differs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tracing::Instrument;

use super::Replica;
use super::backoff::Backoff;
use super::enroller::Refusals;
use super::enrolment_rights::Enrolment;
use super::snapshot::{Snapshot, Snapshots};
use super::unattended::Unattended;
use crate::cluster::collection::Collection;
use crate::cluster::mirror::{Mirror, Objects, change, latest};
use crate::cluster::stored::Content;
use crate::domain::health::{self, Duty, Survey};
use crate::domain::model::Node;
use crate::domain::policy::{Condition, Kind, PoolStatus};
use crate::metrics::Activity;

const PAUSE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(1);
/// A replica that has just started would wipe the counts that another has written.
const WAIT_FOR_NODES: Duration = Duration::from_secs(10);
const CONCURRENT_WRITES: usize = 4;

struct StatusWrite {
    kind: Kind,
    name: String,
    /// What it says, without its times.
    gist: (i64, PoolStatus),
    patch: Value,
    /// An apply can't remove what an older replica wrote, so that takes a merge.
    is_merge: bool,
}

impl StatusWrite {
    fn target(&self) -> String {
        format!("{}/{}", self.kind.plural(), self.name)
    }
}

pub struct Sources {
    pub snapshots: Snapshots,
    pub nodes: Mirror<Node>,
    pub enrolment: watch::Receiver<Enrolment>,
    pub refusals: watch::Receiver<Refusals>,
}

/// Holds back a write that says what this replica last wrote. Either that failed, or another replica
/// sees things differently, and the two must not take turns without end.
#[derive(Default)]
struct Repeats {
    last: HashMap<String, (i64, PoolStatus)>,
    backoff: Backoff,
}

impl Repeats {
    fn admits(&mut self, write: &StatusWrite) -> bool {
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
        mut enrolment,
        mut refusals,
    } = sources;
    let _ = tokio::time::timeout(WAIT_FOR_NODES, nodes.wait_for(Option::is_some)).await;
    let mut repeats = Repeats::default();
    let mut unattended = Unattended::default();
    loop {
        let mut due = Vec::new();
        let known = (
            latest(&mut nodes),
            latest(&mut enrolment),
            latest(&mut refusals),
        );
        if let Some(snapshot) = latest(&mut snapshots) {
            due = writes_due(
                &snapshot,
                known.0,
                &known.1,
                &known.2,
                &unattended.overdue(&snapshot),
            );
            let names: HashSet<&str> = snapshot.stored().map(|item| item.name.as_str()).collect();
            repeats.last.retain(|target, _| {
                target
                    .split_once('/')
                    .is_some_and(|(_, name)| names.contains(name))
            });
        }
        let has_work = !due.is_empty() || unattended.is_waiting();
        due.retain(|write| repeats.admits(write));
        futures::stream::iter(due)
            .for_each_concurrent(CONCURRENT_WRITES, |due| write(&replica, due))
            .await;
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            () = change(&mut snapshots) => {}
            () = change(&mut nodes) => {}
            () = change(&mut enrolment) => {}
            () = change(&mut refusals) => {}
            () = tokio::time::sleep(RETRY), if has_work => {}
        }
    }
}

fn writes_due(
    snapshot: &Snapshot,
    nodes: Option<Objects<Node>>,
    enrolment: &Enrolment,
    refusals: &Refusals,
    unattended: &[(String, Duty)],
) -> Vec<StatusWrite> {
    let survey = nodes.as_ref().map(|nodes| {
        let nodes: Vec<&Node> = nodes.values().map(Arc::as_ref).collect();
        let mut survey = Survey::take(&snapshot.set, &nodes, &enrolment.daemon_sets());
        survey.add_refusals(&snapshot.set, &nodes, refusals);
        survey
    });
    let mut due = Vec::new();
    for item in snapshot.stored() {
        let mut wanted = match &item.content {
            Content::Policy(policy) => health::of_policy(policy, &snapshot.set, survey.as_ref()),
            Content::Pool(pool) => health::of_pool(pool, survey.as_ref(), enrolment.permitted()),
            Content::Invalid(problem) => health::of_invalid(problem),
        };
        let (own, mut controllers) = health::split(&item.status);
        for (_, duty) in unattended
            .iter()
            .filter(|(name, _)| item.kind == Kind::Pool && *name == item.name)
        {
            let complaint = duty.no_controller();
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
        let patch = if is_merge {
            status.common.conditions.extend(controllers);
            json!({"metadata": {"resourceVersion": item.resource_version}, "status": status})
        } else {
            item.with_status(&status)
        };
        due.push(StatusWrite {
            kind: item.kind,
            name: item.name.clone(),
            gist: (item.generation, wanted),
            patch,
            is_merge,
        });
    }
    due
}

async fn write(replica: &Replica, due: StatusWrite) {
    let resources = replica.cluster.untyped(Collection::of(due.kind), "");
    let result = if due.is_merge {
        resources.merge_status(&due.name, &due.patch).await
    } else {
        resources
            .apply_status(&due.name, "berth-webhook", &due.patch)
            .await
    };
    replica.count(Activity::StatusWrite, &due.target(), result);
}

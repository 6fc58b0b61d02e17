//! Keeps the status of policies and pools up to date. Every replica does: a write is guarded by
//! `resourceVersion`, and skipped when nothing differs.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tracing::Instrument;

use super::Replica;
use super::enroller::Enrolment;
use super::snapshot::{Snapshot, Snapshots};
use crate::cluster::collection::Collection;
use crate::cluster::mirror::{Mirror, Objects, change, latest};
use crate::cluster::stored::Content;
use crate::domain::health::{self, Survey};
use crate::domain::model::Node;
use crate::domain::policy::Kind;
use crate::metrics::Activity;

/// Also bounds how fast two versions that disagree can overwrite each other during an upgrade.
const PAUSE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(5);
/// A replica that has just started would wipe the counts that another has written.
const WAIT_FOR_NODES: Duration = Duration::from_secs(10);
const CONCURRENT_WRITES: usize = 4;

struct StatusWrite {
    kind: Kind,
    name: String,
    patch: Value,
}

pub fn start(
    replica: &Replica,
    snapshots: Snapshots,
    nodes: Mirror<Node>,
    enrolment: watch::Receiver<Enrolment>,
) {
    let reports = report(replica.clone(), snapshots, nodes, enrolment);
    tokio::spawn(reports.instrument(tracing::info_span!("status")));
}

async fn report(
    replica: Replica,
    mut snapshots: Snapshots,
    mut nodes: Mirror<Node>,
    mut enrolment: watch::Receiver<Enrolment>,
) {
    let _ = tokio::time::timeout(WAIT_FOR_NODES, nodes.wait_for(Option::is_some)).await;
    loop {
        let due = match latest(&mut snapshots) {
            Some(snapshot) => writes_due(&snapshot, latest(&mut nodes), &latest(&mut enrolment)),
            None => Vec::new(),
        };
        let results: Vec<bool> = futures::stream::iter(due)
            .map(|due| write(&replica, due))
            .buffer_unordered(CONCURRENT_WRITES)
            .collect()
            .await;
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            () = change(&mut snapshots) => {}
            () = change(&mut nodes) => {}
            () = change(&mut enrolment) => {}
            () = tokio::time::sleep(RETRY), if results.contains(&false) => {}
        }
    }
}

fn writes_due(
    snapshot: &Snapshot,
    nodes: Option<Objects<Node>>,
    enrolment: &Enrolment,
) -> Vec<StatusWrite> {
    let survey = nodes.as_ref().map(|nodes| {
        let nodes: Vec<&Node> = nodes.values().map(Arc::as_ref).collect();
        Survey::take(&snapshot.set, &nodes, &enrolment.daemon_sets())
    });
    let mut due = Vec::new();
    for item in snapshot.stored() {
        let wanted = match &item.content {
            Content::Policy(policy) => health::of_policy(policy, &snapshot.set, survey.as_ref()),
            Content::Pool(pool) => health::of_pool(pool, survey.as_ref(), enrolment.permitted()),
            Content::Invalid(problem) => health::of_invalid(problem),
        };
        let Some(status) = health::update(&item.status, wanted, item.generation, Timestamp::now())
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
        due.push(StatusWrite {
            kind: item.kind,
            name: item.name.clone(),
            patch: json!({"metadata": {"resourceVersion": item.resource_version}, "status": status}),
        });
    }
    due
}

async fn write(replica: &Replica, due: StatusWrite) -> bool {
    let resources = replica.cluster.untyped(Collection::of(due.kind), "");
    let result = resources.merge_status(&due.name, &due.patch).await;
    let target = format!("{}/{}", due.kind.plural(), due.name);
    replica.count(Activity::StatusWrite, &target, result)
}

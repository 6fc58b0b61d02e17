//! Keeps the status of policies and pools up to date. Every replica does: a write is guarded by
//! `resourceVersion`, and skipped when nothing differs.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::enroller::Enrolment;
use super::snapshot::{Compiled, CompiledWatch};
use crate::cluster::mirror::{Mirror, Objects, Watch, change, latest};
use crate::cluster::paths::Resource;
use crate::cluster::stored::Verdict;
use crate::domain::health::{self, Survey};
use crate::domain::model::Node;
use crate::metrics::Activity;

/// Also bounds how fast two versions that disagree can overwrite each other during an upgrade.
const PAUSE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(5);
/// A replica that has just started would wipe the counts that another has written.
const WAIT_FOR_NODES: Duration = Duration::from_secs(10);

pub async fn report(
    watch: Watch,
    mut compiled: CompiledWatch,
    mut nodes: Mirror<Node>,
    mut enrolment: watch::Receiver<Enrolment>,
) {
    let _ = tokio::time::timeout(WAIT_FOR_NODES, nodes.wait_for(Option::is_some)).await;
    loop {
        let due = match latest(&mut compiled) {
            Some(compiled) => writes_due(&compiled, latest(&mut nodes), &latest(&mut enrolment)),
            None => Vec::new(),
        };
        let writes = futures::stream::iter(due).map(|(path, patch)| write(&watch, path, patch));
        let failed = writes
            .buffer_unordered(4)
            .fold(false, async |failed, written| failed || !written)
            .await;
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            () = change(&mut compiled) => {}
            () = change(&mut nodes) => {}
            () = change(&mut enrolment) => {}
            () = tokio::time::sleep(RETRY), if failed => {}
        }
    }
}

fn writes_due(
    compiled: &Compiled,
    nodes: Option<Objects<Node>>,
    enrolment: &Enrolment,
) -> Vec<(String, Value)> {
    let nodes: Option<Vec<&Node>> = nodes
        .as_ref()
        .map(|nodes| nodes.values().map(Arc::as_ref).collect());
    let survey = nodes.map(|nodes| Survey::take(&compiled.set, &nodes, &enrolment.daemon_sets()));
    let stored = compiled.stored.iter().flat_map(|objects| objects.values());
    stored
        .filter_map(|item| {
            let wanted = match &item.verdict {
                Verdict::Policy(policy) => {
                    health::of_policy(policy, &compiled.set, survey.as_ref())
                }
                Verdict::Pool(pool) => {
                    health::of_pool(pool, survey.as_ref(), enrolment.permitted())
                }
                Verdict::Invalid(problem) => health::of_invalid(problem),
            };
            let status = health::update(
                &item.status,
                wanted,
                item.generation,
                jiff::Timestamp::now(),
            )?;
            if let Some(problem) = item.problem() {
                tracing::warn!(
                    kind = item.kind.name(),
                    name = item.name,
                    problem,
                    "left out as invalid"
                );
            }
            let patch =
                json!({"metadata": {"resourceVersion": item.resource_version}, "status": status});
            Some((
                Resource::of(item.kind).one("", &item.name) + "/status",
                patch,
            ))
        })
        .collect()
}

async fn write(watch: &Watch, path: String, patch: Value) -> bool {
    let result = watch.api.merge(&path, &patch).await;
    watch.count(Activity::StatusWrite, &path, result)
}

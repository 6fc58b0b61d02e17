//! Asks the API server, with the user's rights, whether it would admit a workload's next pod.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_admission::model::pod::PodRef;
use berth_scheduler::manifest::KINDS;
use berth_scheduler::trial::{self, Admission};
use berth_scheduler::{ClusterSnapshot, PodId, WorkloadName};
use futures::StreamExt;
use tokio::time::Instant;

use crate::cluster::collection::Collection;
use crate::cluster::{Cluster, ClusterError, pods};

/// Each dry run calls every webhook, so they are spaced.
const SPACING: Duration = Duration::from_millis(1);
pub(crate) const CONCURRENT_DRY_RUNS: usize = 8;

/// Hands `visit` the next pod of `owner` as it would be stored. The error is any other answer.
pub(crate) async fn try_out<R>(
    cluster: &Cluster,
    owner: &WorkloadName,
    visit: impl FnOnce(PodRef<'_>, &str) -> R,
) -> Result<R, Admission> {
    let Some(kind) = KINDS.iter().find(|kind| kind.name == owner.kind) else {
        return Err(Admission::NotAsked(format!("{owner} has no template")));
    };
    let unread = |error: ClusterError| {
        Admission::NotAsked(match error.is_forbidden() {
            true => format!("you may not get {}", kind.plural),
            false => error.to_string(),
        })
    };
    let objects = cluster.untyped(
        Collection::new(kind.api_version, kind.plural),
        &owner.namespace,
    );
    let object = objects
        .get(&owner.name)
        .await
        .and_then(|object| object.value());
    let pod = trial::pod(&object.map_err(unread)?).map_err(Admission::NotAsked)?;
    let tried = pods::try_out(cluster, &owner.namespace, &pod, visit).await;
    tried.map_err(|error| Admission::of_failure(error.code(), error.to_string()))
}

/// Each of `owners` is a ReplicaSet, a StatefulSet or a Job.
pub(crate) async fn of_each(
    cluster: &Cluster,
    owners: Vec<WorkloadName>,
    on_answer: impl Fn(),
) -> Vec<(WorkloadName, Admission)> {
    let started = Instant::now();
    let mut asks = Vec::new();
    for (owner, turn) in owners.into_iter().zip(0..) {
        asks.push(async move {
            tokio::time::sleep_until(started + SPACING * turn).await;
            let answer = try_out(cluster, &owner, |_, _| ()).await;
            (owner, answer.err().unwrap_or(Admission::Admitted))
        });
    }
    let answers = futures::stream::iter(asks).buffer_unordered(CONCURRENT_DRY_RUNS);
    answers.inspect(|_| on_answer()).collect().await
}

/// Asks about the replacements of `pods`, and notes each refusal in `snapshot`.
pub async fn about_pods(
    cluster: &Cluster,
    snapshot: &mut ClusterSnapshot,
    pods: impl IntoIterator<Item = PodId>,
    on_answer: impl Fn(usize),
) -> Vec<Admission> {
    let owners = pods
        .into_iter()
        .filter_map(|id| snapshot.pod(id).template_owner());
    let owners = Vec::from_iter(BTreeSet::from_iter(owners));
    let total = owners.len();
    let mut answers = Vec::new();
    for (owner, answer) in of_each(cluster, owners, || on_answer(total)).await {
        if let Some(why) = answer.refusal() {
            snapshot.note_dry_run_refusal(&owner, why);
        }
        answers.push(answer);
    }
    answers
}

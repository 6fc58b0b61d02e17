//! The restarts of `berth sync --restart`.

use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use serde_json::{Value, json};

use super::terminal::{safe, say};
use crate::cluster::paths::{DEPLOYMENTS, Resource, STATEFUL_SETS};
use crate::cluster::{Api, pods, read};
use crate::domain::drift::rollout::{self, Progress};
use crate::domain::drift::{Row, Rules};
use crate::domain::model::Node;

const POLL: Duration = Duration::from_millis(250);

/// None for any other kind: a bare pod would be lost, and a Job's work with its pod.
pub fn resource(row: &Row) -> Option<Resource> {
    match row.kind.as_str() {
        "Deployment" => Some(DEPLOYMENTS),
        "StatefulSet" => Some(STATEFUL_SETS),
        _ => None,
    }
}

/// Fails unless a new pod, tried through the API server, comes out right and has a node to go to.
pub async fn vet(
    api: &Api,
    resource: Resource,
    row: &Row,
    rules: &Rules,
    nodes: &[Node],
) -> anyhow::Result<()> {
    let object: Value = api.get(&resource.one(&row.namespace, &row.name)).await?;
    if let Some(obstacle) = rollout::obstacle(&object) {
        bail!(obstacle);
    }
    let trial = rollout::trial_pod(&object).map_err(|error| anyhow!(error))?;
    let admitted = pods::try_out(api, &row.namespace, &trial).await;
    let admitted = admitted.map_err(|error| anyhow!("a new pod would be refused: {error}"))?;
    let objection = pods::view(&admitted.to_string(), |pod| {
        rollout::objection(pod, rules, nodes)
    })?;
    objection.map_or(Ok(()), |objection| Err(anyhow!(objection)))
}

pub async fn roll(
    api: &Api,
    resource: Resource,
    row: &Row,
    rules: &Rules,
    timeout: Duration,
) -> anyhow::Result<()> {
    // The plan may be many rollouts old by now.
    vet(api, resource, row, rules, &read::nodes(api, "").await?).await?;
    say(format_args!("Restarting {}", safe(row.title())));
    let (path, started) = (resource.one(&row.namespace, &row.name), Instant::now());
    let annotations =
        json!({"kubectl.kubernetes.io/restartedAt": format!("{:.3}", jiff::Timestamp::now())});
    let mut object = api
        .merge(
            &path,
            &json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
        )
        .await?;
    loop {
        match rollout::progress(&object) {
            Progress::Done => {
                say(format_args!("Restarted {}", safe(row.title())));
                return Ok(());
            }
            Progress::Failed(why) => bail!(why),
            Progress::Waiting(why) => {
                ensure!(
                    timeout.is_zero() || started.elapsed() < timeout,
                    "after {timeout:?}, {why}"
                );
            }
        }
        tokio::time::sleep(POLL).await;
        object = api.get(&path).await?;
    }
}

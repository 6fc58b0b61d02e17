//! Rolls one Deployment or StatefulSet, so that its pods are placed anew.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use serde_json::json;

use super::RunError;
use crate::cluster::collection::{DEPLOYMENTS, STATEFUL_SETS};
use crate::cluster::{Cluster, ClusterError, pods};
use crate::domain::decide::Rules;
use crate::domain::drift::WorkloadRow;
use crate::domain::drift::rollout::{self, Objection, Rollout, RolloutState};
use crate::domain::model::Node;

const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum RestartError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Objection(#[from] Objection),
    #[error("a new pod would be refused: {0}")]
    Refused(ClusterError),
    #[error("{0}")]
    Stalled(String),
    #[error("after {after:?}, {state}")]
    TimedOut { after: Duration, state: String },
}

impl From<ClusterError> for RestartError {
    fn from(error: ClusterError) -> Self {
        Self::Run(error.into())
    }
}

#[derive(Clone, Copy)]
enum Rollable {
    Deployment,
    StatefulSet,
}

pub struct Restart {
    pub title: String,
    kind: Rollable,
    namespace: String,
    name: String,
}

impl Restart {
    /// None for any other kind: a bare pod would be lost, and a Job's work with its pod.
    pub(super) fn of(row: &WorkloadRow) -> Option<Self> {
        let kind = match row.kind.as_str() {
            "Deployment" => Rollable::Deployment,
            "StatefulSet" => Rollable::StatefulSet,
            _ => return None,
        };
        Some(Self {
            title: row.title(),
            kind,
            namespace: row.namespace.clone(),
            name: row.name.clone(),
        })
    }

    /// Fails unless a new pod, tried through the API server, comes out right and has a node to go to.
    pub(super) async fn vet(
        &self,
        cluster: &Cluster,
        rules: &Rules,
        nodes: &[Node],
    ) -> Result<(), RestartError> {
        if let Some(obstacle) = self.look(cluster).await?.obstacle {
            return Err(obstacle.into());
        }
        let collection = match self.kind {
            Rollable::Deployment => DEPLOYMENTS,
            Rollable::StatefulSet => STATEFUL_SETS,
        };
        let object = cluster
            .untyped(collection, &self.namespace)
            .get(&self.name)
            .await?
            .value()?;
        let trial = rollout::trial_pod(&object)?;
        let tried = pods::try_out(cluster, &self.namespace, &trial, |admitted| {
            rollout::judge_trial(admitted, rules, nodes)
        });
        Ok(tried.await.map_err(RestartError::Refused)??)
    }

    /// Changes the template, and waits until every pod is new and available.
    #[tracing::instrument(name = "restart", skip_all, fields(workload = self.title))]
    pub(super) async fn roll(
        &self,
        cluster: &Cluster,
        timeout: Option<Duration>,
    ) -> Result<(), RestartError> {
        let started = Instant::now();
        let mut rollout = self.touch(cluster).await?;
        loop {
            match rollout.state() {
                RolloutState::Done => return Ok(()),
                RolloutState::Failed(why) => return Err(RestartError::Stalled(why)),
                RolloutState::Waiting(state) => {
                    if let Some(after) = timeout.filter(|timeout| started.elapsed() >= *timeout) {
                        return Err(RestartError::TimedOut { after, state });
                    }
                }
            }
            tokio::time::sleep(POLL).await;
            rollout = self.look(cluster).await?;
        }
    }

    async fn look(&self, cluster: &Cluster) -> Result<Rollout, ClusterError> {
        let Self {
            namespace, name, ..
        } = self;
        Ok(match self.kind {
            Rollable::Deployment => cluster
                .within::<Deployment>(namespace)
                .get(name)
                .await?
                .into(),
            Rollable::StatefulSet => cluster
                .within::<StatefulSet>(namespace)
                .get(name)
                .await?
                .into(),
        })
    }

    /// As `kubectl rollout restart` does.
    async fn touch(&self, cluster: &Cluster) -> Result<Rollout, ClusterError> {
        let Self {
            namespace, name, ..
        } = self;
        let annotations =
            json!({"kubectl.kubernetes.io/restartedAt": format!("{:.3}", Timestamp::now())});
        let fields = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        Ok(match self.kind {
            Rollable::Deployment => cluster
                .within::<Deployment>(namespace)
                .merge(name, &fields)
                .await?
                .into(),
            Rollable::StatefulSet => cluster
                .within::<StatefulSet>(namespace)
                .merge(name, &fields)
                .await?
                .into(),
        })
    }
}

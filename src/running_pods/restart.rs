//! Rolls one Deployment or StatefulSet, so that its pods are placed anew.

use std::time::Duration;

use berth_admission::decide::{Rules, update_in_place};
use berth_admission::model::pod::PodRef;
use berth_admission::wording::counted;
use berth_diagnosis::drift::rollout::{Rollout, RolloutState};
use berth_diagnosis::drift::{PendingPod, RestartBlocker, TargetNodes, WorkloadRow, dry_run_pod};
use berth_drain::ExpectedDowntime;
use berth_scheduler::trial::Admission;
use berth_scheduler::{
    ClusterSnapshot, ObjectKind, SchedulingResult, Strategy, WorkloadName, holds_for_anyone,
};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use serde_json::json;
use tokio::time::Instant;

use crate::cluster::collection::{Collection, typed};
use crate::cluster::from_json;
use crate::cluster::{Cluster, ClusterError, pods};
use crate::runner::control::RunError;
use crate::snapshot::ask_admission;

const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum RestartError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    RestartBlocker(#[from] RestartBlocker),
    #[error("a new pod would be refused: {0}")]
    Refused(String),
    #[error("it would have fewer available pods than its min-ready")]
    Downtime(ExpectedDowntime),
    #[error("{0}")]
    Stalled(String),
    #[error("after {after:?}, {state}")]
    TimedOut { after: Duration, state: String },
    #[error("{cause}; {pod}")]
    HeldUp { cause: Box<Self>, pod: PendingPod },
    #[error("its rollout is over, but it left {} that the policy would place otherwise; if an operator owns it and undid the change, restart it through that operator", counted(*.0, "pod"))]
    NotMoved(usize),
}

impl From<ClusterError> for RestartError {
    fn from(error: ClusterError) -> Self {
        Self::Run(error.into())
    }
}

/// What a restart goes ahead in spite of.
#[derive(Clone, Copy, Default)]
pub struct Overrides {
    /// No capacity, since an autoscaler may bring some, and a refusal, which may go by the user.
    pub force: bool,
    pub allows_downtime: bool,
}

/// What a restart that goes ahead has to say.
#[derive(Default)]
pub struct Vetted {
    /// An answer short of a plain fit.
    pub warning: Option<SchedulingResult>,
    pub downtime: Option<ExpectedDowntime>,
    /// What its dry run met, unless that was admitted.
    pub admission: Option<Admission>,
}

pub struct Restart {
    pub title: String,
    pub vetted: Vetted,
    collection: Collection,
    workload: WorkloadName,
    due: TargetNodes,
}

impl Restart {
    /// None for any other kind: a bare pod would be lost, and a Job's work with its pod.
    pub(super) fn of(row: &WorkloadRow) -> Option<Self> {
        let collection = match row.workload.kind.as_str() {
            _ if !row.workload.group.is_empty() => return None,
            "Deployment" => typed::<Deployment>(),
            "StatefulSet" => typed::<StatefulSet>(),
            _ => return None,
        };
        Some(Self {
            title: row.title(),
            collection,
            vetted: Vetted::default(),
            workload: row.workload.clone(),
            due: row.due.clone(),
        })
    }

    pub(super) fn namespace(&self) -> &str {
        &self.workload.namespace
    }

    /// Fails unless a new pod, tried through the API server, comes out right, every pod of the
    /// rollout has a place in `snapshot`, and the workload stays up.
    pub(super) async fn vet(
        &self,
        cluster: &Cluster,
        rules: &Rules,
        snapshot: &mut ClusterSnapshot,
        Overrides {
            force,
            allows_downtime,
        }: Overrides,
    ) -> Result<Vetted, RestartError> {
        let rollout = self.look(cluster).await?;
        if let Some(first_failure) = rollout.first_failure {
            return Err(first_failure.into());
        }
        let tried = ask_admission::try_out(cluster, &self.workload, |admitted, json| {
            dry_run_pod::judge(admitted, json, rules, &self.due)
        });
        let tried = tried.await;
        let pods = snapshot.pods_of(&self.workload);
        let (new, admission) = match tried {
            Ok(judged) => (judged?, None),
            Err(admission) => {
                if !force && let Some(why) = objection(&admission, rollout.strategy, snapshot) {
                    return Err(RestartError::Refused(why.into()));
                }
                (dry_run_pod::stand_in(snapshot, &pods)?, Some(admission))
            }
        };
        let mut webhooks = pods
            .iter()
            .filter_map(|id| snapshot.webhook_that_admits_itself(*id, &new.requirements));
        if !force
            && rollout.may_leave_no_pod()
            && let Some(webhook) = webhooks.next()
        {
            return Err(RestartBlocker::LastOfWebhook(webhook.into()).into());
        }
        let needs = pods.iter().map(|id| snapshot.needs_of(snapshot.pod(*id)));
        let min_ready = needs.map(|needs| needs.min_ready(rollout.replicas())).max();
        let downtime = rollout.downtime(&self.workload, min_ready.unwrap_or(1));
        let rehearse = |snapshot: &mut ClusterSnapshot| {
            dry_run_pod::rehearse(snapshot, &pods, &new, rollout.strategy, force)
        };
        match downtime {
            Some(downtime) if !allows_downtime => {
                // What no flag would cure comes first.
                snapshot.simulate(rehearse)?;
                Err(RestartError::Downtime(downtime))
            }
            downtime => Ok(Vetted {
                warning: rehearse(snapshot)?,
                downtime,
                admission,
            }),
        }
    }

    /// Rolls it, and then looks at its pods.
    #[tracing::instrument(name = "restart", skip_all, fields(workload = self.title))]
    pub(super) async fn run(
        &self,
        cluster: &Cluster,
        rules: &Rules,
        timeout: Option<Duration>,
    ) -> Result<(), RestartError> {
        let rolled = self.roll(cluster, timeout).await;
        let mut misplaced = 0;
        let mut pending = None;
        let look = |pod: PodRef<'_>, _: &str| {
            if WorkloadName::of_pod(pod.metadata) != self.workload || !pod.is_alive() {
                return;
            }
            if rules.afresh(pod, |decision, _| update_in_place(decision).needs_restart) {
                misplaced += 1;
            }
            if let Some(reason) = pod.status().unschedulable() {
                pending = Some(PendingPod {
                    namespace: self.workload.namespace.clone(),
                    name: pod.metadata.name.to_string(),
                    reason: reason.into(),
                });
            }
        };
        let walked = pods::walk(cluster, Some(&self.workload.namespace), &[], look).await;
        match (rolled, pending) {
            (Err(cause), Some(pod)) => Err(RestartError::HeldUp {
                cause: cause.into(),
                pod,
            }),
            (Err(cause), None) => Err(cause),
            (Ok(()), _) if misplaced > 0 => Err(RestartError::NotMoved(misplaced)),
            (Ok(()), _) => Ok(walked.map(drop)?),
        }
    }

    /// Changes the template, and waits until every pod is new and available.
    async fn roll(&self, cluster: &Cluster, timeout: Option<Duration>) -> Result<(), RestartError> {
        let started = Instant::now();
        self.touch(cluster).await?;
        loop {
            match self.look(cluster).await?.state() {
                RolloutState::Done => return Ok(()),
                RolloutState::Failed(why) => return Err(RestartError::Stalled(why)),
                RolloutState::Waiting(state) => {
                    if let Some(after) = timeout.filter(|timeout| started.elapsed() >= *timeout) {
                        return Err(RestartError::TimedOut { after, state });
                    }
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn look(&self, cluster: &Cluster) -> Result<Rollout, ClusterError> {
        let objects = cluster.untyped(self.collection, self.namespace());
        let object = objects.get(&self.workload.name).await?;
        Ok(match self.workload.kind.as_str() {
            "Deployment" => from_json::<Deployment>(object.json())?.into(),
            _ => from_json::<StatefulSet>(object.json())?.into(),
        })
    }

    /// As `kubectl rollout restart` does.
    async fn touch(&self, cluster: &Cluster) -> Result<(), ClusterError> {
        let annotations =
            json!({"kubectl.kubernetes.io/restartedAt": format!("{:.3}", Timestamp::now())});
        let fields = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        let objects = cluster.untyped(self.collection, self.namespace());
        objects.merge(&self.workload.name, &fields).await.map(drop)
    }
}

/// Why a dry run that gave no pod stands against a rollout.
fn objection<'a>(
    admission: &'a Admission,
    strategy: Strategy,
    snapshot: &ClusterSnapshot,
) -> Option<&'a str> {
    // A rollout that starts its new pod first is its own test.
    let surges = strategy == Strategy::Rolling { unavailable: 0 };
    match admission {
        Admission::Refused(why) if !surges || holds_for_anyone(why) => Some(why),
        Admission::NotAsked(cause) if cause.contains("failed calling webhook") => Some(cause),
        Admission::OverQuota if snapshot.objects.lacks(ObjectKind::Quotas).is_some() => {
            Some("it exceeds a quota beside the old pods, and you may not list quotas")
        }
        _ => None,
    }
}

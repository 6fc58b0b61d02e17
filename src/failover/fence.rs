//! Fences dead nodes, and waits for their pods' replacements.

use std::time::Duration;

use berth_admission::wording::listed;
use berth_forecast::fence::{FencePlan, FenceRefusal, fence_patch, may_fence};
use berth_forecast::outage::Timing;
use berth_scheduler::forecast_settings::ForecastSettings;
use berth_scheduler::{NodeInfo, ObjectKind};

use crate::cli::progress::Progress;
use crate::cluster::rights::Right;
use crate::cluster::{Cluster, ClusterError, nodes, read};
use crate::runner::control::RunError;
use crate::snapshot::cached::CachedSnapshot;
use crate::snapshot::webhook_probe;

const PAUSE: Duration = Duration::from_millis(250);

pub struct Fence {
    pub nodes: Vec<NodeInfo>,
    /// By anyone. Their taints are left as they are.
    pub already_fenced: Vec<String>,
    pub refusals: Vec<(String, FenceRefusal)>,
    pub missing_rights: Vec<String>,
    pub pods: FencePlan,
    /// What could not be read, or was taken for granted.
    pub assumptions: Vec<String>,
    model: CachedSnapshot,
}

/// The nodes that this user may not patch.
pub(super) async fn missing_rights(
    cluster: &Cluster,
    nodes: &[NodeInfo],
) -> Result<Vec<String>, ClusterError> {
    let mut missing = Vec::new();
    for verb in ["get", "patch"] {
        let right = Right::to(verb, "nodes");
        let each = nodes.iter().map(|info| Right {
            name: &info.node.name,
            ..right
        });
        for name in cluster.denied(right, each.collect()).await? {
            missing.push(format!("{verb} nodes ({name})"));
        }
    }
    Ok(missing)
}

async fn refusals(
    cluster: &Cluster,
    nodes: &[NodeInfo],
) -> Result<Vec<(String, FenceRefusal)>, ClusterError> {
    let silences = read::lease_silences(cluster).await?;
    let refusal = |info: &NodeInfo| {
        let name = &info.node.name;
        Some((
            name.clone(),
            may_fence(info, silences.get(name).copied()).err()?,
        ))
    };
    Ok(nodes.iter().filter_map(refusal).collect())
}

impl Fence {
    pub async fn plan(cluster: &Cluster, chosen: Vec<NodeInfo>) -> Result<Self, ClusterError> {
        let model = CachedSnapshot::of_command(cluster);
        model.changes().listed().await;
        let now = cluster.time().await?;
        let (mut snapshot, rules) = model.snapshot(now)?;
        let rules = rules.unwrap_or_default();
        if snapshot.berth_replicas().is_empty() {
            snapshot.check_berth(webhook_probe::answers(cluster, &rules, None).await);
        }
        let settings = ForecastSettings::of_chart(rules.configuration.as_ref()).unwrap_or_default();
        let timing = Timing::new(&settings, cluster.minor().await);
        let dead = chosen.iter().filter(|info| !info.node.ready);
        let ids: Vec<_> = dead
            .filter_map(|info| snapshot.node_named(&info.node.name))
            .collect();
        let (already_fenced, nodes): (Vec<_>, Vec<_>) =
            chosen.into_iter().partition(|info| info.node.is_fenced());
        let mut assumptions = snapshot.assumptions();
        assumptions.extend(snapshot.unreadable_pods.iter().cloned());
        let unread = snapshot
            .objects
            .lacks(ObjectKind::Claims)
            .or(snapshot.objects.lacks(ObjectKind::Volumes));
        assumptions.extend(unread.map(|cause| format!("{cause}, so no volume is checked")));
        Ok(Self {
            refusals: refusals(cluster, &nodes).await?,
            missing_rights: missing_rights(cluster, &nodes).await?,
            already_fenced: already_fenced
                .into_iter()
                .map(|info| info.node.name)
                .collect(),
            pods: FencePlan::make(snapshot, &ids, &rules, timing, now),
            nodes,
            assumptions,
            model,
        })
    }

    /// Returns the workloads that were to come back, and have not by `timeout`.
    #[tracing::instrument(name = "fence", skip_all, fields(nodes = self.nodes.len()))]
    pub async fn run(
        &self,
        timeout: Option<Duration>,
        progress: &Progress,
    ) -> Result<Vec<String>, RunError> {
        self.taint_all(progress).await?;
        let mut outstanding = Vec::from_iter(
            self.pods
                .workloads
                .iter()
                .map(|fate| fate.workload.to_string()),
        );
        let _ = tokio::time::timeout(
            timeout.unwrap_or(Duration::MAX),
            self.wait(&mut outstanding, progress),
        )
        .await;
        Ok(outstanding)
    }

    async fn taint_all(&self, progress: &Progress) -> Result<(), RunError> {
        let cluster = self.model.cluster();
        // A node may have come back while the question was open.
        if let Some((name, refusal)) = refusals(cluster, &self.nodes).await?.pop() {
            return Err(RunError::Outdated(format!("node {name}: {refusal}")));
        }
        let now = cluster.time().await?;
        for info in &self.nodes {
            let name = &info.node.name;
            if !nodes::edit(cluster, name, &|view| fence_patch(view, info, now)).await? {
                return Err(RunError::Outdated(format!(
                    "node {name} has come back, gone, or been fenced by someone else"
                )));
            }
            progress.line(format_args!("Fenced {name}."));
            progress.advance();
        }
        Ok(())
    }

    async fn wait(&self, outstanding: &mut Vec<String>, progress: &Progress) {
        let mut changes = self.model.changes();
        loop {
            changes.mark_seen();
            // While the cluster can't be seen, nothing counts as back.
            if let Ok((snapshot, _)) = self.model.snapshot(jiff::Timestamp::now()) {
                let now = self.pods.outstanding(&snapshot);
                if now != *outstanding && !now.is_empty() {
                    progress.doing(format_args!("Waiting for {}", listed(&now)));
                }
                *outstanding = now;
            }
            if outstanding.is_empty() {
                return;
            }
            tokio::time::sleep(PAUSE).await;
            changes.next().await;
        }
    }
}

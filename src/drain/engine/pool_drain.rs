//! `pool drain`: cordons nodes, then evicts their pods.

use berth_admission::model::Node;
use berth_drain::{EvictionOptions, cordon};
use tokio::time::Instant;

use super::command_drain::{CommandDrain, DrainOutcome, DrainPlan};
use super::drainer::PodScope;
use super::dry_runs::DryRuns;
use super::progress::EvictionEvent;
use crate::cluster::{Cluster, ClusterError, nodes};
use crate::runner::control::{Control, RunError};
use crate::snapshot::cached::CachedSnapshot;

pub struct Drain {
    pub nodes: Vec<Node>,
    pub plan: DrainPlan,
    model: CachedSnapshot,
    options: EvictionOptions,
    dry_runs: DryRuns,
    made: Instant,
}

impl Drain {
    pub async fn plan(
        cluster: &Cluster,
        nodes: Vec<Node>,
        options: EvictionOptions,
    ) -> Result<Self, ClusterError> {
        let mut drain = Self {
            nodes,
            plan: DrainPlan::default(),
            model: CachedSnapshot::of_command(cluster),
            options,
            dry_runs: DryRuns::default(),
            made: Instant::now(),
        };
        drain.plan = drain.engine().plan().await?;
        drain.made = Instant::now();
        Ok(drain)
    }

    fn engine(&self) -> CommandDrain<'_> {
        CommandDrain {
            model: &self.model,
            nodes: &self.nodes,
            options: &self.options,
            dry_runs: &self.dry_runs,
            scope: PodScope::ALL,
        }
    }

    /// The nodes stay cordoned, however it ends.
    #[tracing::instrument(name = "drain", skip_all, fields(nodes = self.nodes.len()))]
    pub async fn run(
        self,
        cluster: &Cluster,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<DrainOutcome, RunError> {
        let cordon_all = async {
            if CommandDrain::is_outdated(self.made) {
                self.engine().plan_again(&self.plan).await?;
            }
            // All first, so that no pod hops to the next node to be drained.
            nodes::edit_all(cluster, &self.nodes, &|view| {
                cordon::cordon(view, cordon::BY_DRAIN)
            })
            .await?;
            Ok::<_, RunError>(())
        };
        control.unless_cancelled(cordon_all).await?;
        control.report(EvictionEvent::Cordoned);
        self.engine().run(control).await
    }
}

//! Lifts cordons.

use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use berth_drain::{DrainPod, EvictionOptions, cordon, cordon_owner};

use super::engine::{CommandDrain, EvictionEvent, PodScope};
use crate::cluster::{Cluster, ClusterError, nodes, pods, read};
use crate::runner::control::{Control, RunError};
use crate::snapshot::cached::CachedSnapshot;

pub struct Uncordon {
    pub lift: Vec<Node>,
    /// Cordoned by someone else.
    pub leave: Vec<Node>,
    anyones: bool,
}

impl Uncordon {
    /// With `anyones`, also the cordons that Berth did not set.
    pub fn plan(nodes: Vec<Node>, anyones: bool) -> Self {
        let (lift, leave) = nodes
            .into_iter()
            .filter(|node| node.cordoned)
            .partition(|node| anyones || cordon::cordoned_by(node).is_some());
        Self {
            lift,
            leave,
            anyones,
        }
    }

    /// A node to be uncordoned that a pool's state holds, with that pool.
    pub async fn held(&self, cluster: &Cluster) -> Option<(&str, String)> {
        let set = read::pools(cluster).await.ok()?;
        self.lift.iter().find_map(|node| {
            let holds = cordon_owner::of(node);
            let pool = set
                .pools()
                .find(|pool| pool.holds_nodes() && holds.contains_key(&pool.name))?;
            Some((node.name.as_str(), pool.name.clone()))
        })
    }

    /// Returns how many were still cordoned.
    #[tracing::instrument(name = "uncordon", skip_all, fields(nodes = self.lift.len()))]
    pub async fn run(
        self,
        cluster: &Cluster,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<usize, RunError> {
        let edits = |view: &NodeView<'_>| cordon::uncordon(view, |by| self.anyones || by.is_some());
        let work = async {
            // A drain that was killed may have left some.
            match self.close_surges(cluster, control).await {
                Err(error) if !error.is_forbidden() => return Err(error.into()),
                _ => {}
            }
            Ok(nodes::edit_all(cluster, &self.lift, &edits).await?)
        };
        control.unless_cancelled(work).await
    }

    async fn close_surges(
        &self,
        cluster: &Cluster,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<(), ClusterError> {
        let surged = pods::on_nodes(cluster, &self.lift, &|pod| {
            DrainPod::of(pod).is_surged().then_some(())
        })
        .await?;
        if !surged.is_empty() {
            let model = CachedSnapshot::of_command(cluster);
            model.drain_changes().listed().await;
            let engine = CommandDrain {
                dry_runs: &Default::default(),
                model: &model,
                nodes: &self.lift,
                options: &EvictionOptions::default(),
                scope: PodScope::ALL,
            };
            engine.close_old_surges(control).await;
        }
        Ok(())
    }
}

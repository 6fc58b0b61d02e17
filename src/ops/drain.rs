//! Cordons nodes, then evicts their pods.

use std::time::Instant;

use super::clearance::{Clearance, Cleared};
use super::{Control, EvictionEvent, RunError};
use crate::cluster::{Cluster, ClusterError, nodes};
use crate::domain::drain::{EvictionOptions, EvictionPlan, cordon};
use crate::domain::model::Node;

pub struct Drain {
    pub nodes: Vec<Node>,
    pub pods: EvictionPlan,
    options: EvictionOptions,
    made: Instant,
}

fn clearance<'a>(
    cluster: &'a Cluster,
    nodes: &'a [Node],
    options: &'a EvictionOptions,
) -> Clearance<'a> {
    Clearance {
        cluster,
        nodes,
        options,
        must_leave: &|_| true,
        prepare: &Node::cordon,
    }
}

impl Drain {
    pub async fn plan(
        cluster: &Cluster,
        nodes: Vec<Node>,
        options: EvictionOptions,
    ) -> Result<Self, ClusterError> {
        let pods = clearance(cluster, &nodes, &options).plan().await?;
        Ok(Self {
            nodes,
            pods,
            options,
            made: Instant::now(),
        })
    }

    /// The nodes stay cordoned, however it ends.
    #[tracing::instrument(name = "drain", skip_all, fields(nodes = self.nodes.len()))]
    pub async fn run(
        self,
        cluster: &Cluster,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<Cleared, RunError> {
        let work = async {
            let clearance = clearance(cluster, &self.nodes, &self.options);
            let plan = clearance.refreshed(self.pods, self.made).await?;
            // All first, so that no pod hops to the next node to be drained.
            nodes::edit_all(cluster, &self.nodes, &|view| {
                cordon::cordon(view, cordon::BY_DRAIN)
            })
            .await?;
            control.report(EvictionEvent::Cordoned);
            Ok(clearance.run(plan, control).await?)
        };
        control.unless_cancelled(work).await
    }
}

//! Lifts cordons.

use super::{Control, RunError, pass};
use crate::cluster::{Cluster, nodes, read};
use crate::domain::drain::{cordon, hold};
use crate::domain::model::Node;
use crate::domain::model::node::NodeView;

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
            let holds = hold::of(node);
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
        control: &Control<'_, ()>,
    ) -> Result<usize, RunError> {
        let edits = |view: &NodeView<'_>| cordon::uncordon(view, |by| self.anyones || by.is_some());
        let work = async {
            // A drain that was killed may have left some.
            match pass::call_off_surges(cluster, &self.lift, &mut Vec::new()).await {
                Err(error) if !error.is_forbidden() => return Err(error.into()),
                _ => {}
            }
            Ok(nodes::edit_all(cluster, &self.lift, &edits).await?)
        };
        control.unless_cancelled(work).await
    }
}

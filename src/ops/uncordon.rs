//! Lifts cordons.

use super::{Control, RunError};
use crate::cluster::{Cluster, nodes};
use crate::domain::drain::cordon;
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

    /// Returns how many were still cordoned.
    #[tracing::instrument(name = "uncordon", skip_all, fields(nodes = self.lift.len()))]
    pub async fn run(
        self,
        cluster: &Cluster,
        control: &Control<'_, ()>,
    ) -> Result<usize, RunError> {
        let edits = |view: &NodeView<'_>| cordon::uncordon(view, |by| self.anyones || by.is_some());
        let work = async { Ok(nodes::edit_all(cluster, &self.lift, &edits).await?) };
        control.unless_cancelled(work).await
    }
}

//! Writes to a node. Each is worked out from a fresh read and guarded by its `resourceVersion`.

use berth_admission::model::node::NodeView;
use berth_admission::model::{Node, Patch};
use futures::StreamExt;
use k8s_openapi::api::core::v1 as core;

use super::{Cluster, ClusterError};

/// The kubelet and the controllers write to a node too.
pub const TRIES: usize = 8;
pub const CONCURRENT_WRITES: usize = 16;

/// What to change on a node, given how it is now.
pub type Edits<'a> = &'a (dyn Fn(&NodeView<'_>) -> Patch + Sync);

/// A node as it was just read. A write fails if it has changed since.
pub struct FreshNode {
    pub name: String,
    /// The rules read a node through the same view as in a review.
    json: String,
}

impl FreshNode {
    pub async fn read(cluster: &Cluster, name: &str) -> Result<Self, ClusterError> {
        let node = cluster.global::<core::Node>().get(name).await?;
        Ok(Self {
            name: name.into(),
            json: serde_json::to_string(&node)?,
        })
    }

    /// Says whether anything had to be written.
    pub async fn write(&self, cluster: &Cluster, edits: Edits<'_>) -> Result<bool, ClusterError> {
        let view: NodeView<'_> = serde_json::from_str(&self.json)?;
        let mut patch = edits(&view);
        if patch.is_empty() {
            return Ok(false);
        }
        patch.guard(&view.metadata.resource_version);
        cluster
            .global::<core::Node>()
            .patch(&self.name, &patch)
            .await?;
        Ok(true)
    }
}

/// Says whether anything had to be written. A node that is gone needs nothing.
pub async fn edit(cluster: &Cluster, name: &str, edits: Edits<'_>) -> Result<bool, ClusterError> {
    let mut tries = 1;
    loop {
        let once = async {
            FreshNode::read(cluster, name)
                .await?
                .write(cluster, edits)
                .await
        };
        match once.await {
            Err(error) if error.is_not_found() => return Ok(false),
            Err(error) if error.is_stale_patch() && tries < TRIES => tries += 1,
            result => return result,
        }
    }
}

/// Gives each name with what `edit` made of it, in no order.
pub async fn edit_each(
    cluster: &Cluster,
    names: Vec<String>,
    edits: impl Fn(&str, &NodeView<'_>) -> Patch + Sync,
) -> Vec<(String, Result<bool, ClusterError>)> {
    let edits = &edits;
    let writes = futures::stream::iter(names).map(|name| async move {
        let result = edit(cluster, &name, &|view| edits(&name, view)).await;
        (name, result)
    });
    writes.buffer_unordered(CONCURRENT_WRITES).collect().await
}

/// Returns how many had to be written.
pub async fn edit_all(
    cluster: &Cluster,
    nodes: &[Node],
    edits: Edits<'_>,
) -> Result<usize, ClusterError> {
    let names = nodes.iter().map(|node| node.name.clone()).collect();
    let results = edit_each(cluster, names, |_, view| edits(view)).await;
    results
        .into_iter()
        .map(|(_, written)| written.map(usize::from))
        .sum()
}

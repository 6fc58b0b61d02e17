//! Writes to a node. Each is worked out from a fresh read and guarded by its `resourceVersion`.

use futures::{StreamExt, TryStreamExt};

use super::paths::NODES;
use super::{Api, Error};
use crate::domain::enroll::{self, Moment};
use crate::domain::model::Node;
use crate::domain::model::Patch;
use crate::domain::model::node::NodeView;
use crate::domain::policy::PolicySet;

/// The kubelet and the controllers write to a node too.
const TRIES: usize = 8;
const CONCURRENT_WRITES: usize = 16;

/// Says whether anything had to be written. A node that is gone needs nothing.
pub async fn edit(
    api: &Api,
    name: &str,
    edits: impl Fn(&NodeView<'_>) -> Patch,
) -> Result<bool, Error> {
    let path = NODES.one("", name);
    let attempt = async || {
        let text = api.get_text(&path).await?;
        let view: NodeView<'_> = serde_json::from_str(&text)?;
        let mut patch = edits(&view);
        if patch.is_empty() {
            return Ok(false);
        }
        patch.guard(&view.metadata.resource_version);
        api.patch(&path, &patch).await.map(|_| true)
    };
    let mut tries = 1;
    loop {
        match attempt().await {
            Err(error) if error.code() == Some(404) => return Ok(false),
            // 422 is a patch whose indexes no longer fit, which is found before the version is.
            Err(error) if matches!(error.code(), Some(409 | 422)) && tries < TRIES => tries += 1,
            result => return result,
        }
    }
}

/// Returns how many had to be written.
pub async fn edit_all(
    api: &Api,
    nodes: &[Node],
    edits: impl Fn(&NodeView<'_>) -> Patch,
) -> Result<usize, Error> {
    let writes = futures::stream::iter(nodes).map(|node| edit(api, &node.name, &edits));
    writes
        .buffer_unordered(CONCURRENT_WRITES)
        .try_fold(0, async |count, written| Ok(count + usize::from(written)))
        .await
}

pub async fn enrol(
    api: &Api,
    name: &str,
    set: &PolicySet,
    moment: Moment<'_>,
) -> Result<bool, Error> {
    edit(api, name, |view| {
        enroll::plan(&Node::from(view), set, moment).patch(view)
    })
    .await
}

//! Adds a withheld NoExecute taint once it would evict no pod, and no new pod can land.

use crate::cluster::nodes::Fresh;
use crate::cluster::{Cluster, ClusterError, pods, read};
use crate::domain::enroll::{self, Moment};
use crate::domain::model::effect::NO_SCHEDULE;
use crate::domain::model::node::NodeView;
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Node, Patch, Taint, Wait};
use crate::domain::policy::{PolicySet, Pool};

/// The taints that the node lacks. Empty unless they all evict, and the node is closed to all that they would.
pub(super) fn due(node: &Node, pool: &Pool, set: &PolicySet) -> Vec<Taint> {
    let moment = Moment::Request {
        pool: &pool.name,
        evicted: true,
    };
    let added = enroll::plan(node, set, moment).add;
    let is_closed = |taint: &Taint| {
        node.cordoned
            || node.taints.contains(&Taint {
                effect: NO_SCHEDULE.into(),
                ..taint.clone()
            })
    };
    if added.iter().all(|taint| taint.evicts() && is_closed(taint)) {
        added
    } else {
        Vec::new()
    }
}

/// Says whether it added any. `seen` is the node as it was at least a pass ago.
pub(super) async fn add(
    cluster: &Cluster,
    seen: &Node,
    pool: &Pool,
    set: &PolicySet,
) -> Result<bool, ClusterError> {
    let taints = due(seen, pool, set);
    let node = Fresh::read(cluster, &seen.name).await?;
    let would_go = |pod: PodRef<'_>| {
        let is_evicted = taints
            .iter()
            .any(|taint| taint.evicts_after(&pod.spec.tolerations) != Wait::Forever);
        (is_evicted && pod.is_alive()).then_some(())
    };
    if !pods::on_nodes(cluster, std::slice::from_ref(seen), "", &would_go)
        .await?
        .is_empty()
    {
        return Ok(false);
    }
    let is_new = |_: &Node, taint: &Taint| taints.contains(taint);
    let shut_out = enroll::shut_out(pool, &[seen], &read::daemon_sets(cluster).await?, is_new);
    if !shut_out.is_empty() || read::pools(cluster).await?.pool(&pool.name) != Some(pool) {
        return Ok(false);
    }
    let edits = |view: &NodeView<'_>| {
        let now = Node::from(view);
        if due(&now, pool, set) != taints {
            return Patch::default();
        }
        enroll::plan(
            &now,
            set,
            Moment::Request {
                pool: &pool.name,
                evicted: true,
            },
        )
        .patch(view)
    };
    node.write(cluster, &edits).await
}

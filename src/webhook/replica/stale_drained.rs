//! Withdraws `Drained=True` from a pool that has a node which no controller has cordoned. Whoever
//! waits for that condition deletes the nodes next, and the controller may be down.

use berth_admission::enroll::is_member;
use berth_admission::model::Node;
use berth_admission::policy::Kind;
use berth_diagnosis::health::ControllerCondition;
use berth_drain::cordon_owner;
use serde_json::json;

use super::Replica;
use super::policy_snapshot::PolicySnapshot;
use crate::cluster::berth_resources::Stored;
use crate::cluster::collection::Collection;
use crate::cluster::store::Objects;
use crate::cluster::{ClusterError, read};
use crate::metrics::Activity;

fn is_open_member(item: &Stored, node: &Node) -> bool {
    item.pool().is_some_and(|pool| {
        is_member(pool, node) && !cordon_owner::is_held_by(node, &item.name, &item.uid)
    })
}

/// Says whether it found any, and so should look again.
pub(super) async fn withdraw_all(
    replica: &Replica,
    snapshot: &PolicySnapshot,
    nodes: &Objects<Node>,
) -> bool {
    let mut found = false;
    for item in snapshot.stored() {
        if ControllerCondition::Drain
            .find(&item.status)
            .is_some_and(|drained| drained.status == "True")
            && let Some(node) = nodes.values().find(|node| is_open_member(item, node))
        {
            found = true;
            let result = withdraw(replica, item, &node.name).await;
            replica.count(
                Activity::StatusWrite,
                &format!("berthpools/{}", item.name),
                result,
            );
        }
    }
    found
}

async fn withdraw(replica: &Replica, item: &Stored, node: &str) -> Result<(), ClusterError> {
    // This replica's watch may be behind the controller's.
    let live = read::node(&replica.cluster, node).await?;
    if !live.is_some_and(|node| is_open_member(item, &node)) {
        return Ok(());
    }
    let drained = ControllerCondition::Drain.find(&item.status);
    let conditions = item.status.common.conditions.iter();
    let others: Vec<_> = conditions
        .filter(|condition| Some(*condition) != drained)
        .collect();
    let patch = json!({
        "metadata": {"resourceVersion": item.resource_version},
        "status": {"conditions": others, "podsRemaining": null},
    });
    let pools = replica.cluster.untyped(Collection::of(Kind::Pool), "");
    pools.merge_status(&item.name, &patch).await.map(drop)
}

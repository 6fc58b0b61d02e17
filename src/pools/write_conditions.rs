//! Writes the controller's conditions. Each condition type has a field manager, so neither erases the other's.

use berth_admission::policy::{Kind, PoolStatus};
use berth_diagnosis::health::{self, ControllerCondition};
use jiff::Timestamp;

use crate::cluster::berth_resources::Stored;
use crate::cluster::collection::Collection;
use crate::cluster::{Cluster, ClusterError};

/// Says whether it differed.
pub(super) async fn write(
    cluster: &Cluster,
    pool: &Stored,
    condition_type: ControllerCondition,
    wanted: PoolStatus,
) -> Result<bool, ClusterError> {
    let current = condition_type.part_of(&pool.status);
    let Some(status) = health::update(&current, wanted, pool.generation, Timestamp::now()) else {
        return Ok(false);
    };
    // The condition says which generation it is about, so the webhook's writes need not fail it.
    let mut object = pool.with_status(&status);
    object["metadata"] = serde_json::json!({"name": pool.name, "uid": pool.uid});
    let manager = match condition_type {
        ControllerCondition::Drain => "berth-drain",
        ControllerCondition::Reserve => "berth-reserve",
    };
    let pools = cluster.untyped(Collection::of(Kind::Pool), "");
    pools.apply_status(&pool.name, manager, &object).await?;
    Ok(true)
}

//! Whether the controller does what the pools ask of it.

use berth_admission::policy::{PolicySet, Pool, PoolStatus};
use berth_admission::reserve::ReservationRecord;

use super::Check;
use crate::health::{ControllerCondition, drained};

pub fn controller_conditions(pool: &Pool, status: &PoolStatus, generation: i64) -> Vec<Check> {
    let name = &pool.name;
    let mut checks = Vec::new();
    for condition_type in ControllerCondition::BOTH
        .into_iter()
        .filter(|condition_type| condition_type.is_asked_by(pool))
    {
        if !condition_type.is_attended(status, generation) {
            let message = condition_type.no_controller().message;
            checks.push(Check::failed("pools", format!("pool {name}: {message}")));
        } else if condition_type == ControllerCondition::Drain
            && let Some(stuck) = condition_type
                .find(status)
                .filter(|found| drained::is_stuck(found))
        {
            let message = format!(
                "pool {name} is stuck as {}: {}",
                stuck.reason, stuck.message
            );
            checks.push(Check::warning("pools", message));
        }
    }
    checks
}

/// `records` are those of the admission policies that are bound.
pub fn reservations(set: &PolicySet, records: &[ReservationRecord]) -> Vec<Check> {
    const NAME: &str = "reservations";
    let mut checks = Vec::new();
    for pool in set.reserved_pools() {
        let name = &pool.name;
        let mut specs = records.iter().filter_map(|record| record.pools.get(name));
        let is_current = specs.any(|spec| {
            spec.reserved_for == pool.spec.reserved_for && spec.taints == pool.spec.taints
        });
        checks.push(if is_current {
            let mode = pool.reservation_mode().unwrap_or_default();
            Check::ok(NAME, format!("pool {name} is in the admission policy for {mode:?}"))
        } else {
            Check::failed(NAME, format!("no admission policy has the present reservation of pool {name}; see its condition Reserved, and whether the job reserve is on"))
        });
    }
    checks
}

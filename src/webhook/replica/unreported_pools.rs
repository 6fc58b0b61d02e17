//! Finds the pools whose state or reservation no controller keeps, by how long they go without a report.

use std::collections::HashMap;
use std::time::Duration;

use berth_diagnosis::health::ControllerCondition;
use tokio::time::Instant;

use super::policy_snapshot::PolicySnapshot;

/// Longer than it takes another controller to get the Lease.
const PATIENCE: Duration = Duration::from_secs(30);

/// By pool, since when its present generation has gone without one.
#[derive(Default)]
pub(super) struct UnreportedPools(HashMap<(String, ControllerCondition, i64), Instant>);

impl UnreportedPools {
    pub fn overdue(&mut self, snapshot: &PolicySnapshot) -> Vec<(String, ControllerCondition)> {
        let earlier = std::mem::take(&mut self.0);
        let mut overdue = Vec::new();
        for item in snapshot.stored() {
            for condition_type in ControllerCondition::BOTH {
                let is_asked = item
                    .pool()
                    .is_some_and(|pool| condition_type.is_asked_by(pool));
                if !is_asked || condition_type.is_attended(&item.status, item.generation) {
                    continue;
                }
                let key = (item.name.clone(), condition_type, item.generation);
                let since = earlier.get(&key).copied().unwrap_or_else(Instant::now);
                let is_given_up = condition_type.is_given_up(&item.status);
                if !is_given_up {
                    self.0.insert(key, since);
                }
                if is_given_up || since.elapsed() > PATIENCE {
                    overdue.push((item.name.clone(), condition_type));
                }
            }
        }
        overdue
    }

    pub fn is_waiting(&self) -> bool {
        !self.0.is_empty()
    }
}

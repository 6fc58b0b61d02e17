//! Finds the pools whose state or reservation no controller keeps, by how long they go without a report.

use std::collections::HashMap;
use std::time::Duration;

use berth_diagnosis::health::ControllerCondition;
use tokio::time::Instant;

use crate::cluster::berth_resources::Stored;

/// Longer than it takes another controller to get the Lease.
const PATIENCE: Duration = Duration::from_secs(30);

/// By pool, since when its present generation has gone without one.
#[derive(Default)]
pub(super) struct UnreportedPools(HashMap<(String, ControllerCondition, i64), Instant>);

impl UnreportedPools {
    pub fn overdue<'s>(
        &mut self,
        stored: impl Iterator<Item = &'s Stored>,
    ) -> Vec<(String, ControllerCondition)> {
        let earlier = std::mem::take(&mut self.0);
        let mut overdue = Vec::new();
        for item in stored {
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

#[cfg(test)]
mod tests {
    use berth_admission::policy::Kind;
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pool_is_overdue_once_its_present_generation_has_waited() {
        let mut pools = UnreportedPools::default();
        for (seconds_later, generation, is_overdue) in [
            (0, 1, false),
            (29, 1, false),
            (2, 1, true),
            (0, 2, false),
            (31, 2, true),
        ] {
            tokio::time::advance(Duration::from_secs(seconds_later)).await;
            let spec = json!({"nodeSelector": {"a": "b"}, "state": "Drained"});
            let pool = json!({"metadata": {"name": "p", "generation": generation}, "spec": spec});
            let pool = Stored::parser(Kind::Pool)(&pool.to_string()).unwrap();
            let overdue = pools.overdue([&pool].into_iter());
            assert_eq!(
                !overdue.is_empty(),
                is_overdue,
                "{seconds_later}, {generation}"
            );
        }
    }
}

//! Finds the pools whose state no controller keeps, by how long they go without a report.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::snapshot::Snapshot;
use crate::domain::health::drained;
use crate::domain::policy::Pool;

/// Longer than it takes another controller to get the Lease.
const PATIENCE: Duration = Duration::from_secs(30);

/// By pool, since when its present generation has gone without one.
#[derive(Default)]
pub(super) struct Unattended(HashMap<(String, i64), Instant>);

impl Unattended {
    pub fn overdue(&mut self, snapshot: &Snapshot) -> Vec<String> {
        let earlier = std::mem::take(&mut self.0);
        let mut overdue = Vec::new();
        for item in snapshot
            .stored()
            .filter(|item| item.pool().is_some_and(Pool::holds_nodes))
        {
            let key = (item.name.clone(), item.generation);
            let since = earlier.get(&key).copied().unwrap_or_else(Instant::now);
            if drained::is_attended(&item.status, item.generation) {
                continue;
            }
            if !drained::is_given_up(&item.status) {
                self.0.insert(key, since);
            }
            if drained::is_given_up(&item.status) || since.elapsed() > PATIENCE {
                overdue.push(item.name.clone());
            }
        }
        overdue
    }

    pub fn is_waiting(&self) -> bool {
        !self.0.is_empty()
    }
}

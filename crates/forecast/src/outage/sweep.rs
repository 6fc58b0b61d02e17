//! Forecasts many failures, on every core.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::forecaster::Forecaster;
use super::report::FailureReport;
use super::scenario::Scenario;

/// Each thread has a copy of the model, so this bounds the memory on a machine with many cores.
const MOST_PODS_IN_ALL_COPIES: usize = 600_000;

impl Forecaster<'_> {
    /// In the order of `scenarios`. `on_each` is called as each is done.
    pub fn sweep(
        &mut self,
        scenarios: &[Scenario],
        on_each: impl Fn() + Sync,
    ) -> Vec<FailureReport> {
        // The largest first, so that the threads finish together.
        let mut queue: Vec<(usize, &Scenario)> = scenarios.iter().enumerate().collect();
        queue.sort_by_key(|(_, scenario)| Reverse(scenario.node_ids.len()));
        let next = AtomicUsize::new(0);
        let work = |forecaster: &mut Self| {
            let mut done = Vec::new();
            while let Some((index, scenario)) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
                done.push((*index, forecaster.forecast(scenario)));
                on_each();
            }
            done
        };
        let most = (MOST_PODS_IN_ALL_COPIES / self.pod_count().max(1)).max(2);
        let threads = rayon::current_num_threads().min(most).min(scenarios.len());
        let mut copies: Vec<Self> = (1..threads).map(|_| self.clone()).collect();
        let mut workers: Vec<&mut Self> = copies.iter_mut().collect();
        workers.push(self);
        let mut done: Vec<_> = workers.into_par_iter().flat_map_iter(work).collect();
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, report)| report).collect()
    }
}

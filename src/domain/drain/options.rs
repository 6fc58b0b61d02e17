//! How pods are to be evicted.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Clone, Debug, Default)]
pub struct EvictionOptions {
    pub ignore_daemon_sets: bool,
    pub delete_empty_dir: bool,
    pub force: bool,
    pub pod_selector: String,
    /// None leaves each pod its own.
    pub grace_seconds: Option<u32>,
    /// A pod this long past its deletion time counts as gone.
    pub skip_wait: Option<Duration>,
    pub delete_after: Option<Duration>,
    pub wait_for_budgets: bool,
    pub timeout: Option<Duration>,
    pub parallel: usize,
}

impl EvictionOptions {
    pub fn gives_up_on(&self, deletion: Option<Timestamp>, now: Timestamp) -> bool {
        let (Some(limit), Some(deletion)) = (self.skip_wait, deletion) else {
            return false;
        };
        Duration::try_from(now.duration_since(deletion)).is_ok_and(|overdue| overdue > limit)
    }
}

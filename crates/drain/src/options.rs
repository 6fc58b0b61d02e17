//! How pods are to be evicted.

use std::time::Duration;

use berth_admission::model::Selector;
use berth_admission::policy::{Downtime, DrainSettings, WhenNoRoom};

#[derive(Clone, Debug, Default)]
pub struct EvictionOptions {
    pub ignore_daemon_sets: bool,
    pub delete_empty_dir: bool,
    pub force: bool,
    pub pod_selector: Selector,
    /// None leaves each pod its own.
    pub grace_seconds: Option<u32>,
    /// A pod this long past its deletion time counts as gone.
    pub skip_wait: Option<Duration>,
    pub delete_after: Option<Duration>,
    pub wait_for_budgets: bool,
    pub timeout: Option<Duration>,
    pub parallel: usize,
    pub surge: bool,
    pub when_no_room: WhenNoRoom,
    pub downtime: Downtime,
    /// Whether `Wait` was asked for by name. It then holds every pod that is not sure to fit.
    pub needs_sure_fit: bool,
}

const HOLD_WITHOUT_TIMEOUT: Duration = Duration::from_secs(450);

/// The defaults of the commands, and of a pool's state.
impl From<&DrainSettings> for EvictionOptions {
    fn from(settings: &DrainSettings) -> Self {
        let duration = |seconds: u32| Duration::from_secs(seconds.into());
        let unless_zero = |seconds: u32| (seconds > 0).then(|| duration(seconds));
        let downtime = settings.downtime.unwrap_or(Downtime::Avoid);
        let (when_no_room, surge) = match downtime {
            Downtime::Allow => (WhenNoRoom::Evict, false),
            Downtime::Avoid | Downtime::Never => (WhenNoRoom::Wait, true),
        };
        Self {
            ignore_daemon_sets: true,
            delete_empty_dir: settings.delete_empty_dir_data == Some(true),
            force: settings.force == Some(true),
            pod_selector: Selector::default(),
            grace_seconds: settings.grace_period_seconds,
            skip_wait: settings
                .skip_wait_for_delete_timeout_seconds
                .and_then(unless_zero),
            delete_after: settings.delete_after_seconds.map(duration),
            wait_for_budgets: true,
            timeout: unless_zero(settings.timeout_seconds.unwrap_or(900)),
            parallel: settings.parallel.unwrap_or(5).into(),
            surge: settings.surge.unwrap_or(surge),
            when_no_room: settings.when_no_room.unwrap_or(when_no_room),
            downtime,
            needs_sure_fit: settings.when_no_room == Some(WhenNoRoom::Wait),
        }
    }
}

impl EvictionOptions {
    pub fn avoids_downtime(&self) -> bool {
        self.downtime != Downtime::Allow
    }

    /// Whether a pod stays until its replacement would run.
    pub fn waits_for_room(&self) -> bool {
        self.when_no_room == WhenNoRoom::Wait
    }

    /// The longest that `Avoid` waits for a sibling.
    pub fn longest_hold(&self) -> Duration {
        self.timeout
            .map_or(HOLD_WITHOUT_TIMEOUT, |timeout| timeout / 2)
    }
}

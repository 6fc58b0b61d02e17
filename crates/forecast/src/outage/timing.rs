//! Ranges of time, and the controller manager's settings that shape them.

use std::ops::Add;

use berth_scheduler::forecast_settings::ForecastSettings;
use serde::{Deserialize, Serialize};

/// A wait beyond this is worth shortening, since it is longer than detection takes.
pub(super) const LONG_WAIT: i64 = 60;

/// How often a kubelet renews its lease.
pub(super) const HEARTBEAT: i64 = 10;
/// One to mark a pod unready, and three to evict it.
const REQUESTS_PER_POD: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SecondsRange {
    pub min: i64,
    pub max: i64,
}

impl SecondsRange {
    pub const fn between(min: i64, max: i64) -> Self {
        Self { min, max }
    }

    pub const fn exactly(seconds: i64) -> Self {
        Self::between(seconds, seconds)
    }

    /// When the first of two things happens.
    pub fn earlier(self, other: Self) -> Self {
        Self::between(self.min.min(other.min), self.max.min(other.max))
    }

    /// When both have happened.
    pub fn later(self, other: Self) -> Self {
        Self::between(self.min.max(other.min), self.max.max(other.max))
    }

    /// When it may be either.
    pub fn or(self, other: Self) -> Self {
        Self::between(self.min.min(other.min), self.max.max(other.max))
    }
}

impl Add for SecondsRange {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::between(
            self.min.saturating_add(other.min),
            self.max.saturating_add(other.max),
        )
    }
}

/// No API shows these, so they are the user's word or the defaults.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    pub node_monitor_grace_period_seconds: i64,
    pub node_monitor_period_seconds: i64,
    pub node_eviction_rate: f64,
    /// None if the dead Nodes stay.
    pub nodes_deleted_after_seconds: Option<i64>,
    /// None without an autoscaler.
    pub nodes_added_after_seconds: Option<i64>,
    /// None if no one fences the dead nodes.
    pub nodes_fenced_after_seconds: Option<i64>,
    pub kube_api_qps: f64,
    /// None until a forecast has seen whether the cluster is of EKS.
    pub large_cluster_size_threshold: Option<usize>,
    /// Whether these jobs are on.
    pub fast_eviction: bool,
    pub early_replacement: bool,
}

impl Timing {
    pub fn new(settings: &ForecastSettings, minor: Option<u32>) -> Self {
        let grace = settings.node_monitor_grace_period.map(|grace| grace.0);
        Self {
            node_monitor_grace_period_seconds: grace.unwrap_or(Self::default_grace(minor).into()),
            node_monitor_period_seconds: settings.node_monitor_period.map_or(5, |period| period.0),
            node_eviction_rate: settings.node_eviction_rate.unwrap_or(0.1),
            nodes_deleted_after_seconds: settings.nodes_deleted_after.and_then(|delay| delay.0),
            nodes_added_after_seconds: settings.nodes_added_after.and_then(|delay| delay.0),
            nodes_fenced_after_seconds: settings.nodes_fenced_after.and_then(|delay| delay.0),
            fast_eviction: false,
            early_replacement: false,
            large_cluster_size_threshold: settings.large_cluster_size_threshold,
            kube_api_qps: settings
                .kube_api_qps
                .filter(|qps| *qps > 0.0)
                .unwrap_or(20.0),
        }
    }

    /// As seen `age` seconds after the failure. What is long overdue is taken not to come.
    pub(super) fn after(self, age: i64) -> Self {
        let left = |delay: i64| (age < delay.saturating_mul(2)).then(|| (delay - age).max(0));
        Self {
            nodes_deleted_after_seconds: self.nodes_deleted_after_seconds.and_then(left),
            nodes_fenced_after_seconds: self.nodes_fenced_after_seconds.and_then(left),
            ..self
        }
    }

    /// How long the controller manager's request rate may hold up the last of so many lost pods.
    pub fn request_time(&self, pods: usize) -> SecondsRange {
        SecondsRange::between(
            0,
            (pods as f64 * REQUESTS_PER_POD / self.kube_api_qps) as i64,
        )
    }

    /// The controller manager's default, for a minor version of Kubernetes.
    fn default_grace(minor: Option<u32>) -> u32 {
        if minor.is_some_and(|minor| minor < 32) {
            40
        } else {
            50
        }
    }

    /// The grace runs from the last heartbeat. The monitor takes a turn each to see that heartbeat,
    /// to mark the node, and to queue its taint.
    pub fn detection(&self) -> SecondsRange {
        let grace = self.node_monitor_grace_period_seconds;
        SecondsRange::between(
            (grace - HEARTBEAT).max(0),
            grace + 3 * self.node_monitor_period_seconds,
        )
    }

    /// When the pods of a deleted Node are gone: after a quarantine of 40 s, on a loop of 20 s.
    pub fn pods_collected(&self) -> Option<SecondsRange> {
        Some(
            SecondsRange::exactly(self.nodes_deleted_after_seconds?)
                + SecondsRange::between(40, 80),
        )
    }
}

/// The longest that each step before a pod's eviction takes, for drawing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Phases {
    pub detection: i64,
    /// None if it never ends. So too the wait.
    pub queue: Option<i64>,
    pub wait: Option<i64>,
}

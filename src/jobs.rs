//! The controller's jobs. In the chart each has a switch and its rights.

use crate::failover::fast_eviction_job::FastEvictionJob;
use crate::forecast::job::ForecastJob;
use crate::pools::reserve_job::ReserveJob;
use crate::pools::state_job::DrainJob;
use crate::runner::leader::JobEntry;
use crate::running_pods::sync_job::SyncJob;

pub static JOBS: [JobEntry; 5] = [
    JobEntry::of::<DrainJob>("drain", true),
    JobEntry::of::<SyncJob>("sync", true),
    JobEntry::of::<ReserveJob>("reserve", true),
    JobEntry::of::<ForecastJob>("forecast", true),
    JobEntry::of::<FastEvictionJob>("fast-eviction", false),
];

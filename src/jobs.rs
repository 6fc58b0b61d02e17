//! The controller's jobs. In the chart each has a switch and its rights.

use berth_admission::policy::EARLY_REPLACEMENT;
use berth_admission::policy::HOLD_EVICTIONS;

use crate::failover::early_replacement::job::EarlyReplacementJob;
use crate::failover::early_replacement::taints::Taints;
use crate::failover::fast_eviction_job::FastEvictionJob;
use crate::forecast::job::ForecastJob;
use crate::pools::reserve_job::ReserveJob;
use crate::pools::state_job::DrainJob;
use crate::runner::leader::JobEntry;
use crate::running_pods::sync_job::SyncJob;
use crate::surge::ending_job::EndingJob;

pub static JOBS: [JobEntry; 7] = [
    JobEntry::of::<DrainJob>("drain", true),
    JobEntry::of::<SyncJob>("sync", true),
    JobEntry::of::<ReserveJob>("reserve", true),
    JobEntry::of::<ForecastJob>("forecast", true),
    JobEntry::of::<FastEvictionJob>("fast-eviction", false),
    JobEntry::of::<EarlyReplacementJob>(EARLY_REPLACEMENT, false),
    // Every replica answers the reviews, and the leader ends the surges.
    JobEntry::of::<EndingJob>(HOLD_EVICTIONS, false),
];

static ENDING: JobEntry = JobEntry::of::<EndingJob>("surges", false);
static LIFTING: JobEntry = JobEntry::of::<Taints>("silent-taints", false);

/// The jobs of these names, and with them the clearing up that their rights allow.
pub fn chosen(names: &[String]) -> Vec<&'static JobEntry> {
    let has_any = |wanted: &[&str]| names.iter().any(|name| wanted.contains(&name.as_str()));
    let mut jobs = Vec::from_iter(JOBS.iter().filter(|job| has_any(&[job.name])));
    if has_any(&["drain", EARLY_REPLACEMENT]) && !has_any(&[HOLD_EVICTIONS]) {
        jobs.push(&ENDING);
    }
    if has_any(&["drain", "fast-eviction"]) && !has_any(&[EARLY_REPLACEMENT]) {
        jobs.push(&LIFTING);
    }
    jobs
}

//! Runs the jobs for as long as this controller holds the Lease.

use std::time::Duration;

use futures::FutureExt;
use futures::future::select_all;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Job, Shift, drain_job, forecast_job, reserve_job, sync_job};

const RETRY: Duration = Duration::from_secs(3);

/// Returns once `stop` is cancelled, having given up the Lease, or fails if a task ends that never should.
pub async fn run(shift: &Shift, jobs: &[Job], stop: &CancellationToken) -> anyhow::Result<()> {
    let (mut leads, keeper) = loop {
        match stop
            .run_until_cancelled(shift.candidate.stand(&shift.replica.cluster))
            .await
        {
            None => return Ok(()),
            Some(Ok(standing)) => break standing,
            Some(Err(error)) => tracing::warn!("can't use the Lease, retrying: {error}"),
        }
        tokio::time::sleep(RETRY).await;
    };
    let is_stopped = tokio::select! {
        () = stop.cancelled() => true,
        () = shift.replica.live.broken.cancelled() => false,
        () = take_turns(shift, jobs, &mut leads) => false,
    };
    drop(leads);
    let _ = tokio::time::timeout(RETRY, keeper).await;
    anyhow::ensure!(is_stopped, "a task has ended, so this controller stops");
    Ok(())
}

async fn take_turns(shift: &Shift, jobs: &[Job], leads: &mut watch::Receiver<bool>) {
    while leads.wait_for(|leads| *leads).await.is_ok() {
        tracing::info!(?jobs, "leading");
        shift.metrics.leader.set(1);
        let running = jobs.iter().map(|job| match job {
            Job::Drain => drain_job::run(shift).boxed_local(),
            Job::Sync => sync_job::run(shift).boxed_local(),
            Job::Reserve => reserve_job::run(shift).boxed_local(),
            Job::Forecast => forecast_job::run(shift).boxed_local(),
        });
        tokio::select! {
            biased;
            _ = leads.wait_for(|leads| !*leads) => tracing::info!("another controller leads"),
            _ = select_all(running) => return,
        }
        shift.metrics.stand_down();
    }
}

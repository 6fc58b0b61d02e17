//! Runs the jobs for as long as this controller holds the Lease.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::context::Context;
use super::job::{self, Job};

const RENEWAL: Duration = Duration::from_secs(3);
/// After a failure, and for a standby.
const RETRY: Duration = Duration::from_secs(1);

pub struct JobEntry {
    pub name: &'static str,
    /// Whether it runs without `--jobs`.
    pub is_default: bool,
    start: for<'a> fn(&'static str, &'a Context) -> LocalBoxFuture<'a, ()>,
}

impl JobEntry {
    pub(crate) const fn of<J: Job<Context> + 'static>(
        name: &'static str,
        is_default: bool,
    ) -> Self {
        Self {
            name,
            is_default,
            start: |name, context| {
                let on_error = move || context.metrics.failed(name);
                job::keep_running::<J, _>(name, context, &context.tasks, on_error).boxed_local()
            },
        }
    }
}

/// Returns once `stop` is cancelled, having given up the Lease, or fails if a task ends that never should.
pub async fn run(
    context: &Arc<Context>,
    jobs: &[&JobEntry],
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let (tried, tries) = watch::channel(());
    // On a task of its own, so that a job which keeps this thread busy doesn't cost the Lease.
    let keeping = keep_lease(context.clone(), tried).instrument(tracing::info_span!("lease"));
    let mut keeper = tokio::spawn(keeping);
    let is_stopped = tokio::select! {
        () = stop.cancelled() => true,
        () = context.tasks.broken.cancelled() => false,
        _ = &mut keeper => false,
        () = lead_while_held(context, jobs, tries) => false,
    };
    keeper.abort();
    context.lease.release().await;
    anyhow::ensure!(is_stopped, "a task has ended, so this controller stops");
    Ok(())
}

async fn keep_lease(context: Arc<Context>, tried: watch::Sender<()>) {
    let heartbeat = context.tasks.heartbeats.register("lease");
    let mut failures = 0u32;
    loop {
        heartbeat.next_within(RENEWAL);
        let pause = match context.lease.try_to_hold().await {
            Ok(()) => {
                failures = 0;
                context.lease.good_until().map_or(RETRY, |_| RENEWAL)
            }
            Err(error) => {
                if failures.is_multiple_of(30) {
                    tracing::warn!("can't use the Lease, retrying: {error}");
                }
                failures = failures.saturating_add(1);
                RETRY / 2
            }
        };
        tried.send_replace(());
        tokio::time::sleep(pause).await;
    }
}

async fn lead_while_held(context: &Context, jobs: &[&JobEntry], mut tries: watch::Receiver<()>) {
    while tries
        .wait_for(|()| context.lease.good_until().is_some())
        .await
        .is_ok()
    {
        let names: Vec<&str> = jobs.iter().map(|job| job.name).collect();
        tracing::info!(jobs = names.join(","), "leading");
        let lapse = async {
            while let Some(until) = context.lease.good_until() {
                let _ = tokio::time::timeout_at(until, tries.changed()).await;
            }
        };
        // The jobs forget all that they knew, since another controller may act meanwhile.
        tokio::select! {
            biased;
            () = lapse => tracing::info!("no longer leading"),
            _ = join_all(jobs.iter().map(|job| (job.start)(job.name, context))) => return,
        }
        context.metrics.stand_down();
    }
}

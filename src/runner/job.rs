//! Gives every job its trigger, pace, back-off, time limit, span and failure metric. It runs only
//! while the Lease is held, and the client holds back any write once that has lapsed.

use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tracing::Instrument;

use super::backoff::Backoff;
use super::context::Context;
use super::heartbeats::Heartbeat;
use crate::cluster::ClusterError;
use crate::cluster::kind_cache::Changes;

const RUN_LIMIT: Duration = Duration::from_secs(600);
const HEARTBEAT: Duration = Duration::from_secs(10);
/// After a failure, a change brings the next try forward to no sooner than this.
const LONGEST_FORCED_PAUSE: Duration = Duration::from_secs(4);

pub trait Job {
    /// The least time between two runs.
    const PAUSE: Duration;

    fn new(context: &Context) -> Self;

    /// The watches whose changes call for another run. They have been listed before each run.
    fn triggers(&self, context: &Context) -> Changes;

    /// An error is for what stops the whole job. That of one object goes in the outcome.
    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome>;
}

#[derive(Default)]
pub struct JobOutcome {
    /// When to run again, if nothing changes before.
    pub next_in: Option<Duration>,
    pub errors: Vec<String>,
}

pub struct JobEntry {
    pub name: &'static str,
    /// Whether it runs without `--jobs`.
    pub is_default: bool,
    start: for<'a> fn(&'static str, &'a Context) -> LocalBoxFuture<'a, ()>,
}

impl JobEntry {
    pub(crate) const fn of<J: Job + 'static>(name: &'static str) -> Self {
        Self {
            name,
            is_default: false,
            start: |name, context| keep_running::<J>(name, context).boxed_local(),
        }
    }

    pub(crate) const fn by_default(self) -> Self {
        Self {
            is_default: true,
            ..self
        }
    }

    /// It never ends.
    pub(crate) async fn start(&self, context: &Context) {
        let span = tracing::info_span!("job", job = self.name);
        (self.start)(self.name, context).instrument(span).await;
    }
}

async fn keep_running<J: Job>(name: &'static str, context: &Context) {
    let heartbeat = context.heartbeats.register(name);
    let mut job = J::new(context);
    let mut backoff = Backoff::default();
    loop {
        heartbeat.next_within(RUN_LIMIT);
        let mut triggers = job.triggers(context);
        let run = async {
            triggers.listed().await;
            triggers.mark_seen();
            job.run(context).await
        };
        let started = Instant::now();
        let (result, busy) = timed(tokio::time::timeout(RUN_LIMIT, run)).await;
        let result = result.unwrap_or_else(|_| Err(anyhow!("it took longer than {RUN_LIMIT:?}")));
        let (outcome, pause) = match result {
            Ok(outcome) => {
                backoff.forget(name);
                // On a cluster that never rests, a job that only looks takes a quarter of the time at most.
                let is_at_work = outcome.next_in == Some(Duration::ZERO);
                let waited = started.elapsed().saturating_sub(busy);
                let pause = if is_at_work {
                    (busy / 2).saturating_sub(waited)
                } else {
                    busy * 3
                };
                (outcome, pause)
            }
            Err(error) => {
                let failures = backoff.failed(name, Instant::now());
                let next_in = backoff.next_in(Instant::now());
                // A cache is often a moment behind.
                let is_lag = matches!(error.downcast_ref(), Some(ClusterError::CacheBehind(_)));
                let errors = if is_lag && failures == 1 {
                    Vec::new()
                } else {
                    vec![format!("{error:#}")]
                };
                (
                    JobOutcome { next_in, errors },
                    next_in.unwrap_or_default().min(LONGEST_FORCED_PAUSE),
                )
            }
        };
        for error in &outcome.errors {
            context.metrics.failed(name);
            tracing::warn!("failed, and will try again: {error}");
        }
        let due = tokio::time::sleep(outcome.next_in.unwrap_or(Duration::MAX));
        let wait = async {
            tokio::time::sleep(pause.max(J::PAUSE)).await;
            tokio::select! {
                () = due => {}
                () = triggers.next() => {}
            }
        };
        beating(&heartbeat, wait).await;
    }
}

/// Also returns how long `work` kept the thread.
async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let (mut work, mut busy) = (pin!(work), Duration::ZERO);
    let output = poll_fn(|task| {
        let started = Instant::now();
        let poll = work.as_mut().poll(task);
        busy += started.elapsed();
        poll
    })
    .await;
    (output, busy)
}

async fn beating(heartbeat: &Heartbeat, wait: impl Future<Output = ()>) {
    let mut wait = pin!(wait);
    loop {
        heartbeat.next_within(HEARTBEAT);
        if tokio::time::timeout(HEARTBEAT, &mut wait).await.is_ok() {
            return;
        }
    }
}

//! Gives every job its trigger, pace, back-off, time limit, span and heartbeat.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use anyhow::anyhow;
use tokio::time::Instant;

use super::backoff::Backoff;
use super::heartbeats::Heartbeat;
use super::tasks::Tasks;
use crate::cluster::ClusterError;
use crate::cluster::changes::Changes;

const RUN_LIMIT: Duration = Duration::from_secs(600);
const HEARTBEAT: Duration = Duration::from_secs(10);
/// After a failure, a change brings the next try forward to no sooner than this.
const LONGEST_FORCED_PAUSE: Duration = Duration::from_secs(4);

/// `Context` is what it shares with the other jobs of its process.
pub(crate) trait Job<Context>: Default {
    /// The least time between two runs.
    const PAUSE: Duration;

    /// How long the last run wants to be left alone, whatever changes.
    fn pause(&self) -> Duration {
        Self::PAUSE
    }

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

impl JobOutcome {
    pub fn again_in(next_in: Option<Duration>) -> Self {
        Self {
            next_in,
            errors: Vec::new(),
        }
    }
}

#[tracing::instrument(name = "job", skip_all, fields(job = name))]
pub(crate) async fn keep_running<J: Job<C>, C>(
    name: &'static str,
    context: &C,
    tasks: &Tasks,
    on_error: impl Fn(),
) {
    let heartbeat = tasks.heartbeats.register(name);
    let mut job = J::default();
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
                let failures = backoff.failed(name);
                let next_in = backoff.next_in();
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
            on_error();
            tracing::warn!("failed, and will try again: {error}");
        }
        let pause = pause.max(job.pause());
        let due = tokio::time::sleep(outcome.next_in.unwrap_or(Duration::MAX));
        let wait = async {
            tokio::time::sleep(pause).await;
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

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use tokio::sync::watch;

    use super::*;

    #[derive(Clone, Copy)]
    enum Behaviour {
        Rests,
        AsksAgainIn(u64),
        Fails,
        Hangs,
    }

    struct Script {
        behaviour: Behaviour,
        trigger: watch::Sender<()>,
        runs: RefCell<Vec<Instant>>,
    }

    #[derive(Default)]
    struct Scripted;

    impl Job<Script> for Scripted {
        const PAUSE: Duration = Duration::from_secs(1);

        fn triggers(&self, script: &Script) -> Changes {
            Changes::default().or(script.trigger.subscribe())
        }

        async fn run(&mut self, script: &Script) -> anyhow::Result<JobOutcome> {
            script.runs.borrow_mut().push(Instant::now());
            match script.behaviour {
                Behaviour::Rests => Ok(JobOutcome::default()),
                Behaviour::AsksAgainIn(seconds) => {
                    Ok(JobOutcome::again_in(Some(Duration::from_secs(seconds))))
                }
                Behaviour::Fails => Err(anyhow!("no")),
                Behaviour::Hangs => std::future::pending().await,
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_job_runs_on_a_change_or_when_due_and_backs_off() {
        use Behaviour::*;
        // Each has the milliseconds of the changes, the seconds of the runs, and the count of errors.
        let cases: [(Behaviour, &[u64], &[u64], usize); 6] = [
            (Rests, &[], &[0], 0),
            (Rests, &[100, 200, 300, 50_000], &[0, 1, 50], 0),
            (AsksAgainIn(300), &[100_000], &[0, 100, 400], 0),
            (
                Fails,
                &[],
                &[
                    0, 1, 3, 7, 15, 31, 63, 123, 183, 243, 303, 363, 423, 483, 543, 603,
                ],
                16,
            ),
            (
                Fails,
                &[8_000],
                &[
                    0, 1, 3, 7, 11, 27, 59, 119, 179, 239, 299, 359, 419, 479, 539, 599,
                ],
                16,
            ),
            (Hangs, &[], &[0, 601], 1),
        ];
        for (behaviour, changes, expected_runs, expected_errors) in cases {
            let script = Script {
                behaviour,
                trigger: watch::channel(()).0,
                runs: RefCell::default(),
            };
            let (tasks, errors, start) = (Tasks::default(), Cell::new(0), Instant::now());
            let drive = async {
                for millis in changes {
                    tokio::time::sleep_until(start + Duration::from_millis(*millis)).await;
                    script.trigger.send_replace(());
                }
                tokio::time::sleep_until(start + Duration::from_secs(620)).await;
                assert_eq!(tasks.heartbeats.stopped(), None);
            };
            tokio::select! {
                () = keep_running::<Scripted, _>("job", &script, &tasks, || errors.set(errors.get() + 1)) => unreachable!(),
                () = drive => {}
            }
            let runs = Vec::from_iter(
                script
                    .runs
                    .take()
                    .into_iter()
                    .map(|at| (at - start).as_secs()),
            );
            assert_eq!((&runs[..], errors.get()), (expected_runs, expected_errors));
        }
    }
}

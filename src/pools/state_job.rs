//! Keeps each pool's state.

use std::time::Duration;

use berth_admission::policy::Kind;
use berth_drain::{ActionKind, DrainPod, Removal, UndoReason};

use super::state::{PoolReconciler, PoolsReport, downtime_notice};
use crate::cluster::changes::Changes;
use crate::cluster::events::{About, Events, Notice};
use crate::drain::engine::ActionDone;
use crate::runner::context::Context;
use crate::runner::job::{Job, JobOutcome};

/// With nothing to drain, a pod matters only if a command has left it surged.
const IDLE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct DrainJob {
    reconciler: PoolReconciler,
    is_idle: bool,
}

impl Job<Context> for DrainJob {
    const PAUSE: Duration = Duration::from_millis(10);

    fn triggers(&self, context: &Context) -> Changes {
        let cache = &context.model.cache;
        if self.is_idle {
            return Changes::from_iter([
                cache.resources(Kind::Pool).changes(),
                cache.nodes().changes(),
            ]);
        }
        context.model.drain_changes()
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let mut report = PoolsReport::default();
        let result = self.reconciler.reconcile(&context.model, &mut report).await;
        publish(&context.events, &mut report);
        result?;
        let metrics = &context.metrics;
        metrics.pools_draining.set(report.draining as i64);
        metrics.pools_stuck.set(report.stuck as i64);
        metrics
            .drain_pods_remaining
            .set(report.pods_remaining as i64);
        let was_idle = std::mem::replace(&mut self.is_idle, !report.depends_on_pods);
        if self.is_idle {
            report.look_again_in(IDLE_INTERVAL);
        } else if was_idle {
            // This run's triggers left out the pods.
            report.look_again_in(Duration::ZERO);
        }
        Ok(JobOutcome {
            next_in: report.next_in,
            errors: report.errors,
        })
    }
}

fn publish(events: &Events, report: &mut PoolsReport) {
    for (pod, error) in &report.pod_errors {
        events.publish(
            about(pod),
            Notice::warning("DrainFailed", &format!("Berth can't move it: {error}")),
        );
    }
    for (name, notice) in report.nodes.drain(..) {
        events.publish(About::Node(&name), notice);
    }
    for (name, uid, notice) in report.pools.drain(..) {
        events.publish(
            About::Pool {
                name: &name,
                uid: &uid,
            },
            notice,
        );
    }
    for done in &report.pods {
        let about = about(&done.action.pod);
        if let Some(notice) = pod_notice(done) {
            events.publish(about, notice);
        }
        if let ActionKind::Evict {
            downtime: Some(downtime),
            ..
        } = &done.action.kind
        {
            events.publish(about, downtime_notice(downtime));
        }
    }
}

fn about(pod: &DrainPod) -> About<'_> {
    About::Pod {
        namespace: &pod.namespace,
        name: &pod.name,
        uid: &pod.uid,
    }
}

fn pod_notice(done: &ActionDone) -> Option<Notice> {
    Some(match (&done.action.kind, done.removal) {
        (_, Some(Removal::AlreadyGone)) => return None,
        (_, Some(Removal::Deleted)) => Notice::warning(
            "Deleted",
            "Deleted, as its eviction was refused for longer than deleteAfterSeconds",
        ),
        (
            ActionKind::Evict {
                after_hold: true, ..
            },
            _,
        ) => Notice::warning(
            "Evicted",
            "Evicted, as it was held for as long as drain.downtime: Avoid allows",
        ),
        (_, Some(_)) if done.action.uses_last_retry => Notice::warning(
            "Evicted",
            "Evicted, which uses up the last retry of its Job's backoffLimit",
        ),
        (_, Some(_)) if done.action.pod.is_surged() => {
            Notice::normal("Evicted", "Evicted, as its surge is over")
        }
        (_, Some(_)) => Notice::normal("Evicted", "Evicted, as its node's pool is to be drained"),
        (ActionKind::BeginSurge { .. }, _) => Notice::normal(
            "Surged",
            "Detached from its ReplicaSet, and runs on until its replacement is available",
        ),
        (ActionKind::UndoSurge(reason), _) => {
            let why = match reason {
                UndoReason::Cancelled => "its drain has ended",
                UndoReason::NeverReady { .. } => "its replacement was not ready",
                UndoReason::Refused { .. } => "its replacement was refused",
                UndoReason::NoNode { .. } => "no node came for its replacement",
            };
            Notice::warning(
                "SurgeUndone",
                &format!("Given back to its ReplicaSet, as {why}"),
            )
        }
        _ => return None,
    })
}

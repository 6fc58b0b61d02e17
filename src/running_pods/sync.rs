//! Brings running pods in sync with the policy: in place, and if asked by restarts.

use std::time::Duration;

use berth_admission::decide::Rules;
use berth_admission::model::Node;
use berth_admission::model::pod::PodRef;
use berth_diagnosis::drift::{PodFilter, PodPatch, WorkloadCollector, WorkloadRow};
use berth_drain::ExpectedDowntime;
use berth_scheduler::{ClusterSnapshot, trial};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::MissedTickBehavior;

use super::patch_pod::{self, PatchOutcome};
use super::restart::{Overrides, Restart, RestartError};
use crate::cluster::pods::{self, Unread};
use crate::cluster::{Cluster, ClusterError};
use crate::runner::control::Control;
use crate::snapshot::read::SnapshotReader;

const CONCURRENT_WRITES: usize = 8;

#[derive(Clone, Copy)]
pub struct SyncOptions {
    pub restart: bool,
    pub overrides: Overrides,
    /// For each restarted workload.
    pub timeout: Option<Duration>,
    /// The most pods to change in a second.
    pub rate: u32,
}

#[derive(Debug)]
pub enum SyncEvent {
    Pod {
        /// As `namespace/name`.
        pod: String,
        result: Result<PatchOutcome, ClusterError>,
        /// The node on which its eviction is already counting down, at the old value.
        counting_down_on: Option<String>,
    },
    /// No more pods will be changed in place.
    PatchOutcome {
        changed: usize,
    },
    Restarting {
        workload: String,
    },
    Restarted {
        workload: String,
    },
}

/// A restart that is left out, or at which the run stopped.
pub struct FailedRestart {
    pub workload: String,
    pub cause: RestartError,
}

pub struct SyncPlan<'r> {
    /// The workloads that are out of sync.
    pub rows: Vec<WorkloadRow>,
    /// Whether there was no running pod to look at.
    pub found_none: bool,
    pub pod_patches: Vec<PodPatch>,
    pub restarts: Vec<Restart>,
    pub refused: Vec<FailedRestart>,
    /// Workloads that need a restart which this won't give them.
    pub waiting: Vec<String>,
    /// Workloads that a restart would not move.
    pub in_place: Vec<String>,
    /// What the restarts take for granted.
    pub assumptions: Vec<String>,
    pub unread: Vec<Unread>,
    rules: &'r Rules,
    options: SyncOptions,
}

#[derive(Default)]
pub struct Synced {
    /// Pods whose change was made and will take effect.
    pub changed: usize,
    pub failed: usize,
    /// Pods left alone because the run was cancelled.
    pub skipped: usize,
    pub restarted: usize,
    pub stopped_at: Option<FailedRestart>,
}

impl<'r> SyncPlan<'r> {
    pub async fn make(
        cluster: &Cluster,
        rules: &'r Rules,
        only: Option<&str>,
        pick: &PodFilter,
        nodes: &[Node],
        options: SyncOptions,
    ) -> Result<Self, ClusterError> {
        let mut collector = WorkloadCollector::new(rules).picking(pick);
        let mut pod_patches = Vec::new();
        let mut visit = |pod: PodRef<'_>, _: &str| {
            collector.add(pod);
            if collector.is_picked(pod) {
                pod_patches.extend(PodPatch::of(pod, rules, nodes));
            }
        };
        // Changes in place need no model, nor the rights to read one.
        let (snapshot, unread) = if options.restart {
            let reader = SnapshotReader {
                cluster,
                rules: Ok(rules),
                focus: only,
            };
            let (snapshot, unread) = reader.read_visiting(visit).await?;
            (Some(snapshot), unread)
        } else {
            let namespaces = rules.namespace_names();
            (
                None,
                pods::walk(cluster, only, &namespaces, &mut visit).await?,
            )
        };
        let mut rows = collector.into_rows();
        let found_none = rows.is_empty();
        rows.retain(|row| !row.in_sync);
        let mut plan = Self {
            rows,
            found_none,
            pod_patches,
            restarts: Vec::new(),
            refused: Vec::new(),
            waiting: Vec::new(),
            in_place: Vec::new(),
            assumptions: Vec::new(),
            unread,
            rules,
            options,
        };
        plan.add_restarts(cluster, snapshot).await;
        Ok(plan)
    }

    /// Each takes up its capacity in `snapshot` before the next is weighed.
    async fn add_restarts(&mut self, cluster: &Cluster, mut snapshot: Option<ClusterSnapshot>) {
        for row in self.rows.iter().filter(|row| row.needs_restart) {
            let (Some(snapshot), Some(mut restart)) = (&mut snapshot, Restart::of(row)) else {
                self.waiting.push(row.title());
                continue;
            };
            if snapshot.run_where_they_should(&snapshot.pods_of(&row.workload)) {
                self.in_place.push(row.title());
                continue;
            }
            self.assumptions = snapshot.assumptions();
            match restart
                .vet(cluster, self.rules, snapshot, self.options.overrides)
                .await
            {
                Ok(vetted) => {
                    restart.vetted = vetted;
                    self.restarts.push(restart);
                }
                Err(cause) => self.refused.push(FailedRestart {
                    workload: restart.title,
                    cause,
                }),
            }
        }
        let answers = self
            .restarts
            .iter()
            .flat_map(|restart| &restart.vetted.admission);
        self.assumptions.extend(trial::not_asked(answers));
    }

    /// Of the restarts that go ahead, and of those that are left out for it.
    pub fn downtime(&self) -> Vec<ExpectedDowntime> {
        let mut all = Vec::new();
        for restart in &self.restarts {
            all.extend(restart.vetted.downtime.clone());
        }
        for FailedRestart { cause, .. } in &self.refused {
            if let RestartError::Downtime(downtime) = cause {
                all.push(downtime.clone());
            }
        }
        all
    }

    pub fn has_work(&self) -> bool {
        !self.pod_patches.is_empty() || !self.restarts.is_empty()
    }

    /// If it is cancelled, the writes in flight finish, and a rollout that has begun goes on alone.
    #[tracing::instrument(name = "sync", skip_all, fields(pods = self.pod_patches.len(), restarts = self.restarts.len()))]
    pub async fn run(&self, cluster: &Cluster, control: &Control<'_, SyncEvent>) -> Synced {
        let mut synced = self.patch_all(cluster, control).await;
        control.report(SyncEvent::PatchOutcome {
            changed: synced.changed,
        });
        for restart in &self.restarts {
            if let Err(cause) = control
                .unless_cancelled(self.restart(cluster, restart, control))
                .await
            {
                let workload = restart.title.clone();
                synced.stopped_at = Some(FailedRestart { workload, cause });
                break;
            }
            synced.restarted += 1;
        }
        synced
    }

    async fn patch_all(&self, cluster: &Cluster, control: &Control<'_, SyncEvent>) -> Synced {
        let mut pace = tokio::time::interval(Duration::from_secs(1) / self.options.rate);
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut waiting = self.pod_patches.iter();
        let mut writes = FuturesUnordered::new();
        let mut synced = Synced::default();
        loop {
            let may_start =
                waiting.len() > 0 && writes.len() < CONCURRENT_WRITES && !control.is_cancelled();
            tokio::select! {
                _ = pace.tick(), if may_start => {
                    if !control.is_cancelled() && let Some(pod_patch) = waiting.next() {
                        writes.push(async move { (pod_patch, patch_pod::apply(cluster, self.rules, pod_patch).await) });
                    }
                }
                Some((pod_patch, result)) = writes.next() => {
                    synced.count(pod_patch, &result);
                    let counting_down_on = pod_patch.counting_down_on.clone();
                    control.report(SyncEvent::Pod { pod: pod_patch.title(), result, counting_down_on });
                }
                else => break,
            }
        }
        synced.skipped = waiting.len();
        synced
    }

    async fn restart(
        &self,
        cluster: &Cluster,
        restart: &Restart,
        control: &Control<'_, SyncEvent>,
    ) -> Result<(), RestartError> {
        // The plan may be many rollouts old by now.
        let reader = SnapshotReader {
            cluster,
            rules: Ok(self.rules),
            focus: Some(restart.namespace()),
        };
        let mut snapshot = reader.read().await?;
        restart
            .vet(cluster, self.rules, &mut snapshot, self.options.overrides)
            .await?;
        control.report(SyncEvent::Restarting {
            workload: restart.title.clone(),
        });
        restart
            .run(cluster, self.rules, self.options.timeout)
            .await?;
        control.report(SyncEvent::Restarted {
            workload: restart.title.clone(),
        });
        Ok(())
    }
}

impl Synced {
    fn count(&mut self, pod_patch: &PodPatch, result: &Result<PatchOutcome, ClusterError>) {
        match result {
            Ok(PatchOutcome::Gone) => {}
            Ok(_) if pod_patch.counting_down_on.is_none() => self.changed += 1,
            _ => self.failed += 1,
        }
    }
}

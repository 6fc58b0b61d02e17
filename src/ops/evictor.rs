//! Evicts pods, some nodes at a time, and waits until they are gone. Pods are known by UID, so a
//! replacement with the same name is never touched.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use kube::api::{DeleteParams, Preconditions};
use tokio::sync::Semaphore;

use super::Control;
use crate::cluster::collection::PODS;
use crate::cluster::{Cluster, ClusterError, Query, nodes};
use crate::domain::drain::{Budget, EvictionOptions, EvictionPlan, Resident};
use crate::domain::model::{Node, Pod};
use crate::domain::wording::listed;

const CONCURRENT_CALLS: usize = 32;
const FIRST_POLL: Duration = Duration::from_millis(25);
const LONGEST_POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);
const RECHECK_NODE: Duration = Duration::from_secs(5);

/// A pod is named as `namespace/name`.
#[derive(Debug)]
pub enum EvictionEvent {
    /// The nodes take no new pod now.
    Cordoned,
    /// This many more pods are to go.
    Round {
        pods: usize,
    },
    Gone,
    /// Sent when the reason changes.
    Waiting {
        pod: String,
        holdup: Holdup,
    },
    /// They were evicted some seconds ago, and are still there.
    Stopping {
        pods: Vec<String>,
    },
    /// Its eviction was refused for too long.
    Deleted {
        pod: String,
    },
    NodeDown {
        node: String,
    },
    NodeEmpty {
        node: String,
        pods: usize,
    },
}

/// Why the API server refused an eviction.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Holdup {
    #[error("budget {} allows no disruption now", listed(.0))]
    Budgets(Vec<String>),
    /// In its own words.
    #[error("{0}")]
    Other(String),
}

pub(super) struct Evictor<'a> {
    cluster: &'a Cluster,
    options: &'a EvictionOptions,
    control: &'a Control<'a, EvictionEvent>,
    started: Instant,
    calls: Semaphore,
    slots: Semaphore,
    /// By UID, why each pod that has been tried is still there.
    holdups: Mutex<HashMap<String, Holdup>>,
}

struct Leaving<'p> {
    pod: &'p Resident,
    /// None once the API server has accepted its eviction.
    next_try: Option<Instant>,
}

impl<'a> Evictor<'a> {
    pub fn new(
        cluster: &'a Cluster,
        options: &'a EvictionOptions,
        control: &'a Control<'a, EvictionEvent>,
    ) -> Self {
        Self {
            cluster,
            options,
            control,
            started: Instant::now(),
            calls: Semaphore::new(CONCURRENT_CALLS),
            slots: Semaphore::new(options.parallel),
            holdups: Mutex::default(),
        }
    }

    fn holdups(&self) -> MutexGuard<'_, HashMap<String, Holdup>> {
        self.holdups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn holdup(&self, pod: &Resident) -> Option<Holdup> {
        self.holdups().get(&pod.uid).cloned()
    }

    /// Says whether all were gone before the timeout, which counts from the making of `self`.
    pub async fn evict(&self, plan: &EvictionPlan, nodes: &[Node]) -> bool {
        let mut by_node: BTreeMap<&str, Vec<&Resident>> = BTreeMap::new();
        for pod in &plan.evict {
            by_node.entry(&pod.node).or_default().push(pod);
        }
        let mut emptyings = Vec::new();
        for (name, pods) in &by_node {
            let is_up = nodes.iter().any(|node| node.name == *name && node.ready);
            emptyings.push(self.empty(name, is_up, pods, &plan.budgets));
        }
        let left = match self.options.timeout {
            Some(timeout) => timeout.saturating_sub(self.started.elapsed()),
            None => Duration::MAX,
        };
        tokio::time::timeout(left, join_all(emptyings))
            .await
            .is_ok()
    }

    #[tracing::instrument(skip_all, fields(node = node))]
    async fn empty(&self, node: &str, is_up: bool, pods: &[&Resident], budgets: &[Budget]) {
        // No kubelet will finish the deletions on a dead node, so it must not hold up the others.
        let mut slot = None;
        if is_up {
            slot = self.slots.acquire().await.ok();
        } else {
            self.control
                .report(EvictionEvent::NodeDown { node: node.into() });
        }
        let mut checked = Instant::now();
        let mut leaving: Vec<_> = pods
            .iter()
            .map(|pod| Leaving {
                pod,
                next_try: Some(checked),
            })
            .collect();
        let mut pause = FIRST_POLL;
        let mut stopping = Vec::new();
        loop {
            self.try_those_due(&mut leaving, budgets).await;
            // After a failed look, the next one tells.
            if let Ok(present) = self.present_on(node).await {
                for _ in leaving.extract_if(.., |entry| !present.contains(&entry.pod.uid)) {
                    self.control.report(EvictionEvent::Gone);
                }
            }
            if leaving.is_empty() {
                self.control.report(EvictionEvent::NodeEmpty {
                    node: node.into(),
                    pods: pods.len(),
                });
                return;
            }
            if checked.elapsed() > RECHECK_NODE {
                checked = Instant::now();
                let accepted = leaving.iter().filter(|entry| entry.next_try.is_none());
                let pods: Vec<String> = accepted.map(|entry| entry.pod.title()).collect();
                if !pods.is_empty() && pods != stopping {
                    stopping.clone_from(&pods);
                    self.control.report(EvictionEvent::Stopping { pods });
                }
                if slot.is_some() && self.is_down(node).await {
                    slot = None;
                    self.control
                        .report(EvictionEvent::NodeDown { node: node.into() });
                }
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 3 / 2).min(LONGEST_POLL);
        }
    }

    async fn try_those_due(&self, leaving: &mut [Leaving<'_>], budgets: &[Budget]) {
        let mut tries = Vec::new();
        for entry in leaving {
            if entry.next_try.is_some_and(|due| due <= Instant::now()) {
                tries.push(self.try_once(entry, budgets));
            }
        }
        join_all(tries).await;
    }

    async fn try_once(&self, entry: &mut Leaving<'_>, budgets: &[Budget]) {
        let _permit = self.calls.acquire().await;
        let pod = entry.pod;
        match self.evict_or_delete(pod).await {
            // A pod that is missing needs nothing more. One with another UID gives a conflict, as
            // does a busy budget, so that is tried again until the list shows that the pod has gone.
            Err(error) if !error.is_not_found() => {
                entry.next_try = Some(Instant::now() + RETRY);
                let holdup = holdup(&error, pod, budgets);
                let earlier = self.holdups().insert(pod.uid.clone(), holdup.clone());
                if earlier.as_ref() != Some(&holdup) {
                    self.control.report(EvictionEvent::Waiting {
                        pod: pod.title(),
                        holdup,
                    });
                }
            }
            _ => {
                entry.next_try = None;
                self.holdups().remove(&pod.uid);
            }
        }
    }

    async fn evict_or_delete(&self, pod: &Resident) -> Result<(), ClusterError> {
        let is_late = self
            .options
            .delete_after
            .is_some_and(|limit| self.started.elapsed() >= limit);
        if evict(self.cluster, pod, self.options, is_late).await? == Removal::Deleted {
            self.control
                .report(EvictionEvent::Deleted { pod: pod.title() });
        }
        Ok(())
    }

    /// The UIDs of the pods that still count, from the API server's cache.
    async fn present_on(&self, node: &str) -> Result<HashSet<String>, ClusterError> {
        let _permit = self.calls.acquire().await;
        let fields = format!("spec.nodeName={node}");
        let query = Query {
            fields: &fields,
            metadata_only: true,
            cached: true,
            ..Query::default()
        };
        let mut present = HashSet::new();
        let each = |json: &str| {
            let metadata = serde_json::from_str::<Pod<'_>>(json)?
                .metadata
                .unwrap_or_default();
            let deletion = metadata.deletion_timestamp.parse().ok();
            if !self.options.gives_up_on(deletion, Timestamp::now()) {
                present.insert(metadata.uid.to_string());
            }
            Ok(())
        };
        self.cluster.each(PODS, query, each).await?;
        Ok(present)
    }

    async fn is_down(&self, node: &str) -> bool {
        match nodes::get(self.cluster, node).await {
            Ok(node) => !node.ready,
            Err(error) => error.is_not_found(),
        }
    }
}

#[derive(PartialEq)]
pub(super) enum Removal {
    Evicted,
    Deleted,
}

pub(super) fn by_uid(pod: &Resident, options: &EvictionOptions) -> DeleteParams {
    DeleteParams {
        grace_period_seconds: options.grace_seconds,
        preconditions: Some(Preconditions {
            uid: Some(pod.uid.clone()),
            resource_version: None,
        }),
        ..DeleteParams::default()
    }
}

/// If it `is_late`, a pod whose eviction is refused is deleted.
pub(super) async fn evict(
    cluster: &Cluster,
    pod: &Resident,
    options: &EvictionOptions,
    is_late: bool,
) -> Result<Removal, ClusterError> {
    let pods = cluster.within::<core::Pod>(&pod.namespace);
    let params = by_uid(pod, options);
    let Err(error) = pods.evict(&pod.name, &params).await else {
        return Ok(Removal::Evicted);
    };
    let is_refused = error.code().is_some() && !error.is_not_found();
    if !is_refused || !is_late {
        return Err(error);
    }
    pods.delete(&pod.name, &params).await?;
    Ok(Removal::Deleted)
}

pub(super) fn holdup(error: &ClusterError, pod: &Resident, budgets: &[Budget]) -> Holdup {
    match error {
        ClusterError::Status {
            code: 429,
            causes,
            message,
        } if message.contains("disruption budget") => {
            let known: Vec<_> = budgets
                .iter()
                .filter(|budget| budget.guards(pod))
                .map(Budget::name)
                .collect();
            if known.is_empty() {
                Holdup::Other(causes.join("; "))
            } else {
                Holdup::Budgets(known)
            }
        }
        other => Holdup::Other(other.to_string()),
    }
}

//! Evicts pods, some nodes at a time, and waits until they are gone. Pods are known by UID, so a
//! replacement with the same name is never touched.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Semaphore;

use super::paths::{NODES, PODS};
use super::{Api, Error, Query};
use crate::domain::drain::{Budget, Options, Resident};
use crate::domain::model::{Node, Pod};
use crate::domain::wording::listed;

const CONCURRENT_CALLS: usize = 32;
const FIRST_POLL: Duration = Duration::from_millis(25);
const LONGEST_POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);
const RECHECK_NODE: Duration = Duration::from_secs(5);

pub enum Event<'a> {
    Gone,
    /// Sent when the reason changes.
    Waiting(&'a Resident, &'a str),
    Deleted(&'a Resident),
    NodeDown(&'a str),
    NodeEmpty(&'a str, usize),
}

pub struct Evictor<'a> {
    api: &'a Api,
    options: &'a Options,
    report: &'a dyn Fn(Event<'_>),
    started: Instant,
    calls: Semaphore,
    slots: Semaphore,
    /// By UID, why each pod that has been tried is still there.
    holdups: RefCell<HashMap<String, String>>,
}

struct Leaving<'p> {
    pod: &'p Resident,
    /// None once the API server has accepted its eviction.
    next_try: Option<Instant>,
}

impl<'a> Evictor<'a> {
    pub fn new(api: &'a Api, options: &'a Options, report: &'a dyn Fn(Event<'_>)) -> Self {
        let (calls, slots) = (
            Semaphore::new(CONCURRENT_CALLS),
            Semaphore::new(options.parallel),
        );
        Self {
            api,
            options,
            report,
            started: Instant::now(),
            calls,
            slots,
            holdups: RefCell::default(),
        }
    }

    pub fn holdup(&self, pod: &Resident) -> Option<String> {
        self.holdups.borrow().get(&pod.uid).cloned()
    }

    /// Says whether all were gone before the timeout, which counts from the making of `self`.
    pub async fn evict(&self, pods: &[Resident], budgets: &[Budget], nodes: &[Node]) -> bool {
        let mut by_node: BTreeMap<&str, Vec<&Resident>> = BTreeMap::new();
        pods.iter()
            .for_each(|pod| by_node.entry(&pod.node).or_default().push(pod));
        let is_up = |name: &str| nodes.iter().any(|node| node.name == name && node.ready);
        let all = join_all(
            by_node
                .iter()
                .map(|(node, pods)| self.empty(node, is_up(node), pods, budgets)),
        );
        let left = self.options.timeout.map_or(Duration::MAX, |timeout| {
            timeout.saturating_sub(self.started.elapsed())
        });
        tokio::time::timeout(left, all).await.is_ok()
    }

    async fn empty(&self, node: &str, is_up: bool, pods: &[&Resident], budgets: &[Budget]) {
        // No kubelet will finish the deletions on a dead node, so it must not hold up the others.
        let mut slot = if is_up {
            self.slots.acquire().await.ok()
        } else {
            None
        };
        if !is_up {
            (self.report)(Event::NodeDown(node));
        }
        let mut leaving: Vec<_> = pods
            .iter()
            .map(|pod| Leaving {
                pod,
                next_try: Some(Instant::now()),
            })
            .collect();
        let (mut pause, mut checked) = (FIRST_POLL, Instant::now());
        loop {
            let due = leaving
                .iter_mut()
                .filter(|entry| entry.next_try.is_some_and(|at| at <= Instant::now()));
            join_all(due.map(|entry| self.try_once(entry, budgets))).await;
            let before = leaving.len();
            // After a failed look, the next one tells.
            if let Ok(present) = self.present_on(node).await {
                leaving.retain(|entry| present.contains(&entry.pod.uid));
            }
            (leaving.len()..before).for_each(|_| (self.report)(Event::Gone));
            if leaving.is_empty() {
                return (self.report)(Event::NodeEmpty(node, pods.len()));
            }
            if slot.is_some() && checked.elapsed() > RECHECK_NODE {
                checked = Instant::now();
                if self.is_down(node).await {
                    slot = None;
                    (self.report)(Event::NodeDown(node));
                }
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 3 / 2).min(LONGEST_POLL);
        }
    }

    async fn try_once(&self, entry: &mut Leaving<'_>, budgets: &[Budget]) {
        let _permit = self.calls.acquire().await;
        let (pod, path) = (entry.pod, PODS.one(&entry.pod.namespace, &entry.pod.name));
        let delete = json!({"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": self.options.grace_seconds});
        let metadata = json!({"name": pod.name, "namespace": pod.namespace});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": delete});
        let mut result = gone_counts(
            self.api
                .create(&format!("{path}/eviction"), &eviction)
                .await,
        );
        let is_late = self
            .options
            .delete_after
            .is_some_and(|limit| self.started.elapsed() >= limit);
        if is_late && result.as_ref().is_err_and(|error| error.code().is_some()) {
            result = gone_counts(
                self.api
                    .delete(&path, &delete)
                    .await
                    .inspect(|_| (self.report)(Event::Deleted(pod))),
            );
        }
        let mut holdups = self.holdups.borrow_mut();
        let Err(error) = result else {
            entry.next_try = None;
            holdups.remove(&pod.uid);
            return;
        };
        entry.next_try = Some(Instant::now() + RETRY);
        let why = why(&error, pod, budgets);
        if holdups.insert(pod.uid.clone(), why.clone()).as_ref() != Some(&why) {
            (self.report)(Event::Waiting(pod, &why));
        }
    }

    /// The UIDs of the pods that still count, from the API server's cache.
    async fn present_on(&self, node: &str) -> Result<Vec<String>, Error> {
        let _permit = self.calls.acquire().await;
        let fields = format!("spec.nodeName={node}");
        let query = Query {
            fields: &fields,
            metadata_only: true,
            cached: true,
            ..Query::default()
        };
        let uid = |json: &str| {
            let metadata = serde_json::from_str::<Pod<'_>>(json)?
                .metadata
                .unwrap_or_default();
            let counts = !self
                .options
                .gives_up_on(metadata.deletion_timestamp.parse().ok(), Timestamp::now());
            Ok(counts.then(|| metadata.uid.to_string()))
        };
        Ok(self
            .api
            .list(&PODS.all(), query, uid)
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    async fn is_down(&self, node: &str) -> bool {
        match self.api.get_text(&NODES.one("", node)).await {
            Ok(text) => Node::parse(&text).is_ok_and(|node| !node.ready),
            Err(error) => error.code() == Some(404),
        }
    }
}

/// A pod that is missing needs nothing more. One with another UID gives a conflict, as does a busy
/// budget, so that is tried again until the list shows that the pod has gone.
fn gone_counts<T>(result: Result<T, Error>) -> Result<(), Error> {
    result.map(drop).or_else(|error| {
        if error.code() == Some(404) {
            Ok(())
        } else {
            Err(error)
        }
    })
}

fn why(error: &Error, pod: &Resident, budgets: &[Budget]) -> String {
    match error {
        Error::Status {
            code: 429,
            causes,
            message,
        } if message.contains("disruption budget") => {
            let known = listed(
                budgets
                    .iter()
                    .filter(|budget| budget.guards(pod))
                    .map(Budget::name),
            );
            if known.is_empty() {
                causes.join("; ")
            } else {
                format!("budget {known} allows no disruption now")
            }
        }
        other => other.to_string(),
    }
}

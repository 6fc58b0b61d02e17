//! Turns a command's steps into events, each of which is news.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use berth_admission::wording::{counted, listed};
use berth_drain::{ActionError, ActionKind, ListedPod, Removal, WaitReason};
use tokio::time::Instant;

use self::EvictionEvent::{Doing, Line};
use super::drainer::{ActionDone, StepReport};
use crate::cluster::ClusterError;
use crate::runner::control::Control;
use crate::snapshot::cached::CachedSnapshot;

/// A pod that stops sooner than this is not worth a line.
const SLOW_TO_STOP: Duration = Duration::from_secs(5);

/// A pod is named as `namespace/name`.
#[derive(Debug)]
pub enum EvictionEvent {
    /// The nodes take no new pod now.
    Cordoned,
    /// This many more pods are to go.
    Found {
        pods: usize,
    },
    Gone,
    /// Sent when the reason changes.
    Waiting {
        pod: String,
        reason: WaitReason,
    },
    /// What is going on now.
    Doing(String),
    /// What is worth a line that stays.
    Line(String),
}

pub(super) struct ProgressTracker<'a> {
    control: &'a Control<'a, EvictionEvent>,
    /// Each pod that is left, with its reason and since when it has had that.
    pods: HashMap<String, (WaitReason, Instant)>,
    /// The nodes that have pods left, each with the most that it has had.
    nodes: BTreeMap<String, usize>,
    stopping: Vec<String>,
    /// What is said only once.
    said: HashSet<String>,
}

impl<'a> ProgressTracker<'a> {
    pub fn new(control: &'a Control<'a, EvictionEvent>) -> Self {
        Self {
            control,
            pods: HashMap::new(),
            nodes: BTreeMap::new(),
            stopping: Vec::new(),
            said: HashSet::new(),
        }
    }

    fn report_once(&mut self, event: EvictionEvent) {
        if self.said.insert(format!("{event:?}")) {
            self.control.report(event);
        }
    }

    pub fn show_error(&mut self, error: &ClusterError) {
        self.report_once(Line(format!("can't see the cluster for now: {error}")));
    }

    pub fn show(&mut self, report: &StepReport, model: &CachedSnapshot) {
        self.show_pods(&report.step.waiting);
        report.done.iter().for_each(|done| self.show_done(done));
        self.show_nodes(&report.step.waiting, model);
        if report.step.waiting.is_empty() {
            for workload in report.step.may_return.clone() {
                self.report_once(Doing(format!(
                    "waiting to see where the next pod of {workload} is scheduled"
                )));
            }
        }
    }

    fn show_done(&mut self, done: &ActionDone) {
        let pod = done.action.pod.title();
        if done.removal == Some(Removal::Deleted) {
            self.control
                .report(Line(format!("deleted {pod}, as --delete-after has passed")));
        }
        if let ActionKind::Evict {
            downtime,
            after_hold,
            ..
        } = &done.action.kind
        {
            if *after_hold {
                self.control.report(Line(format!(
                    "evicted {pod}, since it may be held no longer"
                )));
            }
            if let Some(downtime) = downtime {
                self.report_once(Line(format!("downtime: {downtime}")));
            }
        }
    }

    fn show_pods(&mut self, waiting: &[ListedPod<WaitReason>]) {
        let mut earlier = std::mem::take(&mut self.pods);
        let mut stopping = Vec::new();
        let found = waiting
            .iter()
            .filter(|entry| !earlier.contains_key(&entry.pod));
        self.control.report(EvictionEvent::Found {
            pods: found.count(),
        });
        for ListedPod { pod, reason, .. } in waiting {
            let same = earlier.remove(pod).filter(|(old, _)| old == reason);
            let is_routine = matches!(
                reason,
                WaitReason::Queued
                    | WaitReason::Terminating
                    | WaitReason::Error(ActionError::Outdated)
            );
            if same.is_none() && !is_routine {
                self.report_once(EvictionEvent::Waiting {
                    pod: pod.clone(),
                    reason: reason.clone(),
                });
            }
            let (reason, since) = same.unwrap_or_else(|| (reason.clone(), Instant::now()));
            if reason == WaitReason::Terminating && since.elapsed() > SLOW_TO_STOP {
                stopping.push(pod.clone());
            }
            self.pods.insert(pod.clone(), (reason, since));
        }
        for _ in earlier {
            self.control.report(EvictionEvent::Gone);
        }
        if !stopping.is_empty() && stopping != self.stopping {
            self.control
                .report(Doing(format!("waiting for {} to stop", listed(&stopping))));
        }
        self.stopping = stopping;
    }

    fn show_nodes(&mut self, waiting: &[ListedPod<WaitReason>], model: &CachedSnapshot) {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for entry in waiting {
            *counts.entry(&entry.node).or_default() += 1;
        }
        for (node, pods) in self
            .nodes
            .extract_if(.., |node, _| !counts.contains_key(node.as_str()))
        {
            self.control
                .report(Doing(format!("{node}: {} gone", counted(pods, "pod"))));
        }
        let node_infos = model.cache.nodes().current().unwrap_or_default();
        for (node, count) in counts {
            let most = self.nodes.entry(node.into()).or_default();
            *most = count.max(*most);
            if node_infos.get(node).is_some_and(
                |node_info| matches!(&**node_info, Ok(node_info) if !node_info.node.ready),
            ) {
                self.report_once(Line(format!(
                    "{node} is not ready, so its pods may stay Terminating"
                )));
            }
        }
    }
}

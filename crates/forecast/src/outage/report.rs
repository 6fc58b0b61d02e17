//! A forecast, as data.

use std::cmp::Reverse;

use berth_scheduler::WorkloadName;
use berth_scheduler::needs::{MaxOutage, WorkloadNeeds};
use serde::Serialize;

use super::fix::Fix;
use super::scenario::FailureKind;
use super::timing::{Phases, SecondsRange};

/// A workload has the last that any of its lost pods has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Replaced,
    NoRoom,
    NoNode,
    Refused,
    NeedsFencing,
    NeverEvicted,
    NotReplaced,
    Unknown,
}

/// How far a pod has got, in a failure that is going on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    WaitingForTaint,
    CountingDown,
    Terminating,
    Pending,
    WaitingForVolume,
    Starting,
}

#[derive(Debug, Serialize)]
pub struct FailureReport {
    pub kind: FailureKind,
    pub name: String,
    pub nodes: Vec<String>,
    /// The worst first.
    pub workloads: Vec<WorkloadReport>,
    /// What it does to replacements, if every replica of Berth dies.
    pub berth: Option<String>,
    /// What the control plane loses, if it may stop.
    #[serde(rename = "controlPlane")]
    pub control_plane: Option<String>,
    /// Those that fail closed on a write of a failover, and lose all their own.
    pub webhooks: Vec<WebhookReport>,
}

#[derive(Debug, Serialize)]
pub struct WebhookReport {
    pub name: String,
    /// Until one of its pods has a node again. None if that is never, or unknown.
    pub seconds: Option<SecondsRange>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadReport {
    #[serde(flatten)]
    pub workload: WorkloadName,
    pub pods: usize,
    pub pods_lost: usize,
    pub pods_replaced: usize,
    /// Fewer ready pods are left than its `min-ready`.
    pub down: bool,
    pub outcome: Outcome,
    /// From the failure until enough replacements have a node to meet its `min-ready`, and at least one.
    pub seconds: Option<SecondsRange>,
    pub cause: String,
    /// All of `fixes`, as one text.
    pub fix: Option<String>,
    pub fixes: Vec<Fix>,
    /// What may be an outage although its `min-ready` holds.
    pub warnings: Vec<String>,
    /// Whether a gate takes the warnings for an outage, as it does unless the workload states its `min-ready`.
    #[serde(skip)]
    pub is_at_risk: bool,
    /// Only under a gate.
    #[serde(flatten)]
    pub judgement: Option<Judgement>,
    /// These two only in a failure that is going on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Whether `seconds` counts on the job early-replacement.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replaced_early: bool,
    /// Its pods were Pending before the failure began.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub predates_failure: bool,
    #[serde(skip)]
    pub needs: WorkloadNeeds,

    #[serde(skip)]
    pub phases: Phases,
    /// Whether its wait is all that there is to say.
    #[serde(skip)]
    pub is_routine: bool,
}

/// What a gate makes of one workload in one failure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgement {
    pub passes: bool,
    /// It passes only because it failed in the baseline too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_baseline: bool,
    #[serde(skip)]
    pub limit: MaxOutage,
}

impl WorkloadReport {
    /// How long it is down at the most. None if it isn't, or is a Job or a bare pod, which serve no one.
    pub fn outage(&self) -> Option<i64> {
        let counts = self.down && self.workload.is_service();
        counts.then(|| self.seconds.map_or(i64::MAX, |seconds| seconds.max))
    }

    /// The same, for as long as it may be down.
    pub fn possible_outage(&self) -> Option<i64> {
        let counts = self.is_at_risk && self.workload.is_service();
        self.outage()
            .or(counts.then(|| self.seconds.map_or(i64::MAX, |seconds| seconds.max)))
    }

    /// Whether it is known to be down until someone acts.
    pub fn stays_down(&self) -> bool {
        self.outage() == Some(i64::MAX) && self.outcome != Outcome::Unknown
    }

    pub fn fails_gate(&self) -> bool {
        self.judgement.is_some_and(|judgement| !judgement.passes)
    }

    /// Sorts the worst first.
    pub fn rank(&self) -> impl Ord + use<> {
        let is_known = self.outcome != Outcome::Unknown;
        Reverse((
            self.outage(),
            self.outcome != Outcome::Replaced,
            is_known,
            !self.warnings.is_empty(),
            self.seconds,
        ))
    }
}

impl FailureReport {
    /// As `zone eu-1a`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    pub fn count(&self, wanted: impl Fn(&WorkloadReport) -> bool) -> usize {
        self.workloads
            .iter()
            .filter(|workload| wanted(workload))
            .count()
    }

    pub fn longest_outage(&self) -> Option<i64> {
        self.workloads
            .iter()
            .filter_map(WorkloadReport::outage)
            .max()
    }

    /// Sorts the worst first.
    pub fn rank(&self) -> impl Ord + use<> {
        Reverse((
            self.control_plane.is_some() && self.longest_outage().is_some(),
            self.count(|workload| workload.outage() == Some(i64::MAX)),
            self.count(|workload| workload.outage().is_some()),
            self.longest_outage(),
            self.count(|workload| workload.outcome != Outcome::Replaced),
            self.workloads.len(),
        ))
    }
}

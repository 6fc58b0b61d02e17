//! Judges each workload in each failure, and sums that up.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use berth_scheduler::WorkloadName;
use berth_scheduler::needs::MaxOutage;
use serde::Serialize;

use super::baseline::{Baseline, Entry};
use super::limits::Limits;
use crate::outage::{FailureKind, FailureReport, Judgement};

/// Each workload is named as `Kind namespace/name`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GateResult {
    pub max_outage_seconds: i64,
    /// How many were judged. Jobs and bare pods are not.
    pub workloads: usize,
    pub failing: BTreeSet<String>,
    /// Those of `failing` and `in_baseline` that need no failure to miss their limit, each with the cause.
    pub without_a_failure: BTreeMap<String, String>,
    /// Those whose annotation allows a longer outage than the gate's own limit.
    pub loosened: BTreeSet<String>,
    pub in_baseline: BTreeSet<String>,
    /// Entries of the baseline, each with its kind of failure.
    pub no_longer_needed: Vec<String>,
    pub invalid_annotations: BTreeSet<String>,
}

impl GateResult {
    /// `was_fully_tried` says whether `failures` has all of a kind for a workload. Only then can it
    /// show that an entry of the baseline is not needed.
    pub fn judge(
        failures: &mut [FailureReport],
        limits: &Limits,
        baseline: &Baseline,
        missed_already: BTreeMap<WorkloadName, String>,
        was_fully_tried: impl Fn(FailureKind, &WorkloadName) -> bool,
    ) -> Self {
        let mut result = Self {
            max_outage_seconds: limits.default_seconds,
            ..Self::default()
        };
        let mut judged = BTreeSet::new();
        let mut missed = BTreeSet::new();
        for failure in failures {
            for workload in &mut failure.workloads {
                let limit = limits.of(workload);
                let mut judgement = Judgement {
                    passes: true,
                    in_baseline: false,
                    limit,
                };
                let name = || workload.workload.to_string();
                if !limits.allow(workload) {
                    let entry = Entry::of(failure.kind, workload);
                    judgement.in_baseline = baseline.excuses(&entry, workload.seconds.is_none());
                    judgement.passes = judgement.in_baseline;
                    let list = if judgement.passes {
                        &mut result.in_baseline
                    } else {
                        &mut result.failing
                    };
                    list.insert(name());
                    missed.insert(entry);
                }
                if workload.workload.is_service() {
                    if limit > MaxOutage::Seconds(limits.default_seconds) {
                        result.loosened.insert(name());
                    }
                    judged.insert(name());
                }
                result
                    .invalid_annotations
                    .extend(limits.invalid_annotations(workload));
                workload.judgement = Some(judgement);
            }
        }
        for (name, why) in missed_already {
            let name = name.to_string();
            let list = if baseline.excuses_without_a_failure(&name) {
                &mut result.in_baseline
            } else {
                &mut result.failing
            };
            list.insert(name.clone());
            judged.insert(name.clone());
            result.without_a_failure.insert(name, why);
        }
        result.workloads = judged.len();
        result
            .in_baseline
            .retain(|name| !result.failing.contains(name));
        result.no_longer_needed = baseline
            .entries()
            .filter(|entry| {
                !missed.contains(entry) && was_fully_tried(entry.failure, &entry.workload)
            })
            .map(Entry::to_string)
            .collect();
        result
    }
}

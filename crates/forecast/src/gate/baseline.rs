//! The misses of an earlier gate, which a later one lets pass.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, ensure};
use berth_admission::wording::clipped;
use berth_scheduler::WorkloadName;
use serde::Deserialize;

use crate::outage::{FailureKind, SecondsRange, WorkloadReport};

/// Nodes come and go, so their names play no part.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{workload} ({failure})")]
pub(super) struct Entry {
    pub workload: WorkloadName,
    pub failure: FailureKind,
}

#[derive(Debug, Default)]
pub struct Baseline {
    /// With each, whether its outage had no end.
    entries: BTreeMap<Entry, bool>,
    gate: GateView,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GateView {
    without_a_failure: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct ForecastView {
    failures: Vec<FailureView>,
    errors: Vec<String>,
    #[serde(default)]
    gate: GateView,
}

#[derive(Deserialize)]
struct FailureView {
    kind: FailureKind,
    workloads: Vec<WorkloadView>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadView {
    #[serde(flatten)]
    workload: WorkloadName,
    /// Required, since without it every outage would be excused.
    #[serde(deserialize_with = "Option::deserialize")]
    seconds: Option<SecondsRange>,
    passes: Option<bool>,
    #[serde(default)]
    in_baseline: bool,
}

impl Entry {
    pub fn of(failure: FailureKind, workload: &WorkloadReport) -> Self {
        // A baseline has no groups.
        let mut workload = workload.workload.clone();
        workload.group.clear();
        Self { workload, failure }
    }
}

impl Baseline {
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        let forecast: ForecastView = serde_json::from_str(json).map_err(|cause| {
            anyhow!(
                "it is not the JSON of a forecast: {}",
                clipped(&cause.to_string(), 200)
            )
        })?;
        ensure!(
            forecast.errors.is_empty(),
            "its forecast was incomplete, so it would excuse what it could not see"
        );
        let mut entries = BTreeMap::new();
        for failure in forecast.failures {
            for row in failure.workloads {
                let passes = row.passes.context("its forecast was made without a gate, so it doesn't say which workloads failed")?;
                if !passes || row.in_baseline {
                    let entry = Entry {
                        workload: row.workload,
                        failure: failure.kind,
                    };
                    *entries.entry(entry).or_default() |= row.seconds.is_none();
                }
            }
        }
        Ok(Self {
            entries,
            gate: forecast.gate,
        })
    }

    pub(super) fn excuses(&self, entry: &Entry, is_endless: bool) -> bool {
        self.entries
            .get(entry)
            .is_some_and(|was_endless| *was_endless || !is_endless)
    }

    pub(super) fn excuses_without_a_failure(&self, workload: &str) -> bool {
        self.gate.without_a_failure.contains_key(workload)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.keys()
    }
}

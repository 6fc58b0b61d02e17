//! The same forecast from each workload's side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_admission::wording::counted;
use berth_scheduler::WorkloadName;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::words;
use crate::outage::{FailureKind, FailureReport, WorkloadReport};

/// One workload in one failure.
#[derive(Clone, Copy)]
pub struct Hit<'r> {
    pub failure: &'r FailureReport,
    pub workload: &'r WorkloadReport,
}

pub struct WorkloadSummary<'r> {
    pub worst: Hit<'r>,
    pub worst_node: Option<Hit<'r>>,
    /// In the failures that are larger than a node.
    pub larger: Vec<Hit<'r>>,
    /// Those of the failures that it stays up in, each with the first such failure.
    pub warnings: BTreeMap<&'r str, &'r FailureReport>,
}

impl Hit<'_> {
    /// Sorts the worst first.
    pub fn rank(&self) -> impl Ord + use<> {
        (!self.workload.fails_gate(), self.workload.rank())
    }
}

/// The workload's fields, and the failure that they are about.
impl Serialize for Hit<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Row<'r> {
            #[serde(flatten)]
            workload: &'r WorkloadReport,
            failure: serde_json::Value,
        }
        let failure = json!({"kind": self.failure.kind, "name": self.failure.name});
        Row {
            workload: self.workload,
            failure,
        }
        .serialize(serializer)
    }
}

impl<'r> WorkloadSummary<'r> {
    /// By namespace, and within each the worst first.
    pub fn all(failures: &'r [FailureReport]) -> Vec<Self> {
        let mut summaries: BTreeMap<&WorkloadName, Self> = BTreeMap::new();
        for failure in failures {
            for workload in &failure.workloads {
                let hit = Hit { failure, workload };
                let new = || Self {
                    worst: hit,
                    worst_node: None,
                    larger: Vec::new(),
                    warnings: BTreeMap::new(),
                };
                summaries
                    .entry(&workload.workload)
                    .or_insert_with(new)
                    .add(hit);
            }
        }
        let mut summaries = Vec::from_iter(summaries.into_values());
        summaries.sort_by_key(|summary| (summary.namespace(), summary.worst.rank()));
        summaries
    }

    pub fn namespace(&self) -> &'r str {
        &self.worst.workload.workload.namespace
    }

    /// Each names the workload and the failure.
    pub fn warning_lines(&self) -> Vec<String> {
        let title = words::title(self.worst.workload);
        let line = |(warning, failure): (_, &&FailureReport)| {
            format!("{title}: if {} fails, {warning}", failure.title())
        };
        self.warnings.iter().map(line).collect()
    }

    fn add(&mut self, hit: Hit<'r>) {
        if hit.rank() < self.worst.rank() {
            self.worst = hit;
        }
        if hit.failure.kind != FailureKind::Node {
            self.larger.push(hit);
        } else if self
            .worst_node
            .is_none_or(|known| hit.rank() < known.rank())
        {
            self.worst_node = Some(hit);
        }
        if hit.workload.outage().is_none() {
            for warning in &hit.workload.warnings {
                self.warnings.entry(warning).or_insert(hit.failure);
            }
        }
    }
}

/// Each fix for a workload's worst failure, and whom it helps: one workload by name, or how many.
/// Those that help the most come first.
pub fn rank_fixes<'r>(summaries: &[WorkloadSummary<'r>]) -> Vec<(&'r str, String)> {
    let mut helped: BTreeMap<&str, Vec<&WorkloadReport>> = BTreeMap::new();
    for workload in summaries.iter().map(|summary| summary.worst.workload) {
        for fix in &workload.fixes {
            helped.entry(&fix.text).or_default().push(workload);
        }
    }
    let mut ranked = Vec::from_iter(helped);
    ranked.sort_by_key(|(_, workloads)| Reverse(workloads.len()));
    let whom = |workloads: &[&WorkloadReport]| match workloads {
        [only] => words::title(only),
        several => counted(several.len(), "workload"),
    };
    ranked
        .into_iter()
        .map(|(fix, workloads)| (fix, whom(&workloads)))
        .collect()
}

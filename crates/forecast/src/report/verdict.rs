//! The first lines of a report.

use std::collections::BTreeMap;

use berth_admission::wording::{counted, duration};

use super::by_workload::WorkloadSummary;
use super::model::Report;
use crate::gate::GateResult;
use crate::outage::{Outcome, WorkloadReport};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Good,
    Warning,
    Bad,
}

pub struct Verdict {
    pub severity: Severity,
    pub headline: String,
    pub details: String,
}

impl Severity {
    pub fn of(workload: &WorkloadReport) -> Self {
        if workload.stays_down() || workload.fails_gate() {
            Self::Bad
        } else if workload.outage().is_some()
            || workload.outcome != Outcome::Replaced
            || !workload.warnings.is_empty()
        {
            Self::Warning
        } else {
            Self::Good
        }
    }
}

impl Report {
    /// What is wrong with the input.
    pub fn input_caveats(&self) -> Vec<(Severity, String)> {
        let mut caveats = Vec::new();
        if let Some(error) = self.errors.first() {
            caveats.push((
                Severity::Bad,
                format!("This forecast is incomplete: {error}."),
            ));
        }
        for warning in &self.warnings {
            caveats.push((Severity::Warning, format!("Warning: {warning}.")));
        }
        caveats
    }

    fn control_plane_caveat(
        &self,
        list: impl Fn(&[String]) -> String,
    ) -> Option<(Severity, String)> {
        let losses = self.failures.iter().filter_map(|failure| {
            Some(format!(
                "{} ({})",
                failure.title(),
                failure.control_plane.as_ref()?
            ))
        });
        let losses = Vec::from_iter(losses);
        losses.first()?;
        Some((
            Severity::Bad,
            format!(
                "The control plane doesn't outlive, or may not, the failure of {}. Until it is back no pod is replaced, and Services keep their dead endpoints.",
                list(&losses)
            ),
        ))
    }

    /// What undermines the verdict. `list` joins names.
    pub fn caveats(&self, list: impl Fn(&[String]) -> String) -> Vec<(Severity, String)> {
        let mut caveats = Vec::from_iter(self.control_plane_caveat(&list));
        caveats.extend(self.input_caveats());
        let mut down = self.assumptions.already_down.clone();
        down.retain(|name| {
            self.gate
                .as_ref()
                .is_none_or(|gate| !gate.failing.contains(name))
        });
        if !down.is_empty() {
            caveats.push((
                Severity::Bad,
                format!(
                    "Down already, before any failure that is tried here: {}.",
                    list(&down)
                ),
            ));
        }
        caveats.extend(
            self.failing_already()
                .into_iter()
                .map(|line| (Severity::Bad, line)),
        );
        caveats
    }

    /// Never good while there is a caveat, and never bad if a gate passes.
    pub fn severity(&self) -> Severity {
        let workloads = self.failures.iter().flat_map(|failure| &failure.workloads);
        let has_caveats = !self.errors.is_empty()
            || !self.warnings.is_empty()
            || !self.assumptions.already_down.is_empty()
            || self
                .failures
                .iter()
                .any(|failure| failure.control_plane.is_some());
        let best = if has_caveats {
            Severity::Warning
        } else {
            Severity::Good
        };
        let worst = workloads.map(Severity::of).fold(best, Severity::max);
        match &self.gate {
            Some(gate) if self.passes(gate) => worst.min(Severity::Warning),
            Some(_) => Severity::Bad,
            _ => worst,
        }
    }

    /// An incomplete forecast passes no gate.
    fn passes(&self, gate: &GateResult) -> bool {
        gate.failing.is_empty() && self.errors.is_empty()
    }

    /// As a sentence.
    pub fn what_was_tried(&self) -> String {
        if let [only] = &self.failures[..] {
            return format!("This tries the failure of {}.", only.title());
        }
        let mut counts = BTreeMap::new();
        for failure in &self.failures {
            *counts.entry(failure.kind).or_default() += 1;
        }
        let each = counts
            .into_iter()
            .map(|(kind, count)| counted(count, kind.into()));
        format!(
            "This tries the failure of {}, one at a time.",
            Vec::from_iter(each).join(" and ")
        )
    }

    pub fn verdict(&self, summaries: &[WorkloadSummary<'_>]) -> Verdict {
        let outlook = outlook(summaries);
        let tried = self.what_was_tried();
        let (mut headline, details) = match &self.gate {
            Some(gate) => (self.gate_verdict(gate), format!("{tried} {outlook}")),
            None => (outlook, tried),
        };
        match self.assumptions.already_down.len() {
            0 => {}
            1 => headline += " 1 workload is down already.",
            count => headline += &format!(" {count} workloads are down already."),
        }
        if !self.errors.is_empty() {
            headline.insert_str(0, "The forecast is incomplete. ");
        }
        Verdict {
            severity: self.severity(),
            headline,
            details,
        }
    }

    /// A line for each workload that fails the gate with no failure.
    fn failing_already(&self) -> Vec<String> {
        let Some(gate) = &self.gate else {
            return Vec::new();
        };
        let failing = gate
            .without_a_failure
            .iter()
            .filter(|(name, _)| gate.failing.contains(*name));
        failing
            .map(|(name, why)| format!("{name} fails the gate: {why}."))
            .collect()
    }

    pub fn gate_verdict(&self, gate: &GateResult) -> String {
        let (all, limit) = (
            counted(gate.workloads, "workload"),
            duration(gate.max_outage_seconds),
        );
        match (gate.failing.len(), gate.in_baseline.len()) {
            (0, _) if !self.passes(gate) => format!("The gate of {limit} fails."),
            (0, 0) => format!("The gate of {limit} passes for {all}."),
            (0, known) => format!(
                "The gate of {limit} passes, with {known} of {all} excused by the baseline."
            ),
            (failing, _) => format!("The gate of {limit} fails for {failing} of {all}."),
        }
    }
}

fn outlook(summaries: &[WorkloadSummary<'_>]) -> String {
    let count = |wanted: fn(&WorkloadReport) -> bool| {
        summaries
            .iter()
            .filter(|summary| wanted(summary.worst.workload))
            .count()
    };
    let all = counted(count(|workload| workload.workload.is_service()), "workload");
    let mut text = match count(|workload| workload.outage().is_some()) {
        0 => "No workload would go down".into(),
        down => format!("{down} of {all} would go down"),
    };
    let stay_down = count(WorkloadReport::stays_down);
    if stay_down > 0 {
        text += &format!(", {stay_down} of them until someone acts");
    }
    let unknown = count(|workload| workload.outcome == Outcome::Unknown);
    if unknown > 0 {
        text += &format!(". The recovery of {unknown} is unknown");
    }
    let warned = summaries
        .iter()
        .filter(|summary| !summary.warnings.is_empty())
        .count();
    if warned > 0 {
        text += &format!(". There is a warning for {}", counted(warned, "workload"));
    }
    text + "."
}

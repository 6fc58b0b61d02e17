//! Forecasts a draft, and compares forecasts.

use std::collections::{BTreeMap, BTreeSet};

use berth_admission::decide::Rules;
use berth_scheduler::{ClusterSnapshot, PodTexts, WorkloadName};

use super::draft::Draft;
use crate::gate::Limits;
use crate::outage::{FailureReport, Forecaster, Scenario, SyncedWaits, Timing, WorkloadReport};

/// The cluster as it is, and the target.
pub struct Situation<'a> {
    pub snapshot: &'a ClusterSnapshot,
    pub rules: &'a Rules,
    pub waits: &'a SyncedWaits,
    pub pods: &'a PodTexts,
    pub timing: Timing,
    pub scenarios: &'a [Scenario],
    pub limits: &'a Limits,
    /// The one namespace whose workloads count, if not all.
    pub only: Option<&'a str>,
    /// Called for each failure that is forecast.
    pub on_failure: &'a (dyn Fn() + Sync),
}

/// The cluster once a draft is applied and its pods are synced.
pub(super) struct Applied {
    rules: Rules,
    snapshot: ClusterSnapshot,
    waits: SyncedWaits,
}

impl Situation<'_> {
    /// With the jobs that are on, and the workloads that are down already.
    pub(super) fn forecast_as_it_is(&self) -> (Vec<FailureReport>, Timing, Vec<WorkloadName>) {
        let mut forecaster = Forecaster::new(
            self.snapshot.clone(),
            self.rules,
            self.timing,
            self.waits.clone(),
        );
        let failures = forecaster.sweep(self.scenarios, self.on_failure);
        let down = forecaster.already_down().filter(|name| self.counts(name));
        (failures, forecaster.timing(), down.cloned().collect())
    }

    pub(super) fn apply(&self, draft: &Draft) -> Applied {
        let rules = draft.rules(self.rules, self.snapshot);
        Applied {
            snapshot: self.snapshot.under(&rules, self.pods),
            waits: SyncedWaits::of_all(self.pods, &rules),
            rules,
        }
    }

    pub(super) fn forecast(
        &self,
        applied: &Applied,
        timing: Timing,
        scenarios: &[Scenario],
    ) -> Vec<FailureReport> {
        Forecaster::new(
            applied.snapshot.clone(),
            &applied.rules,
            timing,
            applied.waits.clone(),
        )
        .sweep(scenarios, self.on_failure)
    }

    pub(super) fn forecast_all(&self, applied: &Applied) -> Vec<FailureReport> {
        self.forecast(applied, self.timing, self.scenarios)
    }

    pub(super) fn counts(&self, name: &WorkloadName) -> bool {
        name.is_service() && self.only.is_none_or(|only| name.namespace == only)
    }

    /// Each workload that counts, once for each failure that it is in.
    pub(super) fn rows<'f>(
        &self,
        failures: impl IntoIterator<Item = &'f FailureReport>,
    ) -> impl Iterator<Item = &'f WorkloadReport> {
        failures
            .into_iter()
            .flat_map(|failure| &failure.workloads)
            .filter(|row| self.counts(&row.workload))
    }

    /// The workloads that miss the target.
    pub(super) fn missing<'f>(
        &self,
        failures: impl IntoIterator<Item = &'f FailureReport>,
    ) -> BTreeSet<&'f WorkloadName> {
        let rows = self.rows(failures).filter(|row| !self.limits.allow(row));
        rows.map(|row| &row.workload).collect()
    }
}

/// The workloads, in any namespace, that some failure keeps down for longer in `after`.
pub(super) fn worse_off(
    before: &[FailureReport],
    after: &[FailureReport],
) -> BTreeSet<WorkloadName> {
    let mut worse = BTreeSet::new();
    for (before, after) in before.iter().zip(after) {
        let outages: BTreeMap<_, _> = before
            .workloads
            .iter()
            .map(|row| (&row.workload, row.outage()))
            .collect();
        let is_worse =
            |row: &&WorkloadReport| row.outage() > outages.get(&row.workload).copied().flatten();
        worse.extend(
            after
                .workloads
                .iter()
                .filter(is_worse)
                .map(|row| row.workload.clone()),
        );
    }
    worse
}

//! Forecasts the death of each node and each zone every few minutes, as metrics and Events.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_admission::decide::Rules;
use berth_admission::wording::duration;
use berth_forecast::gate::Limits;
use berth_forecast::outage::{
    FailureKind, FailureReport, Forecaster, Scenario, SyncedWaits, Timing, WorkloadReport,
};
use berth_forecast::report::words;
use berth_scheduler::forecast_settings::ForecastSettings;
use berth_scheduler::needs::{MAX_OUTAGE, MaxOutage};
use berth_scheduler::{ClusterSnapshot, WorkloadName};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::cluster::changes::Changes;
use crate::cluster::events::{About, Notice};
use crate::runner::context::Context;
use crate::runner::job::{Job, JobOutcome};

const INTERVAL: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct ForecastJob {
    /// The workloads that missed their own limit at the last run.
    missing: BTreeSet<WorkloadName>,
}

impl Job<Context> for ForecastJob {
    const PAUSE: Duration = Duration::from_secs(1);

    fn triggers(&self, _: &Context) -> Changes {
        Changes::default()
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let model = &context.model;
        model.changes().listed().await;
        let minor = model.cluster().minor().await;
        let (snapshot, rules) = model.snapshot(Timestamp::now())?;
        let rules = rules.map_err(anyhow::Error::msg)?;
        let settings =
            ForecastSettings::of_chart(rules.configuration.as_ref()).map_err(anyhow::Error::msg)?;
        let timing = Timing::new(&settings, minor);
        let errors = snapshot.unreadable_pods.clone();

        let owners = snapshot.objects.workloads.iter();
        let uids: BTreeMap<WorkloadName, String> = owners
            .map(|(name, owner)| (name.clone(), owner.uid.clone()))
            .collect();
        // A leader that loses its Lease drops this future, which alone would not stop the thread.
        let stopped = CancellationToken::new();
        let _stop_on_drop = stopped.clone().drop_guard();
        let Sweep { worst, notes } =
            tokio::task::spawn_blocking(move || sweep(snapshot, &rules, timing, &stopped)).await?;
        for Worst {
            extent,
            unsurvivable,
            longest,
        } in worst
        {
            context
                .metrics
                .forecast(extent.into(), unsurvivable, longest);
        }
        context
            .metrics
            .forecast_timestamp_seconds
            .set(Timestamp::now().as_second());
        for (name, note) in notes
            .iter()
            .filter(|(name, _)| !self.missing.contains(name))
        {
            let uid = uids.get(name).map_or("", String::as_str);
            context.events.publish(
                About::Workload { name, uid },
                Notice::warning("MaxOutageMissed", note),
            );
        }
        self.missing = notes.into_keys().collect();
        Ok(JobOutcome {
            next_in: Some(INTERVAL),
            errors,
        })
    }
}

#[derive(Default)]
struct Sweep {
    worst: Vec<Worst>,
    /// For each workload that misses its own limit.
    notes: BTreeMap<WorkloadName, String>,
}

/// Of all the failures of one extent.
struct Worst {
    extent: FailureKind,
    unsurvivable: i64,
    longest: i64,
}

fn sweep(
    snapshot: ClusterSnapshot,
    rules: &Rules,
    timing: Timing,
    stopped: &CancellationToken,
) -> Sweep {
    let scenarios = [FailureKind::Node, FailureKind::Zone]
        .map(|extent| (extent, Scenario::each(extent, &snapshot, &rules.set)));
    // Every outage counts that no annotation allows.
    let limits = Limits {
        default_seconds: 0,
        namespaces: snapshot.objects.namespace_needs.clone(),
    };
    let mut forecaster = Forecaster::new(snapshot, rules, timing, SyncedWaits::default());
    let Sweep {
        mut worst,
        mut notes,
    } = Sweep::default();
    for (extent, scenarios) in scenarios {
        let (mut unsurvivable, mut longest) = (0, 0);
        for scenario in &scenarios {
            if stopped.is_cancelled() {
                return Sweep::default();
            }
            let mut failure = forecaster.forecast(scenario);
            failure
                .workloads
                .retain(|workload| workload.down && !limits.allow(workload));
            unsurvivable += i64::from(failure.count(WorkloadReport::stays_down) > 0);
            let outages = failure
                .workloads
                .iter()
                .filter_map(|workload| workload.seconds);
            longest = outages.map(|seconds| seconds.max).fold(longest, i64::max);
            for workload in &failure.workloads {
                if let MaxOutage::Seconds(limit) = limits.of(workload)
                    && limits.are_stated_for(workload)
                {
                    notes
                        .entry(workload.workload.clone())
                        .or_insert_with(|| note(&failure, workload, limit));
                }
            }
        }
        worst.push(Worst {
            extent,
            unsurvivable,
            longest,
        });
    }
    Sweep { worst, notes }
}

/// It leaves out the cause, which may name the workloads of other namespaces.
fn note(failure: &FailureReport, workload: &WorkloadReport, limit: i64) -> String {
    let mut note = format!(
        "If {} fails, it is {}, and its {MAX_OUTAGE} is {}. It {}.",
        failure.title(),
        words::state(workload),
        duration(limit),
        words::loss(workload)
    );
    if let Some(fix) = &workload.fix {
        note += &format!(" To fix it, {fix}.");
    }
    note
}

#[cfg(test)]
mod tests {
    use berth_admission::fixtures::{node_object, pod};
    use berth_scheduler::fixtures::snapshot;

    use super::*;

    #[test]
    fn a_sweep_that_is_stopped_gives_no_figure() {
        let stopped = CancellationToken::new();
        let run = || {
            let timing = Timing::new(&ForecastSettings::default(), None);
            let cluster = snapshot(&[node_object("a", ""), pod("")], &Rules::default());
            sweep(cluster, &Rules::default(), timing, &stopped).worst
        };
        assert_eq!(run()[0].unsurvivable, 1);
        stopped.cancel();
        assert!(run().is_empty());
    }
}

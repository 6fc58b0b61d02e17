//! Forecasts the death of each node and each zone every few minutes, as metrics.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Shift;
use crate::domain::forecast::{Extent, Forecaster, Outcome, Scenario, Timing};
use crate::metrics::ControllerMetrics;
use crate::ops::forecast::Reading;
use crate::ops::rules;

const INTERVAL: Duration = Duration::from_secs(300);
const RETRY: Duration = Duration::from_secs(30);

pub(super) async fn run(shift: &Shift) {
    loop {
        let pause = match once(shift).await {
            Ok(()) => INTERVAL,
            Err(error) => {
                shift.failed("forecast", error);
                RETRY
            }
        };
        tokio::time::sleep(pause).await;
    }
}

async fn once(shift: &Shift) -> anyhow::Result<()> {
    let cluster = &shift.replica.cluster;
    let rules = rules::installed(cluster)
        .await
        .map_err(anyhow::Error::msg)?;
    let reading = Reading::of_cluster(
        cluster,
        Ok(rules),
        false,
        cluster.default_namespace(),
        || {},
    )
    .await?;
    anyhow::ensure!(reading.errors.is_empty(), "{}", reading.errors.join("; "));
    let metrics = Arc::clone(&shift.metrics);
    Ok(tokio::task::spawn_blocking(move || sweep(reading, &metrics)).await?)
}

fn sweep(reading: Reading, metrics: &ControllerMetrics) {
    let Reading {
        world,
        rules,
        waits,
        minor,
        ..
    } = reading;
    let scenarios = [Extent::Node, Extent::Zone]
        .map(|extent| (extent, Scenario::each(extent, &world, &rules.set)));
    let mut forecaster = Forecaster::new(world, &rules, Timing::defaults(minor), waits);
    for (extent, scenarios) in scenarios {
        let (mut unsurvivable, mut longest) = (0, 0);
        for scenario in &scenarios {
            let failure = forecaster.forecast(scenario);
            let for_good = failure.count(|workload| {
                workload.outage() == Some(i64::MAX) && workload.outcome != Outcome::Unknown
            });
            unsurvivable += i64::from(for_good > 0);
            let outages = failure
                .workloads
                .iter()
                .filter_map(|workload| workload.outage());
            longest = outages
                .filter(|seconds| *seconds < i64::MAX)
                .fold(longest, i64::max);
        }
        metrics.forecast(extent.noun(), unsurvivable, longest);
    }
    metrics.forecast_time.set(Timestamp::now().as_second());
}

//! Taints dead nodes at once, so that their pods don't wait for Kubernetes' queue.

use std::collections::HashMap;
use std::time::Duration;

use berth_forecast::fast_eviction::{FastEviction, Thresholds, taint_patch};
use berth_forecast::outage::Timing;
use berth_scheduler::NodeInfo;
use berth_scheduler::forecast_settings::ForecastSettings;
use berth_scheduler::lease::ApiServerClock;
use berth_scheduler::lease::NodeLease;
use futures::StreamExt;
use jiff::Timestamp;

use crate::cluster::changes::Changes;
use crate::cluster::events::{About, Notice};
use crate::cluster::nodes;
use crate::runner::context::Context;
use crate::runner::job::{Job, JobOutcome};
use crate::runner::steady_clock;

const NOTE: &str = "Added the unreachable NoExecute taint ahead of Kubernetes' queue, so its pods' waits start now";

#[derive(Default)]
pub struct FastEvictionJob {
    rule: FastEviction,
    clock: ApiServerClock,
}

impl Job<Context> for FastEvictionJob {
    const PAUSE: Duration = Duration::from_millis(250);

    fn triggers(&self, context: &Context) -> Changes {
        let cache = &context.model.cache;
        Changes::from_iter([
            cache.nodes().changes(),
            cache.node_leases().changes(),
            cache.configurations().changes(),
        ])
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let cache = &context.model.cache;
        let (all, leases) = (cache.nodes().current()?, cache.node_leases().current()?);
        let mut nodes = Vec::new();
        for (name, node) in all.iter() {
            // The limits can't be judged without it.
            nodes.push(
                node.as_ref()
                    .as_ref()
                    .map_err(|cause| anyhow::anyhow!("node {name} can't be read: {cause}"))?,
            );
        }
        let leases: HashMap<&str, &NodeLease> = leases
            .values()
            .map(|lease| (lease.node.as_str(), &**lease))
            .collect();
        let Some(now) = self
            .clock
            .read(leases.values().copied(), steady_clock::now())
        else {
            return Ok(JobOutcome::default());
        };
        let silence = |name: &str| leases.get(name)?.silence(now);
        let held_before = self.rule.held_back();
        let due = self
            .rule
            .nodes_to_taint(&nodes, silence, now, thresholds(context)?);
        if self.rule.held_back() > held_before {
            tracing::info!(
                nodes = self.rule.held_back(),
                "left to Kubernetes' queue, as too many nodes are silent or this leader is new"
            );
        }
        Ok(JobOutcome {
            errors: taint_all(context, &due, now).await,
            next_in: nodes
                .iter()
                .any(|info| !info.node.ready)
                .then_some(Duration::from_secs(1)),
        })
    }
}

fn thresholds(context: &Context) -> anyhow::Result<Thresholds> {
    let configurations = context.model.cache.readable_configurations()?;
    let own = configurations
        .iter()
        .rfind(|configuration| configuration.pods_entry().is_some());
    let settings = ForecastSettings::of_chart(own).map_err(anyhow::Error::msg)?;
    let timing = Timing::new(&settings, None);
    Ok(Thresholds::new(
        timing.node_monitor_grace_period_seconds,
        timing.node_monitor_period_seconds,
    ))
}

/// Returns the errors.
async fn taint_all(context: &Context, due: &[&NodeInfo], now: Timestamp) -> Vec<String> {
    let taint = async |info: &&NodeInfo| {
        let name = &info.node.name;
        match nodes::edit(context.model.cluster(), name, &|view| {
            taint_patch(view, info, now)
        })
        .await
        {
            Ok(false) => None,
            Ok(true) => {
                context.metrics.nodes_tainted_early.inc();
                context
                    .events
                    .publish(About::Node(name), Notice::warning("TaintedEarly", NOTE));
                None
            }
            Err(error) => Some(format!("node {name}: {error}")),
        }
    };
    let results =
        futures::stream::iter(due.iter().map(taint)).buffer_unordered(nodes::CONCURRENT_WRITES);
    results
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .flatten()
        .collect()
}

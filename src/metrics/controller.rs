//! The controller's own metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Metrics;
use super::registry::{Labelled, register};

pub struct ControllerMetrics {
    registry: Registry,
    pub leader: Gauge,
    pub pools_draining: Gauge,
    pub pools_stuck: Gauge,
    pub pods_remaining: Gauge,
    pub pods_mended: Counter,
    pub nodes_tainted_early: Counter,
    pub forecast_time: Gauge,
    failures: Labelled<Counter, 1>,
    unsurvivable: Labelled<Gauge, 1>,
    longest_outage: Labelled<Gauge, 1>,
}

impl ControllerMetrics {
    pub fn new(shared: &Metrics, jobs: impl Iterator<Item = &'static str>) -> Self {
        let mut registry = Registry::with_prefix("berth");
        let r = &mut registry;
        r.register(
            "stale_watches",
            "Watches that have failed and not yet listed again",
            shared.stale_watches.clone(),
        );
        r.register(
            "log_lines_dropped",
            "Log lines lost because nothing read them in time",
            shared.log_lines_dropped.clone(),
        );
        let metrics = Self {
            leader: register(
                r,
                "controller_leader",
                "1 while this controller holds the Lease",
            ),
            pools_draining: register(
                r,
                "pools_draining",
                "Pools that are to be drained, and are not yet",
            ),
            pools_stuck: register(
                r,
                "pools_stuck",
                "Those of them that won't finish by themselves",
            ),
            pods_remaining: register(
                r,
                "drain_pods_remaining",
                "Pods that have yet to leave those pools",
            ),
            pods_mended: register(
                r,
                "pods_mended",
                "Running pods that the job sync has patched",
            ),
            nodes_tainted_early: register(
                r,
                "nodes_tainted_early",
                "Dead nodes that the job fast-eviction has tainted",
            ),
            forecast_time: register(
                r,
                "forecast_timestamp_seconds",
                "When the last forecast was made",
            ),
            failures: register(
                r,
                "job_failures",
                "Errors of a job, or of one pod, node or pool in it",
            ),
            unsurvivable: register(
                r,
                "forecast_unsurvivable",
                "Nodes or zones whose failure would leave a workload down until someone acts",
            ),
            longest_outage: register(
                r,
                "forecast_longest_outage_seconds",
                "The longest outage that would end by itself",
            ),
            registry,
        };
        for job in jobs {
            metrics.failures.get_or_create_owned(&[("job_name", job)]);
        }
        metrics.stand_down();
        metrics
    }

    /// Only the leader's figures are current.
    pub fn stand_down(&self) {
        for gauge in [
            &self.pools_draining,
            &self.pools_stuck,
            &self.pods_remaining,
            &self.forecast_time,
        ] {
            gauge.set(0);
        }
        for extent in ["node", "zone"] {
            self.forecast(extent, 0, 0);
        }
    }

    pub fn failed(&self, job: &'static str) {
        self.failures.get_or_create(&[("job_name", job)]).inc();
    }

    pub fn forecast(&self, extent: &'static str, unsurvivable: i64, longest_outage: i64) {
        self.unsurvivable
            .get_or_create(&[("extent", extent)])
            .set(unsurvivable);
        self.longest_outage
            .get_or_create(&[("extent", extent)])
            .set(longest_outage);
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string can't fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

//! The controller's own metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;

use super::Metrics;
use super::declare::{self, Labelled, metrics};

metrics! {
    pub struct ControllerMetrics {
        /// 1 while this controller holds the Lease
        pub controller_leader: Gauge,
        /// Pools that are to be drained, and are not yet
        pub pools_draining: Gauge,
        /// Those of them that won't finish by themselves
        pub pools_stuck: Gauge,
        /// Pods that have yet to leave those pools
        pub drain_pods_remaining: Gauge,
        /// Running pods that the job sync has patched
        pub pods_mended: Counter,
        /// Dead nodes that the job fast-eviction has tainted
        pub nodes_tainted_early: Counter,
        /// Nodes that answer this replica's probes
        pub nodes_answering: Gauge,
        /// Live nodes that don't, so that only Kubernetes' mark shows their death
        pub nodes_not_answering: Gauge,
        /// Nodes that have failed both signals
        pub nodes_silent: Gauge,
        /// 1 while most nodes seem dead or a watch is stale, so that early-replacement holds back
        pub early_replacement_braked: Gauge,
        /// Pods of silent nodes that have been surged
        pub pods_replaced_early: Counter,
        /// Surged pods that have been given back to their ReplicaSet
        pub pods_given_back: Counter,
        /// Reviews of other tools' evictions that this replica has answered
        evictions: Labelled<Counter, 1>,
        /// Handshakes that failed on the port for those reviews
        tls_handshake_failures: Counter,
        /// Pods that are surged, other than by a drain of Berth's
        pub surged_pods: Gauge,
        /// How long the oldest of those surges has lasted
        pub longest_surge_seconds: Gauge,
        /// When the last forecast was made
        pub forecast_timestamp_seconds: Gauge,
        /// Errors of a job, or of one pod, node or pool in it
        job_failures: Labelled<Counter, 1>,
        /// Nodes or zones whose failure would leave a workload down until someone acts
        forecast_unsurvivable: Labelled<Gauge, 1>,
        /// The longest outage that would end by itself
        forecast_longest_outage_seconds: Labelled<Gauge, 1>,
        /// Watches that have failed and not yet listed again
        stale_watches: Gauge,
        /// Log lines lost because nothing read them in time
        log_lines_dropped: Counter,
    }
}

impl ControllerMetrics {
    pub fn new(shared: &Metrics, jobs: impl Iterator<Item = &'static str>) -> Self {
        let metrics = Self {
            stale_watches: shared.stale_watches.clone(),
            log_lines_dropped: shared.log_lines_dropped.clone(),
            tls_handshake_failures: shared.tls_handshake_failures.clone(),
            ..Self::default()
        };
        for job in jobs {
            metrics
                .job_failures
                .get_or_create_owned(&[("job_name", job)]);
        }
        for outcome in ["passed", "warned", "held", "rejected"] {
            metrics
                .evictions
                .get_or_create_owned(&[("outcome", outcome)]);
        }
        metrics.stand_down();
        metrics
    }

    pub fn reviewed_eviction(&self, outcome: &'static str) {
        self.evictions.get_or_create(&[("outcome", outcome)]).inc();
    }

    /// Only the leader's figures are current.
    pub fn stand_down(&self) {
        for gauge in [
            &self.pools_draining,
            &self.pools_stuck,
            &self.drain_pods_remaining,
            &self.forecast_timestamp_seconds,
            &self.surged_pods,
            &self.longest_surge_seconds,
        ] {
            gauge.set(0);
        }
        for extent in ["node", "zone"] {
            self.forecast(extent, 0, 0);
        }
    }

    pub fn failed(&self, job: &'static str) {
        self.job_failures.get_or_create(&[("job_name", job)]).inc();
    }

    pub fn forecast(&self, extent: &'static str, unsurvivable: i64, longest_outage: i64) {
        self.forecast_unsurvivable
            .get_or_create(&[("extent", extent)])
            .set(unsurvivable);
        self.forecast_longest_outage_seconds
            .get_or_create(&[("extent", extent)])
            .set(longest_outage);
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        declare::encode(&self.registry())
    }
}

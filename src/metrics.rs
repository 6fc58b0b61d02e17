//! The Prometheus metrics. Every label has a fixed set of values, and every series is made at the
//! start, so that counting takes no lock and an alert sees a zero rather than nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::Registry;

use crate::domain::admission::{ReviewOutcome, Verdict};
use crate::domain::decide::Reason;
use crate::domain::policy::Kind;

#[derive(Clone, Copy, Debug)]
pub enum Call {
    PodCreate,
    PodUpdate,
    NodeCreate,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    Malformed,
    TooLarge,
    TooSlow,
    Overloaded,
    NotReady,
    NamespaceUnknown,
}

#[derive(Clone, Copy, Debug)]
pub enum Reloadable {
    Policy,
    Certificate,
}

/// What Berth asks of the API server.
#[derive(Clone, Copy, Debug)]
pub enum Activity {
    Watch,
    NamespaceRead,
    StatusWrite,
    NodeWrite,
    CertificateWrite,
}

pub struct Metrics {
    registry: Registry,
    admissions: Vec<Counter>,
    reasons: Vec<Counter>,
    rejections: Vec<Counter>,
    reloads: Vec<Counter>,
    reload_failing: Vec<Gauge>,
    resources: Vec<Gauge>,
    api_calls: Vec<Counter>,
    duration: Latency,
    pub handshake_failures: Counter,
    pub connections: Gauge,
    pub connections_shed: Counter,
    pub certificate_expiry: Gauge,
    pub ready: Gauge,
}

type LabelValues<'a> = (&'static str, &'a [&'static str]);

/// One series for each combination of values, the last label varying fastest.
fn series<M>(registry: &mut Registry, name: &str, help: &str, labels: &[LabelValues<'_>]) -> Vec<M>
where
    M: Clone + Default + EncodeMetric + TypedMetric + Send + Sync + std::fmt::Debug + 'static,
{
    let family = Family::<Vec<(&'static str, &'static str)>, M>::default();
    let mut sets = vec![Vec::new()];
    for (label, values) in labels {
        sets = sets
            .iter()
            .flat_map(|set| {
                values
                    .iter()
                    .map(|value| [set.as_slice(), &[(*label, *value)]].concat())
            })
            .collect();
    }
    registry.register(name, help, family.clone());
    sets.iter()
        .map(|set| family.get_or_create_owned(set))
        .collect()
}

fn single<M: prometheus_client::registry::Metric + Clone + Default>(
    registry: &mut Registry,
    name: &str,
    help: &str,
) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("berth");
        let r = &mut registry;
        r.register(
            "build",
            "The running version",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        let calls = (
            "call",
            &["pod_create", "pod_update", "node_create", "other"][..],
        );
        let reasons: Vec<_> = Reason::ALL.iter().map(|reason| reason.label()).collect();
        let causes = [
            "malformed",
            "too_large",
            "too_slow",
            "overloaded",
            "not_ready",
            "namespace_unknown",
        ];
        let source = ("source", &["policy", "certificate"][..]);
        let result = ("result", &["success", "failure"][..]);
        let activities = [
            "watch",
            "namespace_read",
            "status_write",
            "node_write",
            "certificate_write",
        ];
        let resources = [
            ("kind", &Kind::BOTH.map(Kind::name)[..]),
            ("state", &["valid", "invalid"][..]),
        ];
        Self {
            admissions: series(
                r,
                "admissions",
                "Reviews answered",
                &[calls, ("outcome", &ReviewOutcome::LABELS)],
            ),
            reasons: series(
                r,
                "reasons",
                "Things left alone, warned of or refused",
                &[("reason", &reasons)],
            ),
            rejections: series(
                r,
                "rejected_requests",
                "Requests answered with an HTTP error",
                &[("cause", &causes)],
            ),
            reloads: series(
                r,
                "reloads",
                "Loads of a changed policy or certificate",
                &[source, result],
            ),
            reload_failing: series(
                r,
                "reload_failing",
                "1 while the last load failed and an older one serves",
                &[source],
            ),
            resources: series(r, "resources", "Policies and pools known", &resources),
            api_calls: series(
                r,
                "api_calls",
                "Calls to the API server",
                &[("activity", &activities), result],
            ),
            duration: single(
                r,
                "admission_duration_seconds",
                "Time from a request's headers to its answer",
            ),
            handshake_failures: single(
                r,
                "tls_handshake_failures",
                "Failed TLS handshakes, as a wrong caBundle causes",
            ),
            connections: single(r, "connections", "Open connections to the webhook"),
            connections_shed: single(
                r,
                "connections_shed",
                "Connections closed for being slow, idle or too many",
            ),
            certificate_expiry: single(
                r,
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
            ),
            ready: single(r, "ready", "1 while this replica is ready"),
            registry,
        }
    }
}

impl Metrics {
    pub fn answered(&self, call: Call, verdict: &Verdict, took: Duration) {
        self.admissions[call as usize * ReviewOutcome::LABELS.len() + verdict.outcome() as usize]
            .inc();
        for note in &verdict.notes {
            self.reasons[note.reason as usize].inc();
        }
        self.duration.observe(took);
    }

    /// Returns how many there have been for this cause.
    pub fn rejected(&self, rejection: Rejection) -> u64 {
        self.rejections[rejection as usize].inc() + 1
    }

    pub fn reloaded(&self, source: Reloadable, succeeded: bool) {
        self.reloads[source as usize * 2 + usize::from(!succeeded)].inc();
        self.reload_failing[source as usize].set((!succeeded).into());
    }

    pub fn called(&self, activity: Activity, succeeded: bool) {
        self.api_calls[activity as usize * 2 + usize::from(!succeeded)].inc();
    }

    pub fn know(&self, kind: Kind, valid: usize, invalid: usize) {
        for (gauge, count) in self.resources[kind as usize * 2..]
            .iter()
            .zip([valid, invalid])
        {
            gauge.set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string can't fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

const BUCKET_MICROS: [u64; 12] = [
    25,
    50,
    100,
    250,
    500,
    1_000,
    5_000,
    25_000,
    100_000,
    500_000,
    2_000_000,
    u64::MAX,
];

/// A histogram of atomics, since the library's takes a lock for each observation.
#[derive(Clone, Debug, Default)]
struct Latency(Arc<(AtomicU64, [AtomicU64; BUCKET_MICROS.len()])>);

impl Latency {
    fn observe(&self, took: Duration) {
        let (sum, buckets) = &*self.0;
        let nanos = u64::try_from(took.as_nanos()).unwrap_or(u64::MAX);
        sum.fetch_add(nanos, Relaxed);
        buckets[BUCKET_MICROS.partition_point(|bound| *bound < nanos.div_ceil(1000))]
            .fetch_add(1, Relaxed);
    }
}

impl EncodeMetric for Latency {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> std::fmt::Result {
        let (sum, buckets) = &*self.0;
        let bound = |micros: u64| {
            if micros == u64::MAX {
                f64::MAX
            } else {
                micros as f64 / 1e6
            }
        };
        let buckets: Vec<_> = BUCKET_MICROS
            .into_iter()
            .map(bound)
            .zip(buckets.iter().map(|b| b.load(Relaxed)))
            .collect();
        let count = buckets.iter().map(|(_, count)| count).sum();
        encoder.encode_histogram::<NoLabelSet>(
            sum.load(Relaxed) as f64 / 1e9,
            count,
            &buckets,
            None,
        )
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}

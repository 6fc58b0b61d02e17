//! Each metric's name and meaning, and the events that count towards it.

use std::time::Duration;

use berth_admission::decide::Reason;
use berth_admission::policy::Kind;
use berth_admission::review::{ReviewOutcome, Verdict};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};
use strum::IntoEnumIterator;

use super::labels::{Activity, Call, Rejection, Reloadable};

/// A metric with `N` labels, whose values are fixed in the code.
pub(super) type Labelled<M, const N: usize> = Family<[(&'static str, &'static str); N], M>;

const BUCKET_SECONDS: [f64; 11] = [
    0.000_025, 0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.005, 0.025, 0.1, 0.5, 2.0,
];

pub struct Metrics {
    registry: Registry,
    admissions: Labelled<Counter, 2>,
    reasons: Labelled<Counter, 1>,
    rejections: Labelled<Counter, 1>,
    reloads: Labelled<Counter, 2>,
    reload_failing: Labelled<Gauge, 1>,
    resources: Labelled<Gauge, 2>,
    api_calls: Labelled<Counter, 2>,
    duration: Histogram,
    pub handshake_failures: Counter,
    pub connections: Gauge,
    pub connections_shed: Counter,
    pub certificate_expiry: Gauge,
    pub certificate_lifetime: Gauge,
    pub ready: Gauge,
    pub stale_watches: Gauge,
    pub log_lines_dropped: Counter,
}

pub(super) fn register<M: Metric + Clone + Default>(
    registry: &mut Registry,
    name: &str,
    help: &str,
) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn register_duration(registry: &mut Registry) -> Histogram {
    let histogram = Histogram::new(BUCKET_SECONDS);
    let help = "Time from a request's headers to its answer";
    registry.register("admission_duration_seconds", help, histogram.clone());
    histogram
}

fn result(succeeded: bool) -> (&'static str, &'static str) {
    ("result", if succeeded { "success" } else { "failure" })
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("berth");
        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The running version", version);
        let r = &mut registry;
        let metrics = Self {
            admissions: register(r, "admissions", "Reviews answered"),
            reasons: register(r, "reasons", "Things left alone, warned of or refused"),
            rejections: register(
                r,
                "rejected_requests",
                "Requests answered with an HTTP error",
            ),
            reloads: register(r, "reloads", "Loads of a changed policy or certificate"),
            reload_failing: register(
                r,
                "reload_failing",
                "1 while the last load failed and an older one serves",
            ),
            resources: register(r, "resources", "Policies and pools known"),
            api_calls: register(r, "api_calls", "Calls to the API server"),
            duration: register_duration(r),
            handshake_failures: register(
                r,
                "tls_handshake_failures",
                "Failed TLS handshakes, as a wrong caBundle causes",
            ),
            connections: register(r, "connections", "Open connections to the webhook"),
            connections_shed: register(
                r,
                "connections_shed",
                "Connections closed for being slow, idle or too many",
            ),
            certificate_expiry: register(
                r,
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
            ),
            certificate_lifetime: register(
                r,
                "certificate_lifetime_seconds",
                "How long it is valid in all",
            ),
            ready: register(r, "ready", "1 while this replica is ready"),
            stale_watches: register(
                r,
                "stale_watches",
                "Watches that have failed and not yet listed again",
            ),
            log_lines_dropped: register(
                r,
                "log_lines_dropped",
                "Log lines lost because nothing read them in time",
            ),
            registry,
        };
        metrics.start_every_series();
        metrics
    }
}

impl Metrics {
    fn start_every_series(&self) {
        for call in Call::iter() {
            for outcome in ReviewOutcome::iter() {
                self.admissions(call, outcome);
            }
        }
        for reason in Reason::iter() {
            self.reasons(reason);
        }
        for cause in Rejection::iter() {
            self.rejections(cause);
        }
        for kind in Kind::BOTH {
            self.know(kind, 0, 0);
        }
        for succeeded in [true, false] {
            for source in Reloadable::iter() {
                self.reload_failing(source);
                self.reloads(source, succeeded);
            }
            for activity in Activity::iter() {
                self.api_calls(activity, succeeded);
            }
        }
    }

    fn admissions(&self, call: Call, outcome: ReviewOutcome) -> Counter {
        self.admissions
            .get_or_create_owned(&[("call", call.into()), ("outcome", outcome.into())])
    }

    fn reasons(&self, reason: Reason) -> Counter {
        self.reasons
            .get_or_create_owned(&[("reason", reason.into())])
    }

    fn rejections(&self, cause: Rejection) -> Counter {
        self.rejections
            .get_or_create_owned(&[("cause", cause.into())])
    }

    fn reloads(&self, source: Reloadable, succeeded: bool) -> Counter {
        self.reloads
            .get_or_create_owned(&[("source", source.into()), result(succeeded)])
    }

    fn reload_failing(&self, source: Reloadable) -> Gauge {
        self.reload_failing
            .get_or_create_owned(&[("source", source.into())])
    }

    fn api_calls(&self, activity: Activity, succeeded: bool) -> Counter {
        self.api_calls
            .get_or_create_owned(&[("activity", activity.into()), result(succeeded)])
    }

    pub fn answered(&self, call: Call, verdict: &Verdict, took: Duration) {
        self.admissions(call, verdict.outcome()).inc();
        for note in &verdict.notes {
            self.reasons(note.reason).inc();
        }
        self.duration.observe(took.as_secs_f64());
    }

    /// Returns how many there have been for this cause.
    pub fn rejected(&self, cause: Rejection) -> u64 {
        self.rejections(cause).inc() + 1
    }

    pub fn reloaded(&self, source: Reloadable, succeeded: bool) {
        self.reloads(source, succeeded).inc();
        self.reload_failing(source).set(i64::from(!succeeded));
    }

    pub fn called(&self, activity: Activity, succeeded: bool) {
        self.api_calls(activity, succeeded).inc();
    }

    pub fn know(&self, kind: Kind, valid: usize, invalid: usize) {
        for (state, count) in [("valid", valid), ("invalid", invalid)] {
            self.resources
                .get_or_create(&[("kind", kind.name()), ("state", state)])
                .set(count.try_into().unwrap_or(i64::MAX));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_makes_no_series_that_was_not_there_at_zero() {
        let metrics = Metrics::default();
        let at_start = metrics.encode();
        metrics.answered(Call::Other, &Verdict::default(), Duration::from_micros(25));
        metrics.rejected(Rejection::NamespaceUnknown);
        metrics.reloaded(Reloadable::Certificate, false);
        metrics.called(Activity::CertificateWrite, false);
        metrics.know(Kind::Pool, 0, 1);
        let counted = metrics.encode();
        for series in [
            r#"berth_admissions_total{call="other",outcome="unchanged"}"#,
            r#"berth_admission_duration_seconds_bucket{le="0.000025"}"#,
            r#"berth_admission_duration_seconds_bucket{le="+Inf"}"#,
            r#"berth_rejected_requests_total{cause="namespace_unknown"}"#,
            r#"berth_reloads_total{source="certificate",result="failure"}"#,
            r#"berth_reload_failing{source="certificate"}"#,
            r#"berth_api_calls_total{activity="certificate_write",result="failure"}"#,
            r#"berth_resources{kind="BerthPool",state="invalid"}"#,
        ] {
            assert!(at_start.contains(&format!("{series} 0\n")), "{series}");
            assert!(counted.contains(&format!("{series} 1\n")), "{series}");
        }
        assert_eq!(at_start.lines().count(), counted.lines().count());
    }
}

//! Each metric's name and meaning, and the events that count towards it.

use std::time::Duration;

use berth_admission::decide::Reason;
use berth_admission::policy::Kind;
use berth_admission::review::{ReviewOutcome, Verdict};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use strum::IntoEnumIterator;

use super::declare::{self, Labelled, metrics};
use super::labels::{Activity, Call, Rejection, Reloadable};

const BUCKET_SECONDS: [f64; 11] = [
    0.000_025, 0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.005, 0.025, 0.1, 0.5, 2.0,
];

metrics! {
    pub struct Metrics {
        /// Reviews answered
        admissions: Labelled<Counter, 2>,
        /// Things left alone, warned of or refused
        reasons: Labelled<Counter, 1>,
        /// Requests answered with an HTTP error
        rejected_requests: Labelled<Counter, 1>,
        /// Loads of a changed policy or certificate
        reloads: Labelled<Counter, 2>,
        /// 1 while the last load failed and an older one serves
        reload_failing: Labelled<Gauge, 1>,
        /// Policies and pools known
        resources: Labelled<Gauge, 2>,
        /// Calls to the API server
        api_calls: Labelled<Counter, 2>,
        /// Failed TLS handshakes, as a wrong caBundle causes
        pub tls_handshake_failures: Counter,
        /// Open connections to the webhook
        pub connections: Gauge,
        /// Connections closed for being slow, idle or too many
        pub connections_shed: Counter,
        /// When the serving certificate expires
        pub certificate_expiry_timestamp_seconds: Gauge,
        /// How long it is valid in all
        pub certificate_lifetime_seconds: Gauge,
        /// 1 while this replica is ready
        pub ready: Gauge,
        /// Watches that have failed and not yet listed again
        pub stale_watches: Gauge,
        /// Log lines lost because nothing read them in time
        pub log_lines_dropped: Counter,
        /// Time from a request's headers to its answer
        admission_duration_seconds: Histogram = Histogram::new(BUCKET_SECONDS),
    }
}

fn result(succeeded: bool) -> (&'static str, &'static str) {
    ("result", if succeeded { "success" } else { "failure" })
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
            for state in ["valid", "invalid"] {
                self.resources
                    .get_or_create_owned(&[("kind", kind.name()), ("state", state)]);
            }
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
        self.rejected_requests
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
        self.admission_duration_seconds.observe(took.as_secs_f64());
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
        self.start_every_series();
        let mut registry = self.registry();
        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The running version", version);
        declare::encode(&registry)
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

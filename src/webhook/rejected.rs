//! A request that gets an HTTP error rather than a verdict.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use berth_admission::review::Malformed;
use berth_admission::wording::clipped;
use berth_admission::wording::printable;

use super::body;
use crate::metrics::Metrics;
use crate::metrics::Rejection;

pub struct Rejected {
    pub cause: Rejection,
    pub reason: String,
}

impl Rejected {
    pub fn namespace_unknown(error: impl ToString) -> Self {
        let Self { cause, reason } = Rejection::NamespaceUnknown.into();
        Self {
            cause,
            reason: format!("{reason}: {}", clipped(&error.to_string(), 300)),
        }
    }

    pub fn respond(&self, metrics: &Metrics) -> Response {
        let count = metrics.rejected(self.cause);
        let reason = printable(&self.reason);
        // Ever more rarely, so that a flood can't fill the log.
        if count.is_power_of_two() {
            tracing::warn!(count, "rejected a request: {reason}");
        }
        (self.status(), format!("{reason}\n")).into_response()
    }

    pub fn status(&self) -> StatusCode {
        match self.cause {
            Rejection::Malformed => StatusCode::BAD_REQUEST,
            Rejection::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Rejection::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Rejection::Overloaded | Rejection::NotReady | Rejection::NamespaceUnknown => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        }
    }
}

impl From<Malformed> for Rejected {
    fn from(error: Malformed) -> Self {
        Self {
            cause: Rejection::Malformed,
            reason: error.to_string(),
        }
    }
}

impl From<Rejection> for Rejected {
    fn from(cause: Rejection) -> Self {
        let reason = match cause {
            Rejection::Malformed => "the body ended early".into(),
            Rejection::TooLarge => format!("the body is over {} MiB", body::MAX_BYTES >> 20),
            Rejection::TooSlow => format!("the body took over {:?} to arrive", body::DEADLINE),
            Rejection::Overloaded => "too many large bodies are in flight".into(),
            Rejection::NotReady => "the policies have not loaded yet".into(),
            Rejection::NamespaceUnknown => "the labels of the pod's namespace can't be read".into(),
        };
        Self { cause, reason }
    }
}

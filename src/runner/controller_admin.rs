//! The controller's probes and metrics.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;

use super::context::Context;
use super::heartbeats::Heartbeats;

fn liveness(heartbeats: &Heartbeats, now: Instant) -> (StatusCode, String) {
    match heartbeats.stopped(now) {
        None => (StatusCode::OK, "ok\n".into()),
        Some(name) => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the loop {name} has stopped\n"),
        ),
    }
}

/// A standby is ready too, or a rollout would wait for a Lease that the old pod holds.
pub async fn serve_admin(listener: TcpListener, context: Arc<Context>) {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let heartbeats = context.heartbeats.clone();
    let metrics = async move || {
        // Read now, so that it is true even just after a freeze.
        context
            .metrics
            .leader
            .set(context.lease.good_until().is_some().into());
        ([(CONTENT_TYPE, format)], context.metrics.encode())
    };
    let router = Router::new()
        .route(
            "/livez",
            get(async move || liveness(&heartbeats, Instant::now())),
        )
        .route("/readyz", get(async || "ok\n"))
        .route("/metrics", get(metrics));
    if let Err(error) = axum::serve(listener, router).await {
        tracing::error!("the admin port has failed: {error}");
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn livez_fails_once_a_loop_is_late_and_names_it() {
        let heartbeats = Heartbeats::default();
        let after = |seconds| liveness(&heartbeats, Instant::now() + Duration::from_secs(seconds));
        let (drain, sync) = (heartbeats.register("drain"), heartbeats.register("sync"));
        drain.next_within(Duration::from_secs(600));
        sync.next_within(Duration::from_secs(10));
        assert_eq!(after(60).0, StatusCode::OK);
        assert_eq!(
            after(80),
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "the loop sync has stopped\n".into()
            )
        );
        drop(sync);
        assert_eq!(after(80).0, StatusCode::OK);
    }
}

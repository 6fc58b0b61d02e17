//! The controller's probes and metrics.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::metrics::ControllerMetrics;

/// A standby is ready too, or a rollout would wait for a Lease that the old pod holds.
pub async fn serve_admin(listener: TcpListener, metrics: Arc<ControllerMetrics>) {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let router = Router::new()
        .route("/livez", get(async || "ok\n"))
        .route("/readyz", get(async || "ok\n"))
        .route(
            "/metrics",
            get(async move || ([(CONTENT_TYPE, format)], metrics.encode())),
        );
    if let Err(error) = axum::serve(listener, router).await {
        tracing::error!("the admin port has failed: {error}");
    }
}

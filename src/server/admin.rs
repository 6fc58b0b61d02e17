//! Probes and metrics, over plain HTTP.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::reconcile::live::Live;

pub fn router(live: Arc<Live>) -> Router {
    Router::new()
        .route("/livez", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .fallback(async || {
            (
                StatusCode::NOT_FOUND,
                "this port serves /livez, /readyz and /metrics\n",
            )
        })
        .with_state(live)
}

async fn ready(State(live): State<Arc<Live>>) -> impl IntoResponse {
    match live.unready_reason() {
        None => (StatusCode::OK, "ok\n".into()),
        Some(reason) => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("not ready: {reason}\n"),
        ),
    }
}

async fn metrics(State(live): State<Arc<Live>>) -> impl IntoResponse {
    live.metrics
        .ready
        .set(live.unready_reason().is_none().into());
    (
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        live.metrics.encode(),
    )
}

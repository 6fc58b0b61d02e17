//! Probes and metrics, over plain HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::runtime::Handle;

use crate::webhook::serving_state::ServingState;

/// Within the liveness probe's timeout.
const ANSWER_TIME: Duration = Duration::from_secs(3);
const STUCK: &str = "the thread that answers reviews is stuck";

/// `requests` is the runtime that answers reviews.
pub fn router(live: Arc<ServingState>, requests: Handle) -> Router {
    let alive = {
        let requests = requests.clone();
        move || alive(requests.clone())
    };
    Router::new()
        .route("/livez", get(alive))
        .route("/readyz", get(move |live| ready(live, requests.clone())))
        .route("/metrics", get(metrics))
        .fallback(async || {
            (
                StatusCode::NOT_FOUND,
                "this port serves /livez, /readyz and /metrics\n",
            )
        })
        .with_state(live)
}

async fn answers(requests: &Handle) -> bool {
    matches!(
        tokio::time::timeout(ANSWER_TIME, requests.spawn(async {})).await,
        Ok(Ok(()))
    )
}

async fn alive(requests: Handle) -> (StatusCode, String) {
    if answers(&requests).await {
        return (StatusCode::OK, "ok\n".into());
    }
    (StatusCode::SERVICE_UNAVAILABLE, format!("{STUCK}\n"))
}

async fn ready(State(live): State<Arc<ServingState>>, requests: Handle) -> (StatusCode, String) {
    let reason = if answers(&requests).await {
        live.unready_reason()
    } else {
        Some(STUCK)
    };
    match reason {
        None => (StatusCode::OK, "ok\n".into()),
        Some(reason) => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("not ready: {reason}\n"),
        ),
    }
}

async fn metrics(State(live): State<Arc<ServingState>>) -> impl IntoResponse {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stuck_request_thread_fails_both_probes() {
        let requests = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .build()
            .unwrap();
        let handle = requests.handle().clone();
        assert_eq!(alive(handle.clone()).await.0, StatusCode::OK);
        let (release, held) = std::sync::mpsc::channel::<()>();
        requests.spawn(async move { held.recv() });
        let (alive, ready) =
            tokio::join!(alive(handle.clone()), ready(State(Arc::default()), handle));
        assert_eq!(alive.0, StatusCode::SERVICE_UNAVAILABLE);
        assert!(ready.1.contains(STUCK), "{ready:?}");
        drop(release);
        requests.shutdown_background();
    }
}

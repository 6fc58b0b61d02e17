//! Probes and metrics, over plain HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::runtime::Handle;

use super::connections::Connections;
use super::listener::Listener;
use crate::runner::heartbeats::Heartbeats;
use crate::runner::tasks::Tasks;

/// Within the liveness probe's timeout.
const ANSWER_TIME: Duration = Duration::from_secs(3);
const STUCK: &str = "the thread that answers reviews is stuck";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub trait Health: Send + Sync {
    /// Why it should get no traffic, if it shouldn't.
    fn unready_reason(&self) -> Option<&'static str> {
        None
    }

    fn metrics(&self) -> String;
}

/// The listener beside this one, if the process answers reviews.
pub struct Reviews {
    pub runtime: Handle,
    pub connections: Arc<Connections>,
}

#[derive(Clone)]
struct Probes {
    health: Arc<dyn Health>,
    heartbeats: Heartbeats,
    reviews: Option<Handle>,
}

/// Serves in the background, and returns its connections.
pub fn serve(
    socket: TcpListener,
    health: Arc<dyn Health>,
    tasks: &Tasks,
    limit: u64,
    reviews: Option<Reviews>,
) -> Arc<Connections> {
    let (runtime, neighbours) = reviews
        .map(|reviews| (reviews.runtime, reviews.connections))
        .unzip();
    let metrics = async |State(probes): State<Probes>| {
        (
            [(header::CONTENT_TYPE, OPEN_METRICS)],
            probes.health.metrics(),
        )
    };
    let router = Router::new()
        .route("/livez", get(alive))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .fallback((
            StatusCode::NOT_FOUND,
            "this port serves /livez, /readyz and /metrics\n",
        ))
        .with_state(Probes {
            health,
            heartbeats: tasks.heartbeats.clone(),
            reviews: runtime,
        });
    let connections = Connections::start(tasks, limit, Default::default(), Default::default());
    let listener = Listener {
        router,
        tls: None,
        connections: connections.clone(),
        neighbours: neighbours.unwrap_or_else(|| connections.clone()),
        stopping: tasks.stopping.clone(),
        handshake_failures: Default::default(),
    };
    tasks.spawn(listener.accept(socket));
    connections
}

impl Probes {
    async fn stuck(&self) -> Option<&'static str> {
        let answer = tokio::time::timeout(ANSWER_TIME, self.reviews.as_ref()?.spawn(async {}));
        (!matches!(answer.await, Ok(Ok(())))).then_some(STUCK)
    }
}

fn answer(fault: Option<String>) -> (StatusCode, String) {
    match fault {
        None => (StatusCode::OK, "ok\n".into()),
        Some(fault) => (StatusCode::SERVICE_UNAVAILABLE, fault + "\n"),
    }
}

async fn alive(State(probes): State<Probes>) -> (StatusCode, String) {
    let stopped = probes
        .heartbeats
        .stopped()
        .map(|name| format!("the loop {name} has stopped"));
    answer(probes.stuck().await.map(String::from).or(stopped))
}

async fn ready(State(probes): State<Probes>) -> (StatusCode, String) {
    let reason = probes.stuck().await.or(probes.health.unready_reason());
    answer(reason.map(|reason| format!("not ready: {reason}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Health for () {
        fn metrics(&self) -> String {
            String::new()
        }
    }

    fn probes(reviews: Option<Handle>) -> State<Probes> {
        State(Probes {
            health: Arc::new(()),
            heartbeats: Heartbeats::default(),
            reviews,
        })
    }

    #[tokio::test]
    async fn a_stuck_request_thread_fails_both_probes() {
        let requests = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .build()
            .unwrap();
        let probes = probes(Some(requests.handle().clone()));
        assert_eq!(alive(probes.clone()).await.0, StatusCode::OK);
        let (release, held) = std::sync::mpsc::channel::<()>();
        requests.spawn(async move { held.recv() });
        tokio::time::pause();
        let (alive, ready) = tokio::join!(alive(probes.clone()), ready(probes));
        assert_eq!(alive.0, StatusCode::SERVICE_UNAVAILABLE);
        assert!(ready.1.contains(STUCK), "{ready:?}");
        drop(release);
        requests.shutdown_background();
    }

    #[tokio::test(start_paused = true)]
    async fn livez_fails_once_a_loop_is_late_and_names_it() {
        let probes = probes(None);
        let after = async |seconds| {
            tokio::time::advance(Duration::from_secs(seconds)).await;
            alive(probes.clone()).await
        };
        let (drain, sync) = (
            probes.heartbeats.register("drain"),
            probes.heartbeats.register("sync"),
        );
        drain.next_within(Duration::from_secs(600));
        sync.next_within(Duration::from_secs(10));
        assert_eq!(after(60).await.0, StatusCode::OK);
        assert_eq!(
            after(20).await,
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "the loop sync has stopped\n".into()
            )
        );
        drop(sync);
        assert_eq!(after(0).await.0, StatusCode::OK);
    }
}

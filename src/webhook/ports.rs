//! The two ports, from binding them to the last answer after a signal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;

use super::serving_state::ServingState;
use super::tls;
use crate::runner::signals::{self, Interrupt, Terminate};
use crate::server::admin;
use crate::server::admin::Health;
use crate::server::connections::Connections;
use crate::server::limits::ConnectionLimits;
use crate::server::listener::{Listener, bind};

const FINISH_DEADLINE: Duration = Duration::from_secs(10);

/// Ports that are bound and not yet served, so that a bad address fails before anything starts.
pub struct BoundPorts {
    webhook: TcpListener,
    admin: TcpListener,
    terminate: Terminate,
    interrupt: Interrupt,
}

impl BoundPorts {
    pub fn new(webhook: SocketAddr, admin: SocketAddr) -> anyhow::Result<Self> {
        let (interrupt, terminate) = signals::listen()?;
        Ok(Self {
            webhook: bind(webhook, "--listen")?,
            admin: bind(admin, "--admin-listen")?,
            terminate,
            interrupt,
        })
    }

    pub fn webhook_address(&self) -> std::io::Result<SocketAddr> {
        self.webhook.local_addr()
    }

    /// Serves until a signal, then leaves without failing a request.
    pub async fn serve(
        mut self,
        live: Arc<ServingState>,
        router: Router,
        health: Arc<dyn Health>,
        shutdown_delay: Duration,
    ) -> anyhow::Result<()> {
        let limits = ConnectionLimits::claim();
        tracing::info!(webhook = %self.webhook.local_addr()?, admin = %self.admin.local_addr()?, max_connections = limits.webhook, "listening");

        let metrics = &live.metrics;
        let connections = Connections::start(
            &live.tasks,
            limits.webhook,
            metrics.connections.clone(),
            metrics.connections_shed.clone(),
        );
        // One thread answers far more than any API server sends, and a second would spend CPU
        // on waking the other. It is its own, so that no watch or probe delays a pod.
        let requests = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let reviews = admin::Reviews {
            runtime: requests.handle().clone(),
            connections: connections.clone(),
        };
        let probes = admin::serve(self.admin, health, &live.tasks, limits.admin, Some(reviews));
        let webhook = Listener {
            router,
            tls: Some(tls::acceptor(live.clone())?),
            connections: connections.clone(),
            neighbours: probes,
            stopping: live.tasks.stopping.clone(),
            handshake_failures: metrics.tls_handshake_failures.clone(),
        };
        let socket = self.webhook.into_std()?;
        let socket = {
            let _inside = requests.enter();
            TcpListener::from_std(socket)?
        };
        let mut accepting = requests.spawn(webhook.accept(socket));

        // Ctrl-C is a person at a terminal, with no endpoints to wait for.
        let delay = tokio::select! {
            _ = self.terminate.recv() => Some(shutdown_delay),
            _ = self.interrupt.recv() => Some(Duration::ZERO),
            () = live.tasks.broken.cancelled() => None,
            _ = &mut accepting => None,
        };
        let Some(delay) = delay else {
            requests.shutdown_background();
            anyhow::bail!(
                "a background task has ended, so this replica stops rather than serve what may be stale"
            );
        };
        tracing::info!(
            ?delay,
            "stopping: unready, and still answering while endpoints update"
        );
        live.tasks.stopping.cancel();
        tokio::select! {
            () = tokio::time::sleep(delay) => {}
            _ = self.interrupt.recv() => {}
        }
        accepting.abort();
        let _ = accepting.await;
        let _ = tokio::time::timeout(FINISH_DEADLINE, connections.finish()).await;
        requests.shutdown_background();
        tracing::info!("stopped");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_server_stops_when_a_background_task_does() {
        for panics in [false, true] {
            let live = Arc::new(ServingState::default());
            let any_port = "127.0.0.1:0".parse().unwrap();
            let bound = BoundPorts::new(any_port, any_port).unwrap();
            live.tasks.spawn(async move { assert!(!panics) });
            let serving = bound.serve(live.clone(), Router::new(), live, Duration::ZERO);
            let error = tokio::time::timeout(Duration::from_secs(60), serving)
                .await
                .unwrap()
                .unwrap_err();
            assert!(error.to_string().contains("a background task has ended"));
        }
    }
}

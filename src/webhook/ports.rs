//! The two ports, from binding them to the last answer after a signal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use berth_admission::model::ClusterDefault;
use tokio::net::{TcpListener, TcpSocket};

use super::connections::Connections;
use super::limits::ConnectionLimits;
use super::listener::Listener;
use super::replica::Namespaces;
use super::serving_state::ServingState;
use super::{routes, tls};
use crate::runner::admin;
use crate::runner::signals::{self, Interrupt, Terminate};

const FINISH_DEADLINE: Duration = Duration::from_secs(10);

/// Ports that are bound and not yet served, so that a bad address fails before anything starts.
pub struct BoundPorts {
    webhook: TcpListener,
    admin: TcpListener,
    terminate: Terminate,
    interrupt: Interrupt,
}

fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listen().with_context(|| format!("can't listen on {address} (change it with {flag})"))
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
        namespaces: Option<Arc<Namespaces>>,
        cluster_default: ClusterDefault,
        shutdown_delay: Duration,
    ) -> anyhow::Result<()> {
        let limits = ConnectionLimits::claim();
        tracing::info!(webhook = %self.webhook.local_addr()?, admin = %self.admin.local_addr()?, max_connections = limits.webhook, "listening");

        let metrics = &live.metrics;
        let connections = Connections::new(
            limits.webhook,
            metrics.connections.clone(),
            metrics.connections_shed.clone(),
        );
        let probes = Connections::new(limits.admin, Default::default(), Default::default());
        live.keep_running(connections.clone().keep_closing_overdue());
        live.keep_running(probes.clone().keep_closing_overdue());
        // One thread answers far more than any API server sends, and a second would spend CPU
        // on waking the other. It is its own, so that no watch or probe delays a pod.
        let requests = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let webhook = Listener {
            router: routes::router(live.clone(), namespaces, cluster_default),
            tls: Some(tls::acceptor(live.clone())?),
            connections: connections.clone(),
            neighbours: probes.clone(),
            live: live.clone(),
        };
        let admin = Listener {
            router: admin::router(live.clone(), requests.handle().clone()),
            tls: None,
            connections: probes,
            neighbours: connections.clone(),
            live: live.clone(),
        };
        let socket = self.webhook.into_std()?;
        let socket = {
            let _inside = requests.enter();
            TcpListener::from_std(socket)?
        };
        let mut accepting = requests.spawn(webhook.accept(socket));
        live.keep_running(admin.accept(self.admin));

        // Ctrl-C is a person at a terminal, with no endpoints to wait for.
        let delay = tokio::select! {
            _ = self.terminate.recv() => Some(shutdown_delay),
            _ = self.interrupt.recv() => Some(Duration::ZERO),
            () = live.broken.cancelled() => None,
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
        live.stopping.store(true, Relaxed);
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
            live.keep_running(async move { assert!(!panics) });
            let serving = bound.serve(live, None, Default::default(), Duration::ZERO);
            let error = tokio::time::timeout(Duration::from_secs(60), serving)
                .await
                .unwrap()
                .unwrap_err();
            assert!(error.to_string().contains("a background task has ended"));
        }
    }
}

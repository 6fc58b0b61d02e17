//! The webhook's two listeners, and their shutdown. It knows no rules.

mod admin;
mod body;
mod connections;
pub mod development;
mod listener;
pub mod reload;
mod tls;
mod webhook;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::connections::Connections;
use self::listener::Listener;
use crate::domain::model::ClusterDefault;
use crate::reconcile::Namespaces;
use crate::reconcile::live::Live;

const MAX_CONNECTIONS: u64 = 1024;
const MAX_ADMIN_CONNECTIONS: u64 = 64;
/// File descriptors kept for watches, reloads and the runtime.
const SPARE_FILES: u64 = 64;
const FINISH_DEADLINE: Duration = Duration::from_secs(10);

/// Ports that are bound and not yet served, so that a bad address fails before anything starts.
pub struct Bound {
    webhook: TcpListener,
    admin: TcpListener,
    terminate: Signal,
    interrupt: Signal,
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

impl Bound {
    pub fn new(webhook: SocketAddr, admin: SocketAddr) -> anyhow::Result<Self> {
        Ok(Self {
            webhook: bind(webhook, "--listen")?,
            admin: bind(admin, "--admin-listen")?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub fn webhook_address(&self) -> std::io::Result<SocketAddr> {
        self.webhook.local_addr()
    }

    /// Serves until a signal, then leaves without failing a request.
    pub async fn serve(
        mut self,
        live: Arc<Live>,
        namespaces: Option<Arc<Namespaces>>,
        cluster_default: ClusterDefault,
        shutdown_delay: Duration,
    ) -> anyhow::Result<()> {
        let files = raise_file_limit();
        let usable = files - SPARE_FILES.min(files / 2);
        let admin_limit = (usable / 8).clamp(2, MAX_ADMIN_CONNECTIONS);
        let limit = usable.saturating_sub(admin_limit).clamp(2, MAX_CONNECTIONS);
        tracing::info!(webhook = %self.webhook.local_addr()?, admin = %self.admin.local_addr()?, max_connections = limit, "listening");

        let metrics = &live.metrics;
        let connections = Connections::start(
            limit,
            metrics.connections.clone(),
            metrics.connections_shed.clone(),
        );
        let probes = Connections::start(admin_limit, Default::default(), Default::default());
        let webhook = Listener {
            router: webhook::router(live.clone(), namespaces, cluster_default),
            tls: Some(tls::acceptor(live.clone())?),
            connections: connections.clone(),
            neighbours: probes.clone(),
            live: live.clone(),
        };
        let admin = Listener {
            router: admin::router(live.clone()),
            tls: None,
            connections: probes,
            neighbours: connections.clone(),
            live: live.clone(),
        };
        // One thread answers far more than any API server sends, and a second would spend CPU
        // on waking the other. It is its own, so that no watch or probe delays a pod.
        let requests = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let socket = self.webhook.into_std()?;
        let socket = {
            let _inside = requests.enter();
            TcpListener::from_std(socket)?
        };
        let accepting = requests.spawn(webhook.accept(socket));
        tokio::spawn(admin.accept(self.admin));

        // Ctrl-C is a person at a terminal, with no endpoints to wait for.
        let delay = tokio::select! {
            _ = self.terminate.recv() => shutdown_delay,
            _ = self.interrupt.recv() => Duration::ZERO,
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

/// Takes as many file descriptors as the connections need, if the hard limit allows.
fn raise_file_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let needed = 2 * MAX_CONNECTIONS;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(maximum.unwrap_or(needed).min(needed)),
                maximum,
            },
        );
    }
    getrlimit(Resource::Nofile).current.unwrap_or(needed)
}

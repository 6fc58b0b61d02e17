//! Accepts connections, and speaks HTTP/1.1 or HTTP/2 on each.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use prometheus_client::metrics::counter::Counter;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::Service;

use super::connections::{Connections, PeerConnection};

const MAX_HEADER_BYTES: u32 = 32 * 1024;
/// Each costs memory while its body is awaited. A client that needs more opens another connection.
const MAX_STREAMS: u32 = 8;
/// rustls reads 4 KiB at a time, which would be several system calls for each review.
const READ_BYTES: usize = 16 * 1024;

/// What a handler knows of a request besides its content.
#[derive(Clone)]
pub struct Arrival {
    pub connection: Arc<PeerConnection>,
    pub at: Instant,
}

pub struct Listener {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub connections: Arc<Connections>,
    /// Those of the other listener, with which it shares the file descriptors.
    pub neighbours: Arc<Connections>,
    pub stopping: CancellationToken,
    pub handshake_failures: Counter,
}

pub fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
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

impl Listener {
    pub async fn accept(self, socket: TcpListener) {
        let listener = Arc::new(self);
        let mut failures = 0u64;
        loop {
            match socket.accept().await {
                Ok((stream, _)) => listener
                    .connections
                    .spawn(|connection| listener.clone().open(stream, connection)),
                Err(error) => {
                    failures += 1;
                    if failures.is_power_of_two() {
                        tracing::warn!(failures, "can't accept a connection: {error}");
                    }
                    if error.kind() != std::io::ErrorKind::ConnectionAborted {
                        // From the fuller one, or a probe that has just arrived would be the victim.
                        std::cmp::max_by_key(&listener.connections, &listener.neighbours, |open| {
                            open.count()
                        })
                        .make_room();
                        tokio::time::sleep(Duration::from_millis(5)).await;
                    }
                }
            }
            // A displaced connection gives up its descriptor only when its task next runs.
            tokio::task::yield_now().await;
        }
    }

    async fn open(self: Arc<Self>, stream: TcpStream, connection: Arc<PeerConnection>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else {
            return self.speak(stream, connection).await;
        };
        let peer = stream
            .peer_addr()
            .map(|peer| peer.to_string())
            .unwrap_or_default();
        let handshake = tokio::select! {
            handshake = tls.accept(BufReader::with_capacity(READ_BYTES, stream)) => handshake,
            () = connection.finish.notified() => return,
        };
        match handshake {
            Ok(stream) => self.speak(stream, connection).await,
            // A port scan or a TCP probe, which says nothing of the certificate.
            Err(error) if error.kind() != std::io::ErrorKind::InvalidData => {}
            Err(error) => {
                let failures = self.handshake_failures.inc() + 1;
                if failures.is_power_of_two() {
                    tracing::warn!(
                        peer,
                        failures,
                        "TLS handshake failed: {error}; from the API server, this means a wrong caBundle"
                    );
                }
            }
        }
    }

    async fn speak(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        connection: Arc<PeerConnection>,
    ) {
        let shared = connection.clone();
        let service = hyper::service::service_fn(move |request| {
            self.clone().respond(request, shared.clone())
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder
            .http1()
            .max_buf_size(MAX_HEADER_BYTES as usize)
            .auto_date_header(false);
        builder
            .http2()
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_HEADER_BYTES)
            .initial_stream_window_size(64 * 1024)
            .initial_connection_window_size(256 * 1024);
        let mut serving = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            _ = serving.as_mut() => return,
            () = connection.finish.notified() => serving.as_mut().graceful_shutdown(),
        }
        let _ = serving.await;
    }

    async fn respond(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        connection: Arc<PeerConnection>,
    ) -> Result<Response, Infallible> {
        let arrival = Arrival {
            connection: connection.clone(),
            at: Instant::now(),
        };
        connection.begin_request(arrival.at);
        request.extensions_mut().insert(arrival);
        let version = request.version();
        let mut response = self.router.clone().call(request).await?;
        if response.status().is_success() {
            connection.useful.store(true, Relaxed);
        }
        // The API server reuses a connection for as long as it is open, wherever the Service now
        // points.
        if self.stopping.is_cancelled() {
            if version == Version::HTTP_2 {
                connection.finish.notify_one();
            } else {
                let close = HeaderValue::from_static("close");
                response.headers_mut().insert(CONNECTION, close);
            }
        }
        Ok(response)
    }
}

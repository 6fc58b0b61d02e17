//! The floor: a bare axum and rustls server that reads each body and echoes its uid, parsing nothing.

use std::sync::Arc;

use axum::body::Bytes;
use axum::routing::post;
use base64::prelude::*;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;

use crate::support::process::command;
use crate::support::server::{Server, issue};
use crate::support::{Value, json};

/// On `/patch` it answers with `patch`. On `/record` it saves the body as review.json.
pub fn start(patch: &Value, threads: usize) -> Server {
    let folder = tempfile::tempdir().unwrap();
    issue(folder.path(), &[], 1);
    std::fs::write(folder.path().join("patch.json"), patch.to_string()).unwrap();
    let mut floor = command(std::env::current_exe().unwrap().to_str().unwrap(), "floor");
    floor.env("TOKIO_WORKER_THREADS", threads.to_string());
    Server::start(floor, folder)
}

/// It offers no HTTP/2, so the API server speaks HTTP/1.1 to it, as it does to a Service.
pub fn client_config(floor: &Server, path: &str) -> Value {
    let ca = BASE64_STANDARD.encode(std::fs::read(floor.file("ca.crt")).unwrap());
    json!({"url": format!("https://{}{path}", floor.webhook.address), "caBundle": ca})
}

fn answer(body: &[u8], more: &str) -> String {
    let start = body
        .windows(7)
        .position(|window| window == br#""uid":""#)
        .unwrap()
        + 7;
    let uid = String::from_utf8_lossy(body[start..].split(|byte| *byte == b'"').next().unwrap());
    format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}","allowed":true{more}}}}}"#
    )
}

#[tokio::main]
pub async fn serve() {
    let [certificate, key, patch] =
        ["tls.crt", "tls.key", "patch.json"].map(|name| std::fs::read(name).unwrap());
    let patch: Arc<str> = format!(
        r#","patchType":"JSONPatch","patch":"{}""#,
        BASE64_STANDARD.encode(patch)
    )
    .into();
    let reply = |body: &[u8], more: &str| {
        (
            [(hyper::header::CONTENT_TYPE, "application/json")],
            answer(body, more),
        )
    };
    let record = async move |body: Bytes| {
        std::fs::write("review.json", &body)
            .map(|()| reply(&body, ""))
            .unwrap()
    };
    let router = axum::Router::new()
        .route(
            "/mutate/pods",
            post(async move |body: Bytes| reply(&body, "")),
        )
        .route(
            "/patch",
            post(async move |body: Bytes| reply(&body, &patch)),
        )
        .route("/record", post(record));

    let pair = berth_certificates::KeyAndChain::read(&certificate, &key)
        .unwrap()
        .certified;
    let config = rustls::ServerConfig::builder_with_provider(berth_certificates::provider())
        .with_safe_default_protocol_versions();
    let mut config = config
        .unwrap()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(rustls::sign::SingleCertAndKey::from(pair)));
    config.send_tls13_tickets = 0;
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!(
        "webhook={0} admin={0} max_connections=none",
        listener.local_addr().unwrap()
    );
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, service) = (tls.clone(), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            stream.set_nodelay(true)?;
            let stream = TokioIo::new(tls.accept(stream).await?);
            hyper_util::server::conn::auto::Builder::new(TokioExecutor::new())
                .serve_connection(stream, service)
                .await
        });
    }
}

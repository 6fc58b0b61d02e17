//! `berth serve`

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::args::{self, Connection, Policies};
use super::terminal::{print, say};
use super::{Finished, Usage};
use crate::cluster::Api;
use crate::domain::install::{Scope, Service};
use crate::domain::model::ClusterDefault;
use crate::files;
use crate::reconcile::live::Live;
use crate::reconcile::{self, certificates};
use crate::server::{Bound, development, reload};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    policies: Policies,
    /// The address for HTTPS: /mutate/pods and /mutate/nodes
    #[arg(long, default_value = "127.0.0.1:8443", value_name = "ADDRESS", value_parser = address)]
    listen: SocketAddr,
    /// The address for plain HTTP: /livez, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS", value_parser = address)]
    admin_listen: SocketAddr,
    /// The seconds that the API server gives a pod by default, or NOT_READY,UNREACHABLE
    #[arg(long, default_value = "300", value_name = "SECONDS")]
    cluster_default_seconds: ClusterDefault,
    /// The webhook configuration's scope, by which Berth tells that a cached namespace is stale
    #[arg(long, default_value = "OptIn")]
    scope: Scope,
    /// How long to keep answering after SIGTERM, while endpoints update
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = args::duration)]
    shutdown_delay: Duration,
    /// The format of the log, which goes to stderr
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
    /// error, warn, info, or debug for a line on each pod
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
    #[command(flatten)]
    certificate: Certificate,
}

#[derive(clap::Args)]
#[command(
    next_help_heading = "Certificate (with none of these, a development one is made in certs/dev)"
)]
struct Certificate {
    /// A PEM certificate chain, reloaded when it changes
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Issue and renew a certificate in this Secret, in Berth's own namespace
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tls_cert", "paths"])]
    cert_secret: Option<String>,
    /// The Service that the API server calls, for which the certificate is issued
    #[arg(
        long,
        default_value = "berth",
        value_name = "NAME",
        requires = "cert_secret"
    )]
    service: String,
    /// The MutatingWebhookConfiguration whose caBundle is kept up to date
    #[arg(
        long,
        default_value = "berth",
        value_name = "NAME",
        requires = "cert_secret"
    )]
    webhook_configuration: String,
    /// How long an issued certificate lasts; it is renewed after two thirds of that
    #[arg(long, default_value = "365d", value_name = "DURATION", value_parser = args::duration, requires = "cert_secret")]
    cert_validity: Duration,
    /// How long a new CA is in caBundle before it serves
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = args::duration, requires = "cert_secret")]
    cert_settle: Duration,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let parsed = text.replacen("localhost:", "127.0.0.1:", 1).parse();
    parsed.map_err(|_| "expected an IP address and a port, such as 127.0.0.1:8443 or [::]:8443")
}

pub async fn run(args: Args, connection: &Connection) -> Finished {
    start_logging(args.log_format, args.log_level);
    let live = Arc::new(Live::default());
    let api = if args.policies.paths.is_empty() {
        Some(
            connection
                .open()
                .await
                .map_err(|error| anyhow!("{error}, or run without a cluster with --policy FILE"))?,
        )
    } else {
        let sources = files::read_all(&args.policies.paths)?;
        reload::serve_policies(&live, args::compile(&sources)?);
        reload::follow_policies(args.policies.paths, sources, live.clone());
        None
    };
    let bound = Bound::new(args.listen, args.admin_listen)?;
    if let Some(files) = provide_certificate(args.certificate, api.as_ref(), &live, &bound)? {
        if matches!(args.log_format, LogFormat::Text) {
            say("Serving with a development certificate. The patch in the answer is base64. Try:");
        }
        print(files.curl_command(
            live.policies.load().as_deref(),
            args.cluster_default_seconds,
        ));
    }
    let namespaces = api.map(|api| reconcile::start(&api, &live, args.scope));
    bound
        .serve(
            live,
            namespaces,
            args.cluster_default_seconds,
            args.shutdown_delay,
        )
        .await?;
    Ok(true)
}

/// Returns the development files, if it came to those.
fn provide_certificate(
    args: Certificate,
    api: Option<&Api>,
    live: &Arc<Live>,
    bound: &Bound,
) -> anyhow::Result<Option<development::DevCertificate>> {
    let follow = |certificate, key| {
        reload::follow_certificate(certificate, key, live.clone())
            .map_err(|error| anyhow!("--tls-cert and --tls-key: {error}"))
    };
    if let (Some(certificate), Some(key)) = (args.tls_cert, args.tls_key) {
        return follow(certificate, key).map(|()| None);
    }
    if let (Some(secret), Some(api)) = (args.cert_secret, api) {
        let (validity, settle) = (args.cert_validity, args.cert_settle);
        let rule = "--cert-validity must be at least 10s, and ten times --cert-settle";
        ensure!(
            validity >= settle.max(Duration::from_secs(1)) * 10,
            Usage(rule.into())
        );
        let service = Service {
            namespace: api.default_namespace().into(),
            name: args.service,
        };
        let (names, configuration) = (vec![service.host()], args.webhook_configuration);
        tracing::info!(
            secret,
            configuration,
            "managing certificates, once the webhook configuration exists"
        );
        let settings = certificates::Settings {
            namespace: service.namespace,
            secret,
            configuration,
            names,
            validity,
            settle,
        };
        certificates::manage(api, live, settings);
        return Ok(None);
    }
    let files = development::DevCertificate::prepare(bound.webhook_address()?)?;
    follow(files.certificate.clone(), files.key.clone())?;
    Ok(Some(files))
}

fn start_logging(format: LogFormat, level: LevelFilter) {
    // Libraries are left out: their debug lines can hold whole objects.
    let filter = Targets::new().with_target("berth", level);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let layer = match format {
        LogFormat::Text => layer.with_ansi(colour).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(layer.with_filter(filter))
        .init();
}

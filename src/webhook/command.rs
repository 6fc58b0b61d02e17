//! `berth serve`

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use berth_admission::model::ClusterDefault;
use berth_admission::webhook_configuration::{Scope, Service};

use super::development::DevCertificate;
use super::ports::BoundPorts;
use super::reload;
use super::replica::certificates::{self, CertificateSettings};
use super::replica::{self, Replica};
use super::routes;
use super::serving_state::ServingState;
use crate::cli::exit::{Finished, Usage};
use crate::cli::flags::{self, Connection};
use crate::cli::policies::{self, Policies};
use crate::cli::terminal::{print, say};
use crate::files;
use crate::runner::logging::{self, LogFlags, LogFormat};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    policies: Policies,
    /// The address for HTTPS: /mutate/pods and /mutate/nodes
    #[arg(long, default_value = "127.0.0.1:8443", value_name = "ADDRESS", value_parser = flags::address)]
    listen: SocketAddr,
    /// The address for plain HTTP: /livez, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS", value_parser = flags::address)]
    admin_listen: SocketAddr,
    /// The seconds that the API server gives a pod by default, or NOT_READY,UNREACHABLE
    #[arg(long, default_value = "300", value_name = "SECONDS")]
    cluster_default_seconds: ClusterDefault,
    /// The webhook configuration's scope, by which Berth tells that a cached namespace is stale
    #[arg(long, default_value = "OptIn")]
    scope: Scope,
    /// The controller's Lease, in Berth's own namespace, which shows whether the jobs that policies need are running
    #[arg(long, default_value = "berth-controller", value_name = "NAME")]
    controller_lease: String,
    /// How long to keep answering after SIGTERM, while endpoints update
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = flags::duration)]
    shutdown_delay: Duration,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    certificate: CertificateFlags,
}

#[derive(clap::Args)]
#[command(
    next_help_heading = "Certificate (with none of these, a development one is made in certs/dev)"
)]
struct CertificateFlags {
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
    #[arg(long, default_value = "365d", value_name = "DURATION", value_parser = flags::duration, requires = "cert_secret")]
    cert_validity: Duration,
    /// How long a new CA is in caBundle before it serves
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = flags::duration, requires = "cert_secret")]
    cert_settle: Duration,
}

pub async fn run(args: Args, connection: &Connection) -> Finished {
    let live = Arc::new(ServingState::default());
    let _flush = logging::start(&args.log, &live.tasks, &live.metrics);
    let mut replica = None;
    if args.policies.paths.is_empty() {
        let cluster = connection.open().await;
        let cluster = cluster
            .map_err(|error| anyhow!("{error}, or run without a cluster with --policy FILE"))?;
        replica = Some(Replica {
            cluster,
            live: live.clone(),
        });
    } else {
        let sources = files::read_all(&args.policies.paths)?;
        reload::serve_policies(&live, policies::compile(&sources)?);
        reload::follow_policies(args.policies.paths, sources, live.clone());
    }
    let bound = BoundPorts::new(args.listen, args.admin_listen)?;

    let flags = &args.certificate;
    if let (Some(certificate), Some(key)) = (&flags.tls_cert, &flags.tls_key) {
        follow_certificate(certificate, key, &live)?;
    } else if let (Some(secret), Some(replica)) = (&flags.cert_secret, &replica) {
        manage_certificates(flags, secret, replica)?;
    } else {
        let files = DevCertificate::prepare(bound.webhook_address()?)?;
        follow_certificate(&files.certificate, &files.key, &live)?;
        if matches!(args.log.log_format, LogFormat::Text) {
            say("Serving with a development certificate. The patch in the answer is base64. Try:");
        }
        print(files.curl_command(
            live.policies.load().as_deref(),
            args.cluster_default_seconds,
        ));
    }

    let namespaces =
        replica.map(|replica| replica::start(&replica, args.scope, args.controller_lease));
    let router = routes::router(live.clone(), namespaces, args.cluster_default_seconds);
    bound
        .serve(live.clone(), router, live, args.shutdown_delay)
        .await?;
    Ok(true)
}

fn follow_certificate(
    certificate: &Path,
    key: &Path,
    live: &Arc<ServingState>,
) -> anyhow::Result<()> {
    reload::follow_certificate(certificate.into(), key.into(), live.clone())
        .map_err(|error| anyhow!("--tls-cert and --tls-key: {error}"))
}

fn manage_certificates(
    flags: &CertificateFlags,
    secret: &str,
    replica: &Replica,
) -> anyhow::Result<()> {
    let shortest = flags.cert_settle.max(Duration::from_secs(1)) * 10;
    let rule = "--cert-validity must be at least 10s, and ten times --cert-settle";
    ensure!(flags.cert_validity >= shortest, Usage(rule.into()));
    let service = Service {
        namespace: replica.cluster.default_namespace().into(),
        name: flags.service.clone(),
    };
    let configuration = flags.webhook_configuration.clone();
    tracing::info!(
        secret,
        configuration,
        "managing certificates, once the webhook configuration exists"
    );
    let settings = CertificateSettings {
        names: vec![service.host()],
        namespace: service.namespace,
        secret: secret.into(),
        configuration,
        validity: flags.cert_validity,
        settle: flags.cert_settle,
        only_follows: false,
    };
    certificates::manage(replica, settings);
    Ok(())
}

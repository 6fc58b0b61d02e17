//! The controller's HTTPS port, with the webhook's server and its certificate.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use berth_admission::webhook_configuration::Service;

use super::holder::Holder;
use super::inputs::Inputs;
use super::routes;
use crate::cli::exit::Usage;
use crate::cli::flags;
use crate::cluster::Cluster;
use crate::metrics::Metrics;
use crate::runner::context::Context;
use crate::server::admin::Health;
use crate::webhook::ports::BoundPorts;
use crate::webhook::reload;
use crate::webhook::replica::Replica;
use crate::webhook::replica::certificates::{self, CertificateSettings};
use crate::webhook::serving_state::ServingState;

#[derive(clap::Args)]
#[command(next_help_heading = "For the job hold-evictions")]
pub struct ServerFlags {
    /// The address for HTTPS: /mutate/evictions
    #[arg(long, default_value = "127.0.0.1:8444", value_name = "ADDRESS", value_parser = flags::address)]
    listen: SocketAddr,
    /// A PEM certificate chain, reloaded when it changes
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Serve the certificate that the webhook keeps in this Secret
    #[arg(long, value_name = "NAME", conflicts_with = "tls_cert")]
    cert_secret: Option<String>,
    /// The name of the webhook's Service, and of its MutatingWebhookConfiguration
    #[arg(
        long,
        default_value = "berth",
        value_name = "NAME",
        requires = "cert_secret"
    )]
    service: String,
    /// How long a new CA is in caBundle before it serves, as for the webhook
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = flags::duration, requires = "cert_secret")]
    cert_settle: Duration,
    /// How long to keep answering after SIGTERM, while endpoints update
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = flags::duration)]
    shutdown_delay: Duration,
}

struct Readiness {
    live: Arc<ServingState>,
    inputs: Arc<Inputs>,
}

impl Health for Readiness {
    fn unready_reason(&self) -> Option<&'static str> {
        self.live
            .unready_reason_with(self.inputs.rules.load().is_some())
    }

    fn metrics(&self) -> String {
        self.inputs.context.metrics()
    }
}

/// Serves both ports until a signal. `cluster` must be one that writes with no Lease.
pub async fn serve(
    flags: &ServerFlags,
    admin: SocketAddr,
    context: &Arc<Context>,
    metrics: Arc<Metrics>,
    cluster: Cluster,
) -> anyhow::Result<()> {
    let live = Arc::new(ServingState {
        tasks: context.tasks.clone(),
        metrics: metrics.clone(),
        ..ServingState::default()
    });
    if let (Some(certificate), Some(key)) = (&flags.tls_cert, &flags.tls_key) {
        reload::follow_certificate(certificate.clone(), key.clone(), live.clone())
            .map_err(|error| anyhow!("--tls-cert and --tls-key: {error}"))?;
    } else if let Some(secret) = &flags.cert_secret {
        let service = Service {
            namespace: cluster.default_namespace().into(),
            name: flags.service.clone(),
        };
        let settings = CertificateSettings {
            names: vec![service.host()],
            namespace: service.namespace,
            secret: secret.clone(),
            configuration: service.name,
            validity: Duration::ZERO,
            settle: flags.cert_settle,
            only_follows: true,
        };
        certificates::manage(
            &Replica {
                cluster: cluster.clone(),
                live: live.clone(),
            },
            settings,
        );
    } else {
        bail!(Usage(
            "the job hold-evictions needs --cert-secret, or --tls-cert and --tls-key".into()
        ));
    }
    let ports = BoundPorts::new(flags.listen, admin)?;
    let inputs = Inputs::new(context.clone());
    let router = routes::router(Holder::new(inputs.clone(), cluster), metrics);
    let health = Arc::new(Readiness {
        live: live.clone(),
        inputs,
    });
    ports
        .serve(live, router, health, flags.shutdown_delay)
        .await
}

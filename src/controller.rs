//! `berth controller`

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;

use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::interrupt;
use crate::cluster::events::Events;
use crate::cluster::lease::LeaderLease;
use crate::jobs::JOBS;
use crate::metrics::ControllerMetrics;
use crate::runner::logging::{self, LogFormat};
use crate::runner::{context, controller_admin, leader};
use crate::snapshot::cache::ClusterCache;
use crate::snapshot::cached::CachedSnapshot;
use crate::webhook::command as serve;
use crate::webhook::serving_state::ServingState;

#[derive(clap::Args)]
pub struct Args {
    /// The jobs to run
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(JOBS.iter().map(|job| job.name)))]
    #[arg(default_values = JOBS.iter().filter(|job| job.is_default).map(|job| job.name))]
    jobs: Vec<String>,
    /// The address for plain HTTP: /livez, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS", value_parser = serve::address)]
    admin_listen: SocketAddr,
    /// The Lease that says which controller acts, in Berth's own namespace
    #[arg(long, default_value = "berth-controller", value_name = "NAME")]
    lease: String,
    /// The ClusterRole that owns the reserved pools' admission policies, which are named after it
    #[arg(long, default_value = "berth-reserve", value_name = "NAME")]
    reserve_role: String,
    /// The most pods that the sync job changes in a second
    #[arg(long, default_value_t = 20, value_name = "PODS", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    sync_rate: u32,
    /// The format of the log, which goes to stderr
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let live = Arc::new(ServingState::default());
    let _flush = logging::start(args.log_format, args.log_level, &live);
    let stop = interrupt::on_signal();
    let cluster = connection.open().await?;
    let listener = TcpListener::bind(args.admin_listen).await;
    let listener = listener.with_context(|| {
        format!(
            "can't listen on {} (change it with --admin-listen)",
            args.admin_listen
        )
    })?;
    tracing::info!(admin = %listener.local_addr()?, "listening");

    let host = std::env::var("HOSTNAME").unwrap_or_default();
    let identity = format!("{host}-{:x}", jiff::Timestamp::now().as_nanosecond());
    let cache = ClusterCache::new(&cluster, live.metrics.clone(), live.broken.clone());
    let context = Arc::new(context::Context {
        model: CachedSnapshot::new(cache),
        lease: LeaderLease::guard(&cluster, args.lease.clone(), identity),
        events: Events::start(&cluster),
        metrics: Arc::new(ControllerMetrics::new(
            &live.metrics,
            JOBS.iter().map(|job| job.name),
        )),
        heartbeats: Default::default(),
        broken: live.broken.clone(),
        sync_rate: args.sync_rate,
        reserve_role: args.reserve_role.clone(),
    });
    live.keep_running(controller_admin::serve_admin(listener, context.clone()));
    let jobs: Vec<_> = JOBS
        .iter()
        .filter(|job| args.jobs.iter().any(|name| name == job.name))
        .collect();
    leader::run(&context, &jobs, &stop).await?;
    Ok(true)
}

//! `berth controller`

use std::net::SocketAddr;
use std::sync::Arc;

use berth_admission::policy::EARLY_REPLACEMENT;
use berth_admission::policy::HOLD_EVICTIONS;
use clap::builder::PossibleValuesParser;
use tokio::sync::watch;

use crate::cli::exit::Finished;
use crate::cli::flags::{self, Connection};
use crate::cli::interrupt;
use crate::cluster::events::Events;
use crate::cluster::lease::LeaderLease;
use crate::evictions::server::{self, ServerFlags};
use crate::failover::early_replacement::lookout;
use crate::jobs::{self, JOBS};
use crate::metrics::{ControllerMetrics, Metrics};
use crate::runner::context::Context;
use crate::runner::leader;
use crate::runner::logging::{self, LogFlags};
use crate::runner::tasks::Tasks;
use crate::server::admin::{self, Health};
use crate::server::limits::ConnectionLimits;
use crate::server::listener;
use crate::snapshot::cache::ClusterCache;
use crate::snapshot::cached::CachedSnapshot;

#[derive(clap::Args)]
pub struct Args {
    /// The jobs to run
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(JOBS.iter().map(|job| job.name)))]
    #[arg(default_values = JOBS.iter().filter(|job| job.is_default).map(|job| job.name))]
    jobs: Vec<String>,
    /// The address for plain HTTP: /livez, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS", value_parser = flags::address)]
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
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    server: ServerFlags,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let (tasks, metrics) = (Tasks::default(), Arc::new(Metrics::default()));
    let _flush = logging::start(&args.log, &tasks, &metrics);
    let stop = interrupt::on_signal();
    let cluster = connection.open().await?;

    let host = std::env::var("HOSTNAME").unwrap_or_default();
    let identity = format!("{host}-{:x}", jiff::Timestamp::now().as_nanosecond());
    let jobs = jobs::chosen(&args.jobs);
    let (lookouts_word, silence) = watch::channel(None);
    let is_on = |job: &str| args.jobs.iter().any(|name| name == job);
    let cache = ClusterCache::new(&cluster, metrics.clone(), tasks.broken.clone());
    let context = Arc::new(Context {
        model: CachedSnapshot::new(cache),
        lease: LeaderLease::guard(&cluster, args.lease.clone(), identity, args.jobs.join(",")),
        events: Events::start(&cluster),
        metrics: Arc::new(ControllerMetrics::new(
            &metrics,
            JOBS.iter().chain(jobs.iter().copied()).map(|job| job.name),
        )),
        silence: is_on(EARLY_REPLACEMENT).then_some(silence),
        tasks,
        sync_rate: args.sync_rate,
        reserve_role: args.reserve_role.clone(),
    });
    let limits = ConnectionLimits::claim();

    if is_on(EARLY_REPLACEMENT) {
        context.tasks.spawn(lookout::keep(
            context.clone(),
            lookouts_word,
            limits.probes as usize,
        ));
    }

    let lead = leader::run(&context, &jobs, &stop);
    if is_on(HOLD_EVICTIONS) {
        let serve = server::serve(
            &args.server,
            args.admin_listen,
            &context,
            metrics,
            connection.open().await?,
        );
        tokio::try_join!(serve, lead)?;
    } else {
        let listener = listener::bind(args.admin_listen, "--admin-listen")?;
        tracing::info!(admin = %listener.local_addr()?, "listening");
        admin::serve(
            listener,
            context.clone(),
            &context.tasks,
            limits.admin,
            None,
        );
        lead.await?;
    }
    Ok(true)
}

/// A standby is ready too, or a rollout would wait for a Lease that the old pod holds.
impl Health for Context {
    fn metrics(&self) -> String {
        // Read now, so that it is true even just after a freeze.
        self.metrics
            .controller_leader
            .set(self.lease.good_until().is_some().into());
        self.metrics.encode()
    }
}

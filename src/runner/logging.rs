//! The server's log.

use std::io::IsTerminal;
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::tasks::Tasks;
use crate::metrics::Metrics;

const BUFFERED_LINES: usize = 1000;

#[derive(clap::Args)]
pub struct LogFlags {
    /// The format of the log, which goes to stderr
    #[arg(long, default_value = "text")]
    pub log_format: LogFormat,
    /// error, warn, info, or debug for a line on each pod
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A thread of its own writes the lines, so that a reader that stalls holds up no pod. Dropping the
/// result flushes them.
pub fn start(flags: &LogFlags, tasks: &Tasks, metrics: &Metrics) -> WorkerGuard {
    let (writer, flush) = NonBlockingBuilder::default()
        .buffered_lines_limit(BUFFERED_LINES)
        .finish(std::io::stderr());
    let (dropped, metric) = (writer.error_counter(), metrics.log_lines_dropped.clone());
    tasks.spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            metric.inc_by((dropped.dropped_lines() as u64).saturating_sub(metric.get()));
        }
    });
    // Libraries are left out: their debug lines can hold whole objects.
    let filter = Targets::new().with_target("berth", flags.log_level);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_target(false)
        .log_internal_errors(false);
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let layer = match flags.log_format {
        LogFormat::Text => layer.with_ansi(colour).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(layer.with_filter(filter))
        .init();
    flush
}

//! Flags and values that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;

use crate::cluster::Cluster;
use crate::domain::model::syntax;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    pub async fn open(&self) -> anyhow::Result<Cluster> {
        let cluster = Cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await;
        cluster.map_err(|error| anyhow!("{error}; pass --kubeconfig or set KUBECONFIG"))
    }
}

/// `90s`, `15m` or `1h30m` as kubectl takes them, days too, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(20 * 365 * 86_400);
    let parsed = match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => with_units(text),
    };
    parsed
        .filter(|parsed| *parsed <= LONGEST)
        .ok_or("expected a duration such as 90s, 15m or 1h30m")
}

fn with_units(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.parse().ok()?;
    let signed = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .ok()?;
    signed.try_into().ok()
}

/// For flags on which 0 means no limit.
pub fn unless_zero(duration: Duration) -> Option<Duration> {
    (!duration.is_zero()).then_some(duration)
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    syntax::namespace_name(text)?;
    Ok(text.into())
}

//! The flags of `berth forecast`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use berth_forecast::outage::{FailureKind, NodeSelection};
use berth_scheduler::forecast_settings::ForecastSettings;

use crate::cli::flags;
use crate::cli::policies::Policies;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Json,
    Yaml,
    Wide,
    Markdown,
    Html,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum By {
    Failure,
    Workload,
}

#[derive(clap::Args)]
pub struct Args {
    /// A node that dies. All that --node, --zone, --pool and -l name die together (each repeatable)
    #[arg(long, value_name = "NAME")]
    node: Vec<String>,
    /// A zone that dies
    #[arg(long, value_name = "NAME")]
    zone: Vec<String>,
    /// A BerthPool that dies
    #[arg(long, value_name = "NAME")]
    pool: Vec<String>,
    /// Nodes that die, by label
    #[arg(short = 'l', long, value_parser = labels)]
    selector: Vec<NodeSelection>,
    /// With none of those, what to try in turn
    #[arg(long, value_delimiter = ',', default_value = "node,zone", conflicts_with_all = ["node", "zone", "pool", "selector"])]
    each: Vec<FailureKind>,
    /// Show the failure that is going on: what the nodes that are not Ready have taken down, and what to run
    #[arg(long, conflicts_with_all = ["node", "zone", "pool", "selector", "each", "max_outage", "paths", "by"])]
    pub now: bool,
    /// Show only this namespace's workloads [default: all]
    #[arg(short, long, value_parser = flags::namespace)]
    pub namespace: Option<String>,
    /// Show every namespace, as is the default
    #[arg(short = 'A', long, conflicts_with = "namespace", hide = true)]
    all_namespaces: bool,
    /// A dump from `kubectl get KINDS -A -o json`, instead of the cluster (repeatable)
    #[arg(short, long, value_name = "FILE|DIR|-")]
    pub filename: Vec<PathBuf>,
    #[command(flatten)]
    pub policies: Policies,
    /// Exit 1 if a workload is down for longer, until someone acts, or for an unknown time. Jobs and bare pods don't count
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    max_outage: Option<Duration>,
    /// The `-o json` of an earlier gate. Workloads that failed there don't fail now
    #[arg(long, value_name = "FILE", requires = "max_outage")]
    pub baseline: Option<PathBuf>,
    /// Let the gate pass although a part of the cluster was not read
    #[arg(long, requires = "max_outage")]
    pub allow_partial: bool,
    /// Put the next pod of each workload that would go down to the API server, as a dry run
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true)]
    pub dry_run_pods: bool,
    /// Print a BerthPolicy that meets --max-outage, instead of the forecast
    #[arg(long, requires = "max_outage", conflicts_with_all = ["baseline", "output", "by"])]
    pub suggest: bool,
    /// A row for each failure, or for each workload with its worst failure
    #[arg(long, default_value = "failure")]
    pub by: By,
    /// Print the forecast as data, with nothing cut short, for a pull request, or as a page
    #[arg(short, long)]
    pub output: Option<Output>,
    #[command(flatten)]
    pub settings: ForecastSettings,
    /// The controller's job of that name is on [default: if its pods show that]
    #[arg(long)]
    pub fast_eviction: bool,
    /// The controller's job of that name is on, for the pods that have replaceAfterSeconds [default: if its pods show that]
    #[arg(long)]
    pub early_replacement: bool,
}

fn labels(text: &str) -> anyhow::Result<NodeSelection> {
    Ok(NodeSelection::Labels {
        text: text.into(),
        selector: text.parse()?,
    })
}

impl Args {
    /// Rounded up.
    pub fn max_outage_seconds(&self) -> Option<i64> {
        Some(self.max_outage?.as_secs_f64().ceil() as i64)
    }

    pub fn shows(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|only| only == namespace)
    }

    pub fn choices(&self) -> Vec<NodeSelection> {
        let nodes = self.node.iter().cloned().map(NodeSelection::Node);
        let zones = self.zone.iter().cloned().map(NodeSelection::Zone);
        let pools = self.pool.iter().cloned().map(NodeSelection::Pool);
        nodes
            .chain(zones)
            .chain(pools)
            .chain(self.selector.iter().cloned())
            .collect()
    }

    pub fn is_about_pools(&self) -> bool {
        !self.pool.is_empty() || self.each.contains(&FailureKind::Pool)
    }

    pub fn extents(&self) -> impl Iterator<Item = FailureKind> {
        BTreeSet::from_iter(self.each.clone()).into_iter()
    }
}

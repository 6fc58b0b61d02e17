//! `berth pool list`

use berth_admission::enroll::{self, NodeCounts, ShutOut};
use berth_admission::model::{Labels, Node, Taint};
use berth_admission::policy::PoolState;
use berth_admission::shell;
use berth_diagnosis::health::PoolCounts;
use serde::Serialize;
use serde_json::json;

use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::format::Listing;
use crate::cli::policies::Policies;
use crate::cli::terminal::{WARN, print, safe, say, table, warn};
use crate::cluster::read;
use crate::pools::find_pool::find_pool;

#[derive(clap::Args)]
pub struct Args {
    /// Only these pools
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    policies: Policies,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolRow<'a> {
    name: &'a str,
    #[serde(flatten)]
    census: NodeCounts,
    node_selector: &'a Labels,
    taints: &'a [Taint],
    enrolls: bool,
    /// None while it is Active.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<PoolState>,
    #[serde(rename = "withheld")]
    deferred_taints: Vec<String>,
    conflicts: Vec<String>,
    shut_out: Vec<ShutOut>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let set = args.policies.load(&cluster).await?;
    for name in &args.names {
        find_pool(&set, name)?;
    }
    let nodes = read::nodes(&cluster, "").await?;
    let daemon_sets = read::daemon_sets(&cluster).await.unwrap_or_else(|error| {
        warn(format_args!("DaemonSets are left out of account: {error}"));
        Vec::new()
    });
    if set.pools().any(|pool| pool.spec.enroll.is_some()) {
        let configurations = read::configurations(&cluster).await.unwrap_or_default();
        if configurations
            .first()
            .is_some_and(|configuration| !configuration.enrolls())
        {
            warn(format_args!(
                "enrollment is off, so only {} writes to nodes; set the chart's enroll.enabled",
                shell::inline("berth pool enroll")
            ));
        }
    }
    let nodes: Vec<&Node> = nodes.iter().collect();
    let counts = PoolCounts::take(&set, &nodes, &Vec::from_iter(&daemon_sets));
    let chosen = set
        .pools()
        .filter(|pool| args.names.is_empty() || args.names.contains(&pool.name));
    let rows = chosen.map(|pool| PoolRow {
        name: &pool.name,
        census: counts.census(&pool.name).unwrap_or_default(),
        node_selector: &pool.spec.node_selector,
        taints: &pool.spec.taints,
        enrolls: pool.spec.enroll.is_some(),
        state: pool.spec.state.filter(|_| pool.holds_nodes()),
        deferred_taints: counts.deferred_taints(&pool.name),
        conflicts: counts.conflicts(&pool.name),
        shut_out: enroll::shut_out(pool, &nodes, &daemon_sets, |_, _| true),
    });
    let rows: Vec<PoolRow<'_>> = rows.collect();
    match args.listing.format() {
        Some(format) => format.print(&json!({"pools": rows}))?,
        None if rows.is_empty() => say("There is no BerthPool."),
        None => render(&rows, &args.listing),
    }
    Ok(true)
}

fn cells(row: &PoolRow<'_>) -> Vec<String> {
    vec![
        safe(row.name),
        row.census.nodes.to_string(),
        row.census.ready.to_string(),
        row.census.cordoned.to_string(),
        row.census.untainted.to_string(),
        if row.enrolls { "yes" } else { "no" }.into(),
        safe(row.node_selector),
        safe(Vec::from_iter(row.taints.iter().map(Taint::to_string)).join(",")),
    ]
}

fn render(rows: &[PoolRow<'_>], listing: &Listing) {
    let header = [
        "NAME",
        "NODES",
        "READY",
        "CORDONED",
        "UNTAINTED",
        "ENROLLS",
        "SELECTOR",
        "TAINTS",
    ];
    let shown = header.len() - usize::from(!listing.is_wide());
    listing.print(&table(&header[..shown], rows.iter().map(cells)));
    if listing.no_headers {
        return;
    }
    for row in rows {
        let name = WARN.paint(row.name);
        if let Some(state) = row.state {
            print(format_args!(
                "{name}: its state is {state:?}; {} says how far that has come",
                safe(shell::inline(format_args!(
                    "kubectl describe berthpool {}",
                    row.name
                )))
            ));
        }
        for conflict in &row.conflicts {
            print(format_args!("{name}: conflict {}", safe(conflict)));
        }
        for deferred_taints in &row.deferred_taints {
            print(format_args!(
                "{name}: deferred taint {}; run {}",
                safe(deferred_taints),
                safe(shell::inline(format_args!(
                    "berth pool enroll {}",
                    row.name
                )))
            ));
        }
        for shut_out in &row.shut_out {
            print(format_args!("{name}: {}", safe(shut_out)));
        }
    }
}

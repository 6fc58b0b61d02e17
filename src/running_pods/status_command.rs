//! `berth status`

use berth_admission::decide::Rules;

use super::status;
use super::status_view::View;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::format::Listing;
use crate::cli::namespace_scope::NamespaceScope;
use crate::cli::policies::{self, Policies};
use crate::cli::terminal::complain;
use crate::cluster::Cluster;
use crate::snapshot::read_rules;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: NamespaceScope,
    #[command(flatten)]
    policies: Policies,
    /// Exit 1 if any workload is out of sync, or a pod that Berth placed has no node
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    listing: Listing,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let only = args.reach.only(&cluster);
    let rules = read_rules(args, &cluster, only).await?;
    let known = rules.as_ref().ok_or(policies::MAY_NOT_READ);
    let report = status::report(&cluster, known, only, &args.reach.pick()).await?;
    args.reach.ensure_found(!report.workloads.is_empty())?;

    match args.listing.format() {
        Some(format) => format.print(&report)?,
        None => {
            let view = View {
                listing: &args.listing,
                is_preview: !args.policies.paths.is_empty(),
            };
            view.render(&report, only);
        }
    }
    for error in &report.errors {
        complain(error);
    }
    let is_in_sync =
        rules.is_some() && report.summary.out_of_sync + report.summary.pods_pending == 0;
    Ok(report.errors.is_empty() && (is_in_sync || !args.exit_code))
}

async fn read_rules(
    args: &Args,
    cluster: &Cluster,
    only: Option<&str>,
) -> anyhow::Result<Option<Rules>> {
    let Some(set) = args.policies.load_if_permitted(cluster).await? else {
        return Ok(None);
    };
    let configuration = policies::webhook_configuration_if_any(cluster).await?;
    let rules = read_rules::read(cluster, set, configuration, only).await?;
    args.policies.warn_of_replaced(cluster, &rules.set).await;
    Ok(Some(rules))
}

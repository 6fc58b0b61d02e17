//! `berth pool drain`

use anyhow::{Context, ensure};
use berth_admission::wording::{counted, listed};

use super::engine::Drain;
use super::flags::EvictionFlags;
use super::node_flags::NodeFlags;
use super::plan_output;
use super::{events_view, plan_view};
use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::format::Format;
use crate::cli::terminal::{BOLD, print, safe, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    members: NodeFlags,
    /// Leave DaemonSet pods where they are; if false, they block the drain
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true)]
    ignore_daemonsets: bool,
    /// Only the pods with these labels
    #[arg(long, value_name = "SELECTOR")]
    pod_selector: Option<String>,
    #[command(flatten)]
    consent: Consent,
    /// Print the plan as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    flags: EvictionFlags,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let mut options = args.flags.options()?;
    options.ignore_daemon_sets = args.ignore_daemonsets;
    if let Some(text) = args
        .pod_selector
        .as_ref()
        .filter(|text| !text.trim().is_empty())
    {
        options.pod_selector = text.parse().context("--pod-selector can't be read")?;
    }
    let cluster = connection.open().await?;
    let drain = Drain::plan(&cluster, args.members.read(&cluster).await?, options).await?;

    let names: Vec<&str> = drain.nodes.iter().map(|node| node.name.as_str()).collect();
    let nodes = counted(names.len(), "node");
    if let Some(format) = args.output {
        format.print(&plan_output::of(&names, &drain.plan))?;
    } else {
        print(BOLD.paint(format_args!("Cordon {nodes}")));
        print(format_args!("  {}", safe(listed(&names))));
        plan_view::render(&drain.plan);
    }
    plan_view::refuse_if_blocked(&drain.plan.pods)?;
    if args.consent.is_dry_run() {
        return Ok(true);
    }
    plan_view::refuse_without_rights(&drain.plan.pods)?;
    args.consent.ask(&format!("Drain {nodes}?"))?;

    let uncordon = args.members.uncordon();
    let outcome = events_view::follow(&nodes, &uncordon, async |control| {
        drain.run(&cluster, control).await
    })
    .await?;
    events_view::report(&outcome, args.flags.timeout);
    ensure!(
        outcome.remaining.is_empty(),
        "not drained, with {} left; the nodes stay cordoned, so run this again, or {uncordon}",
        counted(outcome.remaining.len(), "pod")
    );
    ensure!(
        outcome.may_return.is_empty(),
        "not drained, since the next pod of {} may be scheduled on these nodes; they stay cordoned",
        listed(&outcome.may_return)
    );
    say(format_args!(
        "Drained {nodes}{}",
        events_view::ending(&outcome)
    ));
    Ok(true)
}

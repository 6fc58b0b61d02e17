//! `berth pool drain`

use anyhow::ensure;
use serde_json::json;

use super::Members;
use super::eviction::{self, Clearance, Flags};
use crate::cli::Finished;
use crate::cli::args::Connection;
use crate::cli::consent::Consent;
use crate::cli::terminal::{BOLD, Format, print, safe, say};
use crate::cluster::{nodes, read};
use crate::domain::drain::{Options, cordon};
use crate::domain::wording::{counted, listed};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    members: Members,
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
    flags: Flags,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let pod_selector = args.pod_selector.clone().unwrap_or_default();
    let options = Options {
        ignore_daemon_sets: args.ignore_daemonsets,
        pod_selector,
        ..args.flags.options()?
    };
    let api = connection.open().await?;
    let members = args.members.read(&api).await?;
    let names: Vec<&str> = members.iter().map(|node| node.name.as_str()).collect();
    let mut others = read::nodes(&api, "").await?;
    others.retain(|node| !names.contains(&node.name.as_str()));

    let clearance = Clearance {
        api: &api,
        nodes: &members,
        options: &options,
        must_leave: &|_| true,
    };
    let (plan, budgets) = clearance.plan(&others).await?;
    let count = counted(members.len(), "node");
    if let Some(format) = args.output {
        format.print(&json!({"nodes": names, "pods": plan}))?;
    } else {
        print(format_args!(
            "{}\n  {}",
            BOLD.paint(format_args!("Cordon {count}")),
            safe(listed(&names))
        ));
        eviction::render(&plan);
    }
    eviction::refuse_if_blocked(&plan)?;
    if args.consent.is_dry_run() {
        return Ok(true);
    }
    args.consent.ask(&format!("Drain {count}?"))?;

    // All first, so that no pod hops to the next node to be drained.
    nodes::edit_all(&api, &members, |view| {
        cordon::cordon(view, cordon::BY_DRAIN)
    })
    .await?;
    say(format_args!("Cordoned {count}."));
    let remaining = clearance.carry_out((plan, budgets)).await?;
    let next = "the nodes stay cordoned, so run this again, or `berth pool uncordon`";
    ensure!(
        remaining.is_empty(),
        "not drained, with {} left; {next}",
        counted(remaining.len(), "pod")
    );
    say(format_args!("Drained {count}."));
    Ok(true)
}

//! `berth unfence`

use berth_admission::wording::counted;
use berth_forecast::fence::UnfenceRefusal;
use serde::Serialize;

use super::nodes_view::{NodeChoice, Obstacles, names};
use super::unfence::Unfence;
use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::format::Format;
use crate::cli::interrupt;
use crate::cli::terminal::{print, safe, say, warn};
use crate::runner::control::RunError;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    nodes: NodeChoice,
    /// Go on although no reboot is proven
    #[arg(long)]
    force: bool,
    /// Print the plan as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct UnfenceOutput<'a> {
    nodes: Vec<&'a str>,
    not_fenced: &'a [String],
    #[serde(flatten)]
    obstacles: &'a Obstacles<'a>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let unfence = Unfence::plan(&cluster, args.nodes.read(&cluster).await?).await?;
    let (forced, refusals): (Vec<_>, Vec<_>) = unfence
        .refusals
        .iter()
        .partition(|(_, refusal)| args.force && *refusal == UnfenceRefusal::NoReboot);
    let may_force = refusals
        .iter()
        .any(|(_, refusal)| *refusal == UnfenceRefusal::NoReboot);
    let obstacles = Obstacles::new(refusals, &unfence.missing_rights);
    if let Some(format) = args.output {
        format.print(&UnfenceOutput {
            nodes: names(&unfence.nodes),
            not_fenced: &unfence.not_fenced,
            obstacles: &obstacles,
        })?;
    } else if obstacles.refusals.is_empty() {
        names(&unfence.nodes)
            .iter()
            .for_each(|name| print(format_args!("To unfence: {}", safe(name))));
    } else {
        obstacles.render();
    }
    for (node, refusal) in forced {
        warn(format_args!("{node}: {refusal}"));
    }
    if may_force {
        say("Restart the machine, or pass --force if you know that its containers have stopped.");
    }
    obstacles.ensure_none()?;
    if unfence.nodes.is_empty() {
        say("There is nothing to unfence.");
    } else if !args.consent.is_dry_run() {
        args.consent.ask(&format!(
            "Unfence {}?",
            counted(unfence.nodes.len(), "node")
        ))?;
        let cancel = interrupt::on_signal();
        cancel
            .run_until_cancelled(unfence.run(&cluster))
            .await
            .ok_or(RunError::Cancelled)??;
    }
    Ok(true)
}

//! `berth pool uncordon`

use berth_admission::wording::counted;
use tokio_util::sync::CancellationToken;

use super::events_view;
use super::node_flags::NodeFlags;
use super::uncordon::Uncordon;
use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::progress::Progress;
use crate::cli::terminal::{print, safe, say};
use crate::runner::control::Control;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    members: NodeFlags,
    /// Also undo cordons that Berth did not set
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let uncordon = Uncordon::plan(args.members.read(&cluster).await?, args.all);
    if let Some((node, pool)) = uncordon.held(&cluster).await {
        anyhow::bail!(
            "nothing was changed, because the state of pool {pool} holds {node}; set that to Active"
        );
    }
    for node in &uncordon.lift {
        print(format_args!("To uncordon: {}", safe(&node.name)));
    }
    for node in &uncordon.leave {
        print(format_args!(
            "To leave cordoned: {}, which Berth did not cordon (--all overrides)",
            safe(&node.name)
        ));
    }
    if uncordon.lift.is_empty() {
        say("There is nothing to uncordon.");
    } else if !args.consent.is_dry_run() {
        args.consent.ask(&format!(
            "Uncordon {}?",
            counted(uncordon.lift.len(), "node")
        ))?;
        let cancel = CancellationToken::new();
        let progress = Progress::new(0, "");
        progress.finish();
        let show = |event| events_view::show(&progress, "", event);
        let written = uncordon
            .run(&cluster, &Control::new(&show, &cancel))
            .await?;
        say(format_args!("Uncordoned {}.", counted(written, "node")));
    }
    Ok(true)
}

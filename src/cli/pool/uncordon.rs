//! `berth pool uncordon`

use super::Members;
use crate::cli::Finished;
use crate::cli::args::Connection;
use crate::cli::consent::Consent;
use crate::cli::terminal::{print, safe, say};
use crate::cluster::nodes;
use crate::domain::drain::cordon;
use crate::domain::model::Node;
use crate::domain::wording::counted;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    members: Members,
    /// Also undo cordons that Berth did not set
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let api = connection.open().await?;
    let lifts = |by: Option<&str>| args.all || by.is_some();
    let cordoned = args
        .members
        .read(&api)
        .await?
        .into_iter()
        .filter(|node| node.cordoned);
    let (ours, others): (Vec<Node>, Vec<Node>) =
        cordoned.partition(|node| lifts(cordon::cordoned_by(node)));
    ours.iter()
        .for_each(|node| print(format_args!("uncordon {}", safe(&node.name))));
    for node in others {
        print(format_args!(
            "leave {}: Berth did not cordon it (--all overrides)",
            safe(node.name)
        ));
    }
    if ours.is_empty() {
        say("There is nothing to uncordon.");
    } else if !args.consent.is_dry_run() {
        args.consent
            .ask(&format!("Uncordon {}?", counted(ours.len(), "node")))?;
        let written = nodes::edit_all(&api, &ours, |view| cordon::uncordon(view, lifts)).await?;
        say(format_args!("Uncordoned {}.", counted(written, "node")));
    }
    Ok(true)
}

//! `berth pool uncordon`

use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use berth_admission::wording::counted;
use berth_drain::{DrainPod, EvictionOptions, cordon, cordon_owner};

use super::engine::{CommandDrain, PodScope};
use super::events_view;
use super::node_flags::NodeFlags;
use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::progress::Progress;
use crate::cli::terminal::{print, safe, say};
use crate::cluster::{Cluster, ClusterError, nodes, pods, read};
use crate::runner::control::Control;
use crate::snapshot::cached::CachedSnapshot;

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
    let members = args.members.read(&cluster).await?.into_iter();
    let (lift, leave): (Vec<_>, Vec<_>) = members
        .filter(|node| node.cordoned)
        .partition(|node| args.all || cordon::cordoned_by(node).is_some());
    let set = read::pools(&cluster).await.unwrap_or_default();
    for node in &lift {
        let holds = cordon_owner::of(node);
        if let Some(pool) = set
            .pools()
            .find(|pool| pool.holds_nodes() && holds.contains_key(&pool.name))
        {
            let (pool, node) = (&pool.name, &node.name);
            anyhow::bail!(
                "nothing was changed, because the state of pool {pool} holds {node}; set that to Active"
            );
        }
    }
    for node in &lift {
        print(format_args!("To uncordon: {}", safe(&node.name)));
    }
    for node in &leave {
        print(format_args!(
            "To leave cordoned: {}, which Berth did not cordon (--all overrides)",
            safe(&node.name)
        ));
    }
    if lift.is_empty() {
        say("There is nothing to uncordon.");
    } else if !args.consent.is_dry_run() {
        args.consent
            .ask(&format!("Uncordon {}?", counted(lift.len(), "node")))?;
        match close_surges(&cluster, &lift).await {
            Err(error) if !error.is_forbidden() => return Err(error.into()),
            _ => {}
        }
        let edits = |view: &NodeView<'_>| cordon::uncordon(view, |by| args.all || by.is_some());
        let written = nodes::edit_all(&cluster, &lift, &edits).await?;
        say(format_args!("Uncordoned {}.", counted(written, "node")));
    }
    Ok(true)
}

/// A drain that was killed may have left some.
pub(crate) async fn close_surges(cluster: &Cluster, nodes: &[Node]) -> Result<(), ClusterError> {
    let surged = pods::on_nodes(cluster, nodes, &|pod| {
        DrainPod::of(pod).is_surged().then_some(())
    })
    .await?;
    if surged.is_empty() {
        return Ok(());
    }
    let model = CachedSnapshot::of_command(cluster);
    model.drain_changes().listed().await;
    let engine = CommandDrain {
        dry_runs: &Default::default(),
        model: &model,
        nodes,
        options: &EvictionOptions::default(),
        scope: PodScope::ALL,
    };
    let progress = Progress::new(0, "");
    progress.finish();
    let show = |event| events_view::show(&progress, "", event);
    engine
        .close_old_surges(&Control::new(&show, &Default::default()))
        .await;
    Ok(())
}

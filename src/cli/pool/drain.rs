//! `berth pool drain`

use anyhow::ensure;
use serde_json::json;

use super::eviction_flags::EvictionFlags;
use super::members::Members;
use super::{eviction, eviction_plan};
use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::format::Format;
use crate::cli::interrupt;
use crate::cli::progress::Progress;
use crate::cli::terminal::{BOLD, WARN, print, safe, say};
use crate::domain::policy::WhenNoRoom;
use crate::domain::wording::{counted, listed};
use crate::ops::Control;
use crate::ops::drain::Drain;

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
    /// Give a Deployment's last ready pod its replacement first, so that two copies run for a while
    #[arg(long)]
    surge: bool,
    /// What to do with a pod whose replacement would have no place
    #[arg(
        long,
        default_value = "Evict",
        ignore_case = true,
        value_name = "ACTION"
    )]
    when_no_room: NoRoomFlag,
    #[command(flatten)]
    consent: Consent,
    /// Print the plan as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    flags: EvictionFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
enum NoRoomFlag {
    Evict,
    Wait,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let mut options = args.flags.options()?;
    options.ignore_daemon_sets = args.ignore_daemonsets;
    options.pod_selector = args.pod_selector.clone().unwrap_or_default();
    options.surge = args.surge;
    options.when_no_room = match args.when_no_room {
        NoRoomFlag::Evict => WhenNoRoom::Evict,
        NoRoomFlag::Wait => WhenNoRoom::Wait,
    };
    let cluster = connection.open().await?;
    let drain = Drain::plan(&cluster, args.members.read(&cluster).await?, options).await?;

    let names: Vec<&str> = drain.nodes.iter().map(|node| node.name.as_str()).collect();
    let nodes = counted(names.len(), "node");
    if let Some(format) = args.output {
        format.print(&json!({"nodes": names, "pods": eviction_plan::data(&drain.pods), "surge": drain.surges.surged, "noSurge": eviction_plan::entries(&drain.surges.not_surged)}))?;
    } else {
        print(BOLD.paint(format_args!("Cordon {nodes}")));
        print(format_args!("  {}", safe(listed(&names))));
        eviction_plan::render(&drain.pods);
        if !drain.surges.surged.is_empty() {
            print(BOLD.paint("Replaced first"));
            print(format_args!("  {}", safe(listed(&drain.surges.surged))));
        }
        eviction_plan::section(
            WARN,
            "No surge, so evicted as any other",
            &drain.surges.not_surged,
            ToString::to_string,
        );
    }
    eviction_plan::refuse_if_blocked(&drain.pods)?;
    if args.consent.is_dry_run() {
        return Ok(true);
    }
    eviction_plan::refuse_without_rights(&drain.pods)?;
    args.consent.ask(&format!("Drain {nodes}?"))?;

    let progress = Progress::new(0, "pods gone");
    let show = |event| eviction::show(&progress, &nodes, event);
    let cancel = interrupt::on_signal();
    let cleared = drain
        .run(&cluster, &Control::new(&show, &cancel))
        .await
        .map_err(eviction::worded)?;
    progress.finish();

    eviction::report(&cleared, args.flags.timeout);
    ensure!(
        cleared.remaining.is_empty(),
        "not drained, with {} left; the nodes stay cordoned, so run this again, or `berth pool uncordon`",
        counted(cleared.remaining.len(), "pod")
    );
    say(format_args!(
        "Drained {nodes}{}",
        eviction::ending(&cleared)
    ));
    Ok(true)
}

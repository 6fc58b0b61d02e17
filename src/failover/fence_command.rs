//! `berth fence`

use std::time::Duration;

use anyhow::ensure;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};
use berth_forecast::fence::{Fate, FencePlan};
use serde::Serialize;

use super::fence::Fence;
use super::nodes_view::{NodeChoice, Obstacles, names};
use crate::cli::consent::{self, Consent};
use crate::cli::exit::Finished;
use crate::cli::flags::{self, Connection};
use crate::cli::format::Format;
use crate::cli::interrupt;
use crate::cli::progress::Progress;
use crate::cli::terminal::{BAD, BOLD, DIM, GOOD, PLAIN, Tone, WARN, paragraph, print, say};
use crate::runner::control::RunError;

const DANGER: &str = "If a machine is still running, fencing it can put two writers on one volume and destroy the data. Make sure that its power is off.";
const KEEP_THE_NODE: &str =
    "Don't delete a fenced Node until its volumes are detached: that undoes the fencing.";

#[derive(clap::Args)]
#[command(after_help = DANGER)]
pub struct Args {
    #[command(flatten)]
    nodes: NodeChoice,
    /// Your word that the machines' power is off; required without a terminal. --yes is not that word
    #[arg(long)]
    powered_off: bool,
    /// How long to wait for the replacements; 0 waits without end
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = flags::duration)]
    timeout: Duration,
    /// Print the plan as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FenceOutput<'a> {
    nodes: Vec<&'a str>,
    already_fenced: &'a [String],
    #[serde(flatten)]
    obstacles: &'a Obstacles<'a>,
    #[serde(flatten)]
    pods: &'a FencePlan,
    assumptions: &'a [String],
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let fence = Fence::plan(&cluster, args.nodes.read(&cluster).await?).await?;
    let obstacles = Obstacles::new(&fence.refusals, &fence.missing_rights);
    match args.output {
        Some(format) => format.print(&FenceOutput {
            nodes: names(&fence.nodes),
            already_fenced: &fence.already_fenced,
            obstacles: &obstacles,
            pods: &fence.pods,
            assumptions: &fence.assumptions,
        })?,
        None if obstacles.refusals.is_empty() => render(&fence),
        None => obstacles.render(),
    }
    obstacles.ensure_none()?;
    if args.consent.is_dry_run() {
        return Ok(true);
    }
    if !fence.nodes.is_empty() && !args.powered_off {
        let unattended = "nothing was changed, because Berth needs your word that the power is off; run it in a terminal, or see `berth fence --help`";
        consent::ask_person(
            &format!(
                "Have you made sure that the power is off on {}?",
                listed(names(&fence.nodes))
            ),
            unattended,
        )?;
    }
    let cancel = interrupt::on_signal();
    let progress = Progress::new(fence.nodes.len(), "nodes fenced");
    let run = fence.run(flags::unless_zero(args.timeout), &progress);
    let late = cancel
        .run_until_cancelled(run)
        .await
        .ok_or(RunError::Cancelled)??;
    progress.finish();
    ensure!(
        late.is_empty(),
        "these still lack a node or a volume: {}; {} says why",
        listed(late),
        shell::inline("berth forecast --now")
    );
    let (back, others): (Vec<_>, Vec<_>) = fence
        .pods
        .workloads
        .iter()
        .partition(|fate| fate.outcome == Fate::ComesBack);
    say(format_args!(
        "The pods of {} of {} have a node and their volumes again. Run {} once a machine has restarted.",
        back.len(),
        counted(fence.pods.workloads.len(), "workload"),
        shell::inline("berth unfence NODE")
    ));
    if !others.is_empty() {
        say(format_args!(
            "Not seen to come back: {}. Run {}.",
            listed(others.iter().map(|fate| &fate.workload)),
            shell::inline("berth forecast --now")
        ));
    }
    Ok(true)
}

fn section(tone: Tone, title: &str, lines: &[String]) {
    if !lines.is_empty() {
        print(tone.paint(title));
        lines.iter().for_each(|line| paragraph(PLAIN, "  ", line));
    }
}

fn render(fence: &Fence) {
    let with = |outcome: Fate| {
        let workloads = fence
            .pods
            .workloads
            .iter()
            .filter(|fate| fate.outcome == outcome);
        Vec::from_iter(workloads.map(|fate| match (&fate.reason, &fate.fix) {
            (Some(reason), Some(fix)) => format!("{}: {reason}. Instead, {fix}", fate.workload),
            (Some(reason), None) => format!("{}: {reason}", fate.workload),
            (None, _) => fate.workload.to_string(),
        }))
    };
    section(
        BOLD,
        "To fence:",
        &Vec::from_iter(names(&fence.nodes).into_iter().map(String::from)),
    );
    section(BOLD, "Fenced already:", &fence.already_fenced);
    section(GOOD, "These come back:", &with(Fate::ComesBack));
    section(WARN, "These may come back:", &with(Fate::Unknown));
    section(BAD, "These won't come back:", &with(Fate::StaysDown));
    if !fence.nodes.is_empty() && with(Fate::ComesBack).is_empty() && with(Fate::Unknown).is_empty()
    {
        paragraph(
            BAD,
            "",
            "This fence brings nothing back, and keeps pods off these nodes until they are unfenced.",
        );
    }
    section(
        WARN,
        "These pods stay, with their volumes, as they tolerate the taint:",
        &fence.pods.pods_staying,
    );
    section(
        BAD,
        "These pods have no controller, and are lost:",
        &fence.pods.pods_lost,
    );
    section(DIM, "Assumed:", &fence.assumptions);
    print("");
    paragraph(WARN, "", DANGER);
    paragraph(PLAIN, "", KEEP_THE_NODE);
}

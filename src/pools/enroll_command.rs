//! `berth pool enroll`

use anyhow::ensure;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};

use super::enroll::{Enroll, NodeEdits};
use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::format::Format;
use crate::cli::policies::Policies;
use crate::cli::terminal::{BAD, BOLD, complain, print, safe, say};
use crate::drain::flags::EvictionFlags;
use crate::drain::plan_output;
use crate::drain::{events_view, plan_view};

#[derive(clap::Args)]
pub struct Args {
    /// A BerthPool with `enroll`
    pool: String,
    #[command(flatten)]
    policies: Policies,
    /// Go ahead although a DaemonSet loses these nodes. Be sure that it is not the network plugin
    #[arg(long)]
    shut_out_daemonsets: bool,
    #[command(flatten)]
    consent: Consent,
    /// Print the plan as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    flags: EvictionFlags,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let options = args.flags.options()?;
    let cluster = connection.open().await?;
    let set = args.policies.load(&cluster).await?;
    let enroll = Enroll::plan(
        &cluster,
        &set,
        &args.pool,
        options,
        args.policies.paths.is_empty(),
    )
    .await?;

    if let Some(format) = args.output {
        let mut plan = plan_output::of(&enroll.edits, &enroll.drain);
        plan["shutOut"] = serde_json::json!(enroll.shut_out);
        format.print(&plan)?;
    } else {
        render(&enroll);
    }
    let fix = if enroll
        .shut_out
        .iter()
        .all(|shut_out| shut_out.awaits_rollout)
    {
        "their templates have the tolerations, so wait until their old pods are replaced"
    } else {
        "add the tolerations"
    };
    ensure!(
        enroll.shut_out.is_empty() || args.shut_out_daemonsets,
        "nothing was changed, because the taints would shut out {}; {fix}, or pass --shut-out-daemonsets",
        listed(enroll.shut_out.iter().map(|shut_out| &shut_out.daemon_set)),
    );
    plan_view::refuse_if_blocked(&enroll.drain.pods)?;
    let undisputed = !enroll.has_conflicts();
    if args.consent.is_dry_run() || !enroll.has_work() {
        return Ok(undisputed);
    }
    plan_view::refuse_without_rights(&enroll.drain.pods)?;
    let nodes = counted(enroll.edits.len(), "node");
    args.consent.ask(&format!("Enroll {nodes}?"))?;

    let pool = args.policies.with_flags(&args.pool);
    let uncordon = shell::inline(format_args!("berth pool uncordon {pool}"));
    let enrolled = events_view::follow(&nodes, &uncordon, async |control| {
        enroll.run(&cluster, control).await
    })
    .await?;
    events_view::report(&enrolled.pods, args.flags.timeout);
    say(format_args!(
        "Enrolled {} of {nodes}{}",
        enrolled.nodes,
        events_view::ending(&enrolled.pods)
    ));
    if !enrolled.pods.remaining.is_empty() {
        complain("the nodes where pods remain still lack their NoExecute taints");
        return Ok(false);
    }
    Ok(undisputed)
}

fn render(enroll: &Enroll<'_>) {
    print(BOLD.paint(format_args!(
        "Enroll {}",
        counted(enroll.edits.len(), "node")
    )));
    for (node, edits) in &enroll.edits {
        print(safe(format_args!("  {node}: {}", steps(edits))));
    }
    if !enroll.shut_out.is_empty() {
        print(BAD.paint("Shut out"));
    }
    for shut_out in &enroll.shut_out {
        print(format_args!("  {}", safe(shut_out)));
    }
    plan_view::render(&enroll.drain);
}

fn steps(edits: &NodeEdits) -> String {
    let mut steps = Vec::new();
    for label in &edits.labels {
        steps.push(format!("label {label}"));
    }
    for taint in &edits.taints {
        steps.push(format!("taint {taint}"));
    }
    for conflict in &edits.conflicts {
        steps.push(format!("conflict, left as it is: {conflict}"));
    }
    if steps.is_empty() {
        return "already enrolled".into();
    }
    steps.join("; ")
}

//! `berth status`

use super::exit::Finished;
use super::flags::Connection;
use super::policies::{self, Policies};
use super::reach::Reach;
use super::terminal::{BAD, BOLD, DIM, Format, GOOD, WARN, complain, print, safe, table};
use crate::domain::drift::{Finding, Standing, WorkloadRow};
use crate::domain::fit::Landing;
use crate::domain::model::Wait;
use crate::domain::wording::counted;
use crate::ops::rules;
use crate::ops::status::{self, StatusReport};

const BAR_WIDTH: i64 = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    policies: Policies,
    /// Exit 1 if any workload is out of line, or a pod that Berth placed has no node
    #[arg(long)]
    exit_code: bool,
    /// Print the workloads and findings as data
    #[arg(short, long)]
    output: Option<Format>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let only = args.reach.only(&cluster);
    let set = args.policies.load(&cluster).await?;
    let install = policies::install_if_any(&cluster).await?;
    let rules = rules::read(&cluster, set, install, only).await?;
    args.policies.warn_of_replaced(&cluster, &rules.set).await;
    let report = status::report(&cluster, &rules, only).await?;

    match args.output {
        Some(format) => format.print(&report)?,
        None => render(&report, only),
    }
    for error in &report.errors {
        complain(error);
    }
    let fails_the_gate =
        args.exit_code && report.summary.out_of_sync + report.summary.pods_pending > 0;
    Ok(report.errors.is_empty() && !fails_the_gate)
}

fn render(report: &StatusReport, only: Option<&str>) {
    if !report.workloads.is_empty() {
        render_summary(report);
        render_workloads(&report.workloads);
    } else if let Some(name) = only {
        print(format_args!(
            "No pods are running in {}; try -A.",
            safe(name)
        ));
    } else {
        print("No pods are running.");
    }
    if !report.findings.is_empty() || !report.assumptions.is_empty() {
        print(format_args!("\n{}", BOLD.paint("Findings")));
    }
    for Finding {
        subject, message, ..
    } in &report.findings
    {
        print(format_args!("  {}: {}", WARN.paint(subject), safe(message)));
    }
    for assumption in &report.assumptions {
        print(DIM.paint(format_args!("  Assumed: {assumption}")));
    }
}

fn render_summary(report: &StatusReport) {
    let summary = &report.summary;
    let is_stranded = |row: &&WorkloadRow| row.state == Standing::InSync && row.cannot_land();
    let stranded = report.workloads.iter().filter(is_stranded).count();
    let mut out_of_line = format!("{} out of line", summary.out_of_sync);
    if stranded > 0 {
        out_of_line += &format!(", {stranded} that can't land");
    }
    if summary.out_of_sync + stranded > 0 {
        out_of_line = BAD.paint(out_of_line);
    }
    print(format_args!(
        "{} with {}: {} in line, {out_of_line}, {} out of scope.",
        counted(summary.workloads, "workload"),
        counted(summary.pods, "pod"),
        summary.workloads - summary.out_of_sync - summary.out_of_scope - stranded,
        summary.out_of_scope,
    ));
    print(DIM.paint(format_args!(
        "Add an estimated {}s to each wait for noticing a dead node, and more if many fail at once.",
        summary.detection_seconds
    )));
}

fn render_workloads(rows: &[WorkloadRow]) {
    let finite = rows.iter().filter_map(|row| row.longest_wait().seconds());
    // One wait of a day would flatten all the other bars.
    let scale = finite.max().unwrap_or(0).clamp(300, 900);
    let header = [
        "NAMESPACE",
        "WORKLOAD",
        "PODS",
        "NOT-READY",
        "UNREACHABLE",
        "WAIT",
        "POOL",
        "STATE",
    ];
    print(format_args!(
        "\n{}",
        table(&header, rows.iter().map(|row| cells(row, scale)))
    ));
}

fn cells(row: &WorkloadRow, scale: i64) -> Vec<String> {
    let length = |seconds: i64| (seconds.min(scale) * BAR_WIDTH + scale - 1) / scale;
    let bar = |length: i64| "█".repeat(length.try_into().unwrap_or(0));
    let bar = match row.longest_wait() {
        _ if row.state == Standing::Exempt => DIM.paint("stays with its node"),
        Wait::Forever => BAD.paint(bar(BAR_WIDTH) + "∞"),
        Wait::Seconds(seconds) if seconds >= 300 => WARN.paint(bar(length(seconds))),
        Wait::Seconds(seconds) => GOOD.paint(bar(length(seconds))),
    };
    vec![
        safe(&row.namespace),
        safe(format_args!("{}/{}", row.kind, row.name)),
        row.pods.to_string(),
        row.not_ready_seconds.to_string(),
        row.unreachable_seconds.to_string(),
        bar,
        safe(row.pool.as_deref().unwrap_or("-")),
        state(row),
    ]
}

fn state(row: &WorkloadRow) -> String {
    let (tone, standing) = match row.state {
        Standing::OutOfScope => (DIM, "out of scope"),
        Standing::Exempt => (DIM, "exempt"),
        Standing::InSync => (GOOD, "in line"),
        Standing::Outdated => (BAD, "outdated"),
        Standing::Missed => (BAD, "missed"),
        Standing::Refused => return BAD.paint("would be refused"),
    };
    let trouble = match &row.next_pod {
        _ if row.pods_pending > 0 => "pending",
        Some(Landing::NoRoom(_)) => "no room",
        Some(Landing::NoNode(_)) => "no node",
        Some(Landing::Refused(_)) => "would be refused",
        Some(Landing::Unknown(_)) => return tone.paint(standing) + &DIM.paint(", fit unknown"),
        Some(Landing::Fits { .. }) | None => return tone.paint(standing),
    };
    match row.state {
        Standing::InSync => BAD.paint(trouble),
        _ => format!("{}, {}", tone.paint(standing), BAD.paint(trouble)),
    }
}

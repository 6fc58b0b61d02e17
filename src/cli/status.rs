//! `berth status`

use serde::Serialize;
use serde_json::Value;

use super::Finished;
use super::args::{self, Connection, Policies};
use super::reach::{self, Reach};
use super::terminal::{BAD, BOLD, DIM, Format, GOOD, WARN, complain, print, safe, table};
use crate::cluster::{Api, pods};
use crate::domain::drift::{self, Finding, Row, State, Tally};
use crate::domain::model::Wait;
use crate::domain::wording::counted;

const BAR_WIDTH: i64 = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    policies: Policies,
    /// Exit 1 if any workload is out of line
    #[arg(long)]
    exit_code: bool,
    /// Print the workloads and findings as data
    #[arg(short, long)]
    output: Option<Format>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    summary: Summary,
    workloads: Vec<&'a Row>,
    findings: Vec<Finding>,
    errors: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    workloads: usize,
    pods: usize,
    out_of_sync: usize,
    out_of_scope: usize,
    /// An estimate of the time to notice a dead node, which comes on top of each wait.
    detection_seconds: u32,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let api = connection.open().await?;
    let only = args.reach.only(&api);
    let rules = reach::rules(
        &api,
        args.policies.load(&api).await?,
        args::install_if_any(&api).await?,
        only,
    )
    .await?;
    args.policies.warn_of_replaced(&api, &rules.set).await;
    let nodes = reach::nodes_if_permitted(&api, "Pending pods are not explained").await?;
    let mut tally = Tally::new(&rules, nodes.as_deref());
    let errors = pods::walk(&api, only, &rules, |pod| tally.add(pod, |_| {})).await?;

    let summary = Summary {
        workloads: tally.rows().count(),
        pods: tally.rows().map(|row| row.pods).sum(),
        out_of_sync: tally.rows().filter(|row| !row.in_sync).count(),
        out_of_scope: tally
            .rows()
            .filter(|row| row.state == State::OutOfScope)
            .count(),
        detection_seconds: detection_seconds(&api).await,
    };
    let report = Report {
        summary,
        workloads: tally.rows().collect(),
        findings: drift::findings(&tally, only),
        errors,
    };
    match args.output {
        Some(format) => format.print(&report)?,
        None => render(&report, only),
    }
    report.errors.iter().for_each(complain);
    Ok(report.errors.is_empty() && !(args.exit_code && report.summary.out_of_sync > 0))
}

/// The default of the controller manager's --node-monitor-grace-period, which no API shows.
async fn detection_seconds(api: &Api) -> u32 {
    let version: Value = api.get("/version").await.unwrap_or_default();
    let minor = version["minor"]
        .as_str()
        .and_then(|minor| minor.trim_end_matches('+').parse::<u32>().ok());
    if minor.is_some_and(|minor| minor < 32) {
        40
    } else {
        50
    }
}

fn render(
    Report {
        summary,
        workloads,
        findings,
        ..
    }: &Report<'_>,
    only: Option<&str>,
) {
    let Summary {
        out_of_sync,
        out_of_scope,
        detection_seconds,
        ..
    } = *summary;
    if workloads.is_empty() {
        print(only.map_or("No pods are running.".into(), |name| {
            format!("No pods are running in {}; try -A.", safe(name))
        }));
    } else {
        let drift = format!("{out_of_sync} out of line");
        print(format_args!(
            "{} with {}: {} in line, {}, {out_of_scope} out of scope.",
            counted(summary.workloads, "workload"),
            counted(summary.pods, "pod"),
            summary.workloads - out_of_sync - out_of_scope,
            if out_of_sync == 0 {
                drift
            } else {
                BAD.paint(drift)
            },
        ));
        print(DIM.paint(format_args!(
            "Add an estimated {detection_seconds}s to each wait for noticing a dead node, and more if many fail at once."
        )));
        let finite = workloads
            .iter()
            .filter_map(|row| row.longest_wait().seconds());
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
            table(&header, workloads.iter().map(|row| cells(row, scale)))
        ));
    }
    if !findings.is_empty() {
        print(format_args!("\n{}", BOLD.paint("Findings")));
    }
    for Finding {
        subject, message, ..
    } in findings
    {
        print(format_args!("  {}: {}", WARN.paint(subject), safe(message)));
    }
}

fn cells(row: &Row, scale: i64) -> Vec<String> {
    let length = |seconds: i64| (seconds.min(scale) * BAR_WIDTH + scale - 1) / scale;
    let bar = |length: i64| "█".repeat(length.try_into().unwrap_or(0));
    let bar = match row.longest_wait() {
        _ if row.state == State::Exempt => DIM.paint("stays with its node"),
        Wait::Forever => BAD.paint(bar(BAR_WIDTH) + "∞"),
        Wait::Seconds(seconds) if seconds >= 300 => WARN.paint(bar(length(seconds))),
        Wait::Seconds(seconds) => GOOD.paint(bar(length(seconds))),
    };
    let state = match row.state {
        State::OutOfScope => DIM.paint("out of scope"),
        State::Exempt => DIM.paint("exempt"),
        State::InSync => GOOD.paint("in line"),
        State::Outdated => BAD.paint("outdated"),
        State::Missed => BAD.paint("missed"),
        State::Refused => BAD.paint("would be refused"),
    };
    vec![
        safe(&row.namespace),
        safe(format_args!("{}/{}", row.kind, row.name)),
        row.pods.to_string(),
        row.not_ready_seconds.to_string(),
        row.unreachable_seconds.to_string(),
        bar,
        safe(row.pool.as_deref().unwrap_or("-")),
        state,
    ]
}

//! Reads, forecasts each failure, applies the gate, and prints.

use std::collections::BTreeMap;

use anyhow::ensure;
use berth_admission::wording::listed;
use berth_admission::wording::{counted, duration};
use berth_forecast::fence;
use berth_forecast::gate::{self, Baseline, GateResult};
use berth_forecast::outage::{FailureReport, Forecaster, Scenario};
use berth_forecast::report::{Assumptions, Hit, Report, WorkloadSummary, words};
use berth_scheduler::WorkloadName;
use berth_scheduler::needs::{MAX_OUTAGE, MaxOutage};
use berth_scheduler::trial::{self, Admission};
use serde::Serialize;

use super::args::{Args, By, Output};
use super::read::ForecastInput;
use super::view::{self, Length};
use super::{html, input, markdown, now_view, suggest, workload_view};
use crate::cli::exit::{Finished, Usage};
use crate::cli::flags::Connection;
use crate::cli::format::Format;
use crate::cli::progress::Progress;
use crate::cli::terminal::{complain, print, warn};
use crate::cluster::Cluster;
use crate::snapshot::ask_admission;

#[derive(Serialize)]
struct Data<'r> {
    #[serde(flatten)]
    report: &'r Report,
    /// Only by workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    workloads: Option<Vec<Hit<'r>>>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    ensure!(
        !args.now || !matches!(args.output, Some(Output::Markdown | Output::Html)),
        Usage("--now has no Markdown or HTML form".into())
    );
    let baseline = input::baseline(args)?;
    let (input, cluster) = input::read(args, connection).await?;
    if args.suggest {
        return suggest::run(args, input);
    }
    let report = forecast(args, input, cluster.as_ref(), &baseline).await?;
    let length = Length::of(args.output);
    show(args, &report, length)?;
    for error in &report.errors {
        complain(format_args!("the forecast is incomplete: {error}"));
    }
    if let Some(gate) = &report.gate {
        enforce(gate, &report.failures, length)?;
    }
    Ok(report.errors.is_empty() && (!args.now || report.assumptions.already_down.is_empty()))
}

/// Asks about the workloads that go down, and forecasts again if a pod is refused. Says why, if not all were asked about.
async fn sweep_with_dry_runs(
    args: &Args,
    cluster: Option<&Cluster>,
    forecaster: &mut Forecaster<'_>,
    scenarios: &[Scenario],
) -> (Vec<FailureReport>, Option<String>) {
    let sweep = |forecaster: &mut Forecaster<'_>| {
        let progress = Progress::new(scenarios.len(), "failures");
        let mut failures = forecaster.sweep(scenarios, || progress.advance());
        progress.finish();
        for failure in &mut failures {
            failure
                .workloads
                .retain(|workload| args.shows(&workload.workload.namespace));
        }
        failures
    };
    let mut failures = sweep(forecaster);
    let answers = match cluster {
        None => vec![Admission::NotAsked("this is a dump".into())],
        Some(_) if !args.dry_run_pods => {
            vec![Admission::NotAsked("--dry-run-pods is false".into())]
        }
        Some(cluster) => {
            let (snapshot, pods) = forecaster.pods_that_go_down(&failures);
            let counter = Progress::counter("Trying new pods: {pos} of {len}");
            let count = |total| {
                counter.set_length(total as u64);
                counter.inc(1);
            };
            ask_admission::about_pods(cluster, snapshot, pods, count).await
        }
    };
    if answers.iter().any(|answer| answer.refusal().is_some()) {
        failures = sweep(forecaster);
    }
    (failures, trial::not_asked(&answers))
}

async fn forecast(
    args: &Args,
    mut input: ForecastInput,
    cluster: Option<&Cluster>,
    baseline: &Baseline,
) -> anyhow::Result<Report> {
    if args.now {
        input.snapshot.count_silent_as_down();
    }
    let scenarios = input::scenarios(args, &input)?;
    let timing = input::settle_timing(args, &mut input);
    let limits = input::limits(args, &input);
    let is_whole = input.gaps.is_empty();
    if limits.is_some() {
        input.gaps.extend(gate::unread_annotations(&input.snapshot));
        if !args.allow_partial {
            input.insist_on_the_whole(cluster.is_none());
        }
    }
    let mut missed_already = limits
        .iter()
        .flat_map(|limits| limits.missed_already(&input.snapshot, &input.stranded))
        .collect::<BTreeMap<_, _>>();
    missed_already.retain(|name, _| args.shows(&name.namespace));
    let nodes = input.snapshot.node_infos().map(|(_, info)| &info.node);
    let mut warnings = if args.now {
        Vec::from_iter(fence::fenced_warning(nodes))
    } else {
        fence::node_warnings(nodes)
    };

    // With nodes down or unseen, some failures are not tried.
    let is_whole_sweep = args.choices().is_empty()
        && input.errors.is_empty()
        && warnings.is_empty()
        && is_whole
        && input.stranded.is_empty();
    warnings.extend(input.warnings());
    let mut forecaster = Forecaster::new(input.snapshot, &input.rules, timing, input.waits);
    let (mut failures, not_asked) =
        sweep_with_dry_runs(args, cluster, &mut forecaster, &scenarios).await;
    input.assumptions.extend(not_asked);
    failures.sort_by_cached_key(FailureReport::rank);

    let down = forecaster
        .already_down()
        .filter(|name| args.shows(&name.namespace));
    let already_down: Vec<String> = down.map(WorkloadName::to_string).collect();
    let was_fully_tried = |kind, name: &WorkloadName| {
        is_whole_sweep
            && scenarios.iter().any(|scenario| scenario.extent == kind)
            && args.shows(&name.namespace)
            && !already_down.contains(&name.to_string())
    };
    let gate = limits.map(|limits| {
        GateResult::judge(
            &mut failures,
            &limits,
            baseline,
            missed_already,
            was_fully_tried,
        )
    });
    let timing = forecaster.timing();
    let source = match cluster {
        Some(cluster) => cluster.server.clone(),
        None => listed(
            args.filename
                .iter()
                .map(|path| path.file_name().unwrap_or_default().display()),
        ),
    };
    Ok(Report {
        source,
        time: input.now,
        assumptions: Assumptions {
            timing,
            nodes_added: timing.nodes_added_after_seconds.is_some(),
            unread: input.assumptions,
            already_down,
        },
        failures,
        errors: input.errors,
        warnings,
        gate,
    })
}

fn show(args: &Args, report: &Report, length: Length) -> anyhow::Result<()> {
    let data = || {
        let worst = || {
            WorkloadSummary::all(&report.failures)
                .iter()
                .map(|summary| summary.worst)
                .collect()
        };
        Data {
            report,
            workloads: (args.by == By::Workload).then(worst),
        }
    };
    match args.output {
        Some(Output::Json) => Format::Json.print(&data())?,
        Some(Output::Yaml) => Format::Yaml.print(&data())?,
        Some(Output::Markdown) => print(markdown::render(report)),
        Some(Output::Html) => print(html::render(report)),
        None | Some(Output::Wide) if args.now => now_view::render(report, length),
        None | Some(Output::Wide) if args.by == By::Workload => {
            workload_view::render(report, length)
        }
        None | Some(Output::Wide) => view::render(report, length),
    }
    Ok(())
}

fn enforce(gate: &GateResult, failures: &[FailureReport], length: Length) -> anyhow::Result<()> {
    words::gate_notes(gate, |names| length.list(names))
        .iter()
        .for_each(warn);
    let workloads = failures.iter().flat_map(|failure| &failure.workloads);
    let mut names = Vec::new();
    for workload in workloads.filter(|workload| workload.fails_gate()) {
        let title = format!("{}/{}", workload.workload.namespace, workload.workload.name);
        names.push(match workload.judgement.map(|judgement| judgement.limit) {
            Some(MaxOutage::Seconds(own)) if own != gate.max_outage_seconds => {
                format!("{title} (its {MAX_OUTAGE} is {})", duration(own))
            }
            _ => title,
        });
    }
    let others = gate
        .without_a_failure
        .keys()
        .filter(|name| gate.failing.contains(*name));
    names.extend(others.filter_map(|name| Some(name.split_once(' ')?.1.to_owned())));
    names.sort();
    names.dedup();
    ensure!(
        gate.failing.is_empty(),
        "{} may be down for longer than {}: {}",
        counted(gate.failing.len(), "workload"),
        duration(gate.max_outage_seconds),
        length.list(&names)
    );
    Ok(())
}

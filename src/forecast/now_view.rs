//! A failure that is going on, for the person on call: what needs them, then what will recover.

use berth_admission::wording::{counted, duration};
use berth_forecast::outage::{FailureReport, FixKind, Outcome, Stage, WorkloadReport};
use berth_forecast::report::{Report, words};

use super::view::{self, Length};
use crate::cli::terminal::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, paragraph, print, safe};

pub fn render(report: &Report, length: Length) {
    for (severity, caveat) in report.input_caveats() {
        paragraph(view::tone(severity), "", &caveat);
    }
    for failure in &report.failures {
        render_failure(failure, &report.assumptions.already_down, length);
        if report.assumptions.expects_help() && !failure.workloads.is_empty() {
            print("");
            paragraph(WARN, "", &report.assumptions.about_nodes());
        }
    }
}

/// `down` has every workload that is down, whatever the cause.
fn render_failure(failure: &FailureReport, down: &[String], length: Length) {
    let nodes = match failure.nodes.len() {
        0 => "Every node is Ready.".into(),
        count => format!(
            "{} silent or not Ready: {}.",
            counted(count, "node"),
            length.list(&failure.nodes)
        ),
    };
    let tone = if !down.is_empty() {
        BAD
    } else if failure.nodes.is_empty() && failure.workloads.is_empty() {
        GOOD
    } else {
        WARN
    };
    paragraph(
        tone,
        "",
        &format!("{nodes} {} down.", counted(down.len(), "workload")),
    );
    let (older, hit): (Vec<_>, Vec<_>) = failure
        .workloads
        .iter()
        .partition(|workload| workload.predates_failure);
    let (mending, stuck): (Vec<_>, Vec<_>) = hit
        .into_iter()
        .partition(|workload| workload.outcome == Outcome::Replaced);
    for (title, workloads) in [
        ("These need you:", stuck),
        ("These will recover by themselves:", mending),
        ("These were Pending before this failure:", older),
    ] {
        if !workloads.is_empty() {
            print(format_args!("\n{}", BOLD.paint(title)));
            workloads.into_iter().for_each(render_workload);
        }
    }
    let is_listed = |name: &&String| {
        failure
            .workloads
            .iter()
            .any(|workload| workload.workload.to_string() == **name)
    };
    let others = length.list(&Vec::from_iter(
        down.iter().filter(|name| !is_listed(name)).cloned(),
    ));
    if !others.is_empty() {
        print("");
        paragraph(
            BAD,
            "",
            &format!("Down, with no pod on a dead node: {others}."),
        );
    }
}

fn render_workload(workload: &WorkloadReport) {
    let stage = match workload.stage {
        Some(Stage::WaitingForTaint) => "waiting for its node's NoExecute taint",
        Some(Stage::CountingDown) if workload.outcome == Outcome::NeverEvicted => {
            "not being evicted"
        }
        Some(Stage::CountingDown) => "counting down to its eviction",
        Some(Stage::Terminating) => "Terminating",
        Some(Stage::Pending) => "Pending",
        Some(Stage::WaitingForVolume) => "waiting for its volume",
        Some(Stage::Starting) | None => "starting",
    };
    let (tone, state) = if workload.outage().is_some() {
        (BAD, "down")
    } else {
        (PLAIN, "short of pods")
    };
    let left = match workload.seconds {
        Some(_) if workload.outcome != Outcome::Replaced => format!(
            "; {} of {} lost pods will come back",
            workload.pods_replaced, workload.pods_lost
        ),
        Some(seconds) if seconds.max > 0 => format!(
            "; {} to {} left",
            duration(seconds.min),
            duration(seconds.max)
        ),
        _ => String::new(),
    };
    let title = words::title(workload);
    paragraph(tone, "", &format!("{title}: {state}, {stage}{left}"));
    let is_stuck = workload.outcome != Outcome::Replaced;
    if is_stuck {
        paragraph(DIM, "  why: ", &workload.cause);
    }
    for fix in workload
        .fixes
        .iter()
        .filter(|fix| fix.kind != FixKind::Fence)
    {
        paragraph(PLAIN, "  fix: ", &fix.text);
    }
    // On one line, so that it can be pasted.
    if let Some(command) = &workload.command {
        let is_fence = command.starts_with("berth fence");
        let lead = if is_fence && is_stuck {
            "power the node off, then run"
        } else if is_fence {
            "to skip the wait, power the node off, then run"
        } else if workload
            .fixes
            .first()
            .is_some_and(|fix| fix.command.is_some())
        {
            "to do that"
        } else if command.contains(" delete ") {
            "to skip the wait, if two copies may run"
        } else {
            "to look"
        };
        print(format_args!("  {lead}: {}", safe(command)));
    }
}

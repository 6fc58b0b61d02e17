//! A forecast for a pull request: the verdict, what fails, the fixes, and the rest folded away.

use berth_admission::wording::counted;
use berth_forecast::report::{Hit, Report, Severity, WorkloadSummary, rank_fixes, words};

use crate::cli::terminal::safe;

/// Keeps `text` from being read as Markdown, HTML, a link, a mention or an emoji.
fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut previous = ' ';
    for c in safe(text).chars() {
        match c {
            // GitHub finds mentions and links in the text that is left once the escapes are gone.
            '@' | '#' => out.extend(['\\', c, '\u{2060}']),
            '/' if previous == ':' => out.extend(['\u{2060}', c]),
            '.' if previous == 'w' => out.extend(['\\', c]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' | '!' => {
                out.extend(['\\', c])
            }
            _ => out.push(c),
        }
        previous = c;
    }
    out
}

fn mark(severity: Severity) -> &'static str {
    match severity {
        Severity::Good => "✅",
        Severity::Warning => "⚠️",
        Severity::Bad => "❌",
    }
}

/// Nothing if there are no `items`.
fn list(title: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let lines = Vec::from_iter(
        items
            .into_iter()
            .map(|item| format!("- {}", escaped(&item))),
    );
    (!lines.is_empty()).then(|| format!("### {title}\n\n{}", lines.join("\n")))
}

fn table(report: &Report, hits: &[Hit<'_>]) -> String {
    let mut header = vec!["Workload", "Worst failure", "Result", "Why"];
    header.extend(report.gate.as_ref().map(|_| "Gate"));
    let mut lines = vec![
        format!("| {} |", header.join(" | ")),
        "|---".repeat(header.len()) + "|",
    ];
    for Hit { failure, workload } in hits {
        let severity = Severity::of(workload);
        let why = if severity == Severity::Good {
            words::loss(workload)
        } else {
            format!("{}: {}", words::loss(workload), workload.cause)
        };
        let cells = [
            words::title(workload),
            failure.title(),
            format!("{} {}", mark(severity), words::state(workload)),
            why,
        ];
        let cells = cells.into_iter().chain(words::judgement(workload));
        lines.push(format!(
            "| {} |",
            Vec::from_iter(cells.map(|cell| escaped(&cell))).join(" | ")
        ));
    }
    lines.join("\n")
}

pub fn render(report: &Report) -> String {
    let summaries = WorkloadSummary::all(&report.failures);
    let verdict = report.verdict(&summaries);
    let whole = |names: &[String]| names.join(", ");
    let mut blocks = vec![
        format!(
            "## {} {}",
            mark(verdict.severity),
            escaped(&verdict.headline)
        ),
        escaped(&verdict.details),
    ];
    blocks.extend(
        report
            .caveats(whole)
            .iter()
            .map(|(_, caveat)| format!("> {}", escaped(caveat))),
    );

    let needs_attention = |hit: &Hit<'_>| match report.gate {
        Some(_) => hit.workload.fails_gate(),
        None => hit.workload.outage().is_some(),
    };
    let (urgent, rest): (Vec<_>, Vec<_>) = summaries
        .iter()
        .map(|summary| summary.worst)
        .partition(needs_attention);
    if !urgent.is_empty() {
        blocks.push(table(report, &urgent));
    }
    let fixes = rank_fixes(&summaries).into_iter();
    blocks.extend(list(
        "Fixes",
        fixes.map(|(fix, whom)| format!("For {whom}: {fix}")),
    ));
    blocks.extend(list(
        "Warnings",
        summaries.iter().flat_map(WorkloadSummary::warning_lines),
    ));
    let notes = report
        .gate
        .iter()
        .flat_map(|gate| words::gate_notes(gate, whole));
    blocks.extend(list("About the gate", notes));
    if !rest.is_empty() {
        blocks.push(format!(
            "<details><summary>{}</summary>",
            counted(rest.len(), "other workload")
        ));
        blocks.extend([table(report, &rest), "</details>".into()]);
    }
    let unread = report.assumptions.unread.iter().cloned();
    blocks.extend(list(
        "Assumptions",
        [report.assumptions.about_times()].into_iter().chain(unread),
    ));
    blocks.join("\n\n")
}

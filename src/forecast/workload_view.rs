//! A forecast for a person, with a row for each workload.

use berth_forecast::report::{Hit, Report, Severity, WorkloadSummary, rank_fixes, words};

use super::view::{self, Length, paragraph, tone};
use crate::cli::terminal::{GOOD, PLAIN, print, table};

const MOST_ROWS: usize = 30;
const MOST_FIXES: usize = 5;

pub fn render(report: &Report, length: Length) {
    view::render_caveats(report, length);
    let summaries = WorkloadSummary::all(&report.failures);
    let verdict = report.verdict(&summaries);
    paragraph(tone(verdict.severity), "", &verdict.headline);
    paragraph(PLAIN, "", &verdict.details);

    // If rows are left out, they are the best ones.
    let most = length.at_most(MOST_ROWS);
    let mut rows = Vec::from_iter(summaries.iter().map(|summary| summary.worst));
    rows.sort_by_key(Hit::rank);
    rows.truncate(most);
    rows.sort_by_key(|hit| &hit.workload.workload.namespace);
    let mut header = vec!["NAMESPACE", "WORKLOAD", "WORST FAILURE", "RESULT"];
    header.extend(report.gate.as_ref().map(|_| "GATE"));
    print(format_args!(
        "\n{}",
        table(&header, rows.into_iter().map(|hit| cells(hit, length)))
    ));
    view::render_rest(summaries.len(), most, "workload");
    print("");

    view::render_warnings(&summaries, length);
    let (fixes, most) = (rank_fixes(&summaries), length.at_most(MOST_FIXES));
    for (fix, whom) in fixes.iter().take(most) {
        paragraph(GOOD, "fix: ", &format!("{fix} ({whom})"));
    }
    view::render_rest(fixes.len(), most, "step");
    if !fixes.is_empty() {
        print("");
    }
    view::render_assumptions(report);
}

fn cells(Hit { failure, workload }: Hit<'_>, length: Length) -> Vec<String> {
    let tone = tone(Severity::of(workload));
    let mut cells = vec![
        length.name(&workload.workload.namespace),
        length.name(&format!(
            "{}/{}",
            workload.workload.shown_kind(),
            workload.workload.name
        )),
        length.name(&failure.title()),
        tone.paint(words::brief_state(workload)),
    ];
    cells.extend(words::judgement(workload));
    cells
}

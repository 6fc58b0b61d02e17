//! A forecast for a person: the verdict, then the worst first, in 80 columns.

use std::collections::{BTreeSet, HashMap};
use std::io::IsTerminal;

use berth_admission::wording::{clipped, counted, duration, listed};
use berth_forecast::outage::{FailureKind, FailureReport, Outcome, WorkloadReport};
use berth_forecast::report::Hit;
use berth_forecast::report::{Report, Severity, WorkloadSummary, words};

use super::args::Output;
use super::timeline;
use crate::cli::terminal::{self, BAD, BOLD, DIM, GOOD, PLAIN, Tone, WARN, print, safe, table};

const COLUMNS: usize = 80;
const MOST_FAILURES: usize = 6;
const MOST_WORKLOADS: usize = 10;
const MOST_WORKLOADS_IN_A_SWEEP: usize = 5;
const MOST_WARNINGS: usize = 5;

/// Lists and names are cut short only in a terminal.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Short,
    Whole,
}

impl Length {
    pub fn of(output: Option<Output>) -> Self {
        if output.is_none() && std::io::stdout().is_terminal() {
            Self::Short
        } else {
            Self::Whole
        }
    }

    pub fn list(self, names: &[String]) -> String {
        match self {
            Self::Short => listed(names),
            Self::Whole => names.join(", "),
        }
    }

    pub fn name(self, text: &str) -> String {
        clipped(&safe(text), self.at_most(35)).into()
    }

    pub fn at_most(self, count: usize) -> usize {
        if self == Self::Short {
            count
        } else {
            usize::MAX
        }
    }
}

pub fn tone(severity: Severity) -> Tone {
    match severity {
        Severity::Good => GOOD,
        Severity::Warning => WARN,
        Severity::Bad => BAD,
    }
}

pub fn paragraph(tone: Tone, lead: &str, text: &str) {
    for line in terminal::wrap(text, lead, &" ".repeat(lead.len()), COLUMNS) {
        print(tone.paint(line));
    }
}

/// Says how many of `all` were left out after `shown`.
pub fn render_rest(all: usize, shown: usize, noun: &str) {
    if all > shown {
        print(DIM.paint(format_args!(
            "and {}; -o wide shows them",
            counted(all - shown, &format!("more {noun}"))
        )));
    }
}

/// They come before the verdict, which they undermine.
pub fn render_caveats(report: &Report, length: Length) {
    for (severity, caveat) in report.caveats(|names| length.list(names)) {
        paragraph(tone(severity), "", &caveat);
    }
}

/// Those of workloads that stay up, which no other line would show.
pub fn render_warnings(summaries: &[WorkloadSummary<'_>], length: Length) {
    let warnings = Vec::from_iter(summaries.iter().flat_map(WorkloadSummary::warning_lines));
    let most = length.at_most(MOST_WARNINGS);
    for warning in warnings.iter().take(most) {
        paragraph(WARN, "warning: ", warning);
    }
    render_rest(warnings.len(), most, "warning");
    if !warnings.is_empty() {
        print("");
    }
}

pub fn render_assumptions(report: &Report) {
    paragraph(DIM, "", &report.assumptions.about_times());
    for assumption in &report.assumptions.unread {
        paragraph(DIM, "- ", &format!("{assumption}."));
    }
}

pub fn render(report: &Report, length: Length) {
    render_caveats(report, length);
    let tone = tone(report.severity());
    if let Some(gate) = &report.gate {
        paragraph(tone, "", &report.gate_verdict(gate));
    }
    let summaries = WorkloadSummary::all(&report.failures);
    let mut failing = Vec::from_iter(
        summaries
            .iter()
            .map(|summary| summary.worst)
            .filter(|hit| hit.workload.fails_gate()),
    );
    failing.sort_by_key(Hit::rank);
    match &report.failures[..] {
        [] => {}
        all if report
            .gate
            .as_ref()
            .is_some_and(|gate| !gate.failing.is_empty()) =>
        {
            render_workloads(&failing, all.len() > 1);
            let notes = BTreeSet::from_iter(
                failing
                    .iter()
                    .flat_map(|hit| words::webhook_notes(hit.failure)),
            );
            notes.iter().for_each(|note| paragraph(WARN, "", note));
            print("");
            match all {
                [only] => paragraph(PLAIN, "", &verdict(only)),
                _ => {
                    paragraph(PLAIN, "", &sweep_verdict(report));
                    render_failures(all, length);
                    return render_assumptions(report);
                }
            }
        }
        [only] => render_failure(only, length.at_most(MOST_WORKLOADS), tone),
        [worst, ..] => {
            paragraph(tone, "", &sweep_verdict(report));
            render_failures(&report.failures, length);
            render_warnings(&summaries, length);
            render_failure(worst, length.at_most(MOST_WORKLOADS_IN_A_SWEEP), tone);
        }
    }
    print("");
    render_assumptions(report);
}

fn is_unknown(workload: &WorkloadReport) -> bool {
    workload.outcome == Outcome::Unknown
}

fn is_down(workload: &WorkloadReport) -> bool {
    workload.outage().is_some()
}

fn sweep_verdict(report: &Report) -> String {
    let with = |wanted: fn(&WorkloadReport) -> bool| {
        report
            .failures
            .iter()
            .filter(|failure| failure.count(wanted) > 0)
            .count()
    };
    let mut verdict = match (with(is_down), with(WorkloadReport::stays_down)) {
        (0, _) => "none takes a workload down".into(),
        (down, 0) => format!("{down} would take a workload down"),
        (down, stay_down) if down == stay_down => {
            format!("{down} would take a workload down until someone acts")
        }
        (down, stay_down) => {
            format!("{down} would take a workload down, {stay_down} of them until someone acts")
        }
    };
    if with(is_unknown) > 0 {
        verdict += &format!(", and {} would have an unknown result", with(is_unknown));
    }
    format!("{} Of these failures, {verdict}.", report.what_was_tried())
}

fn render_failures(failures: &[FailureReport], length: Length) {
    let header = [
        "IF THIS FAILS",
        "AFFECTED",
        "DOWN",
        "STAY DOWN",
        "LONGEST OUTAGE",
    ];
    let most = length.at_most(MOST_FAILURES);
    let rows = failures
        .iter()
        .take(most)
        .map(|failure| cells(failure, length));
    print(format_args!("\n{}", table(&header, rows)));
    render_rest(failures.len(), most, "failure");
    print("");
}

fn cells(failure: &FailureReport, length: Length) -> Vec<String> {
    let stay_down = failure.count(WorkloadReport::stays_down);
    let longest = match failure.longest_outage() {
        None => GOOD.paint("none"),
        Some(_) if stay_down > 0 => BAD.paint("until someone acts"),
        Some(i64::MAX) => WARN.paint("unknown"),
        Some(seconds) => WARN.paint(duration(seconds)),
    };
    vec![
        length.name(&failure.title()),
        failure.workloads.len().to_string(),
        failure.count(is_down).to_string(),
        stay_down.to_string(),
        longest,
    ]
}

fn render_failure(failure: &FailureReport, most: usize, tone: Tone) {
    paragraph(tone, "", &verdict(failure));
    for note in words::webhook_notes(failure) {
        paragraph(WARN, "", &note);
    }
    let shown = failure.workloads.iter().take(most);
    render_workloads(
        &Vec::from_iter(shown.map(|workload| Hit { failure, workload })),
        false,
    );
    render_rest(failure.workloads.len(), most, "workload");
}

fn render_workloads(hits: &[Hit<'_>], names_the_failure: bool) {
    if hits.is_empty() {
        return;
    }
    let scale = timeline::scale(hits.iter().map(|hit| hit.workload));
    print("");
    for line in timeline::LEGEND {
        print(format_args!("  {}", DIM.paint(line)));
    }
    print(DIM.paint(format_args!(
        "  0s{:>width$}",
        duration(scale),
        width = timeline::WIDTH - 2
    )));
    // By text, the workload that it was first said of.
    let mut said: HashMap<&str, String> = HashMap::new();
    for Hit { failure, workload } in hits {
        let title = words::title(workload);
        paragraph(BOLD, "", &format!("{title}: {}", words::state(workload)));
        let condition = if names_the_failure {
            format!("if {} fails, it ", failure.title())
        } else {
            String::new()
        };
        paragraph(PLAIN, "  ", &(condition + &words::loss(workload)));
        print(format_args!("  {}", timeline::draw(workload, scale)));
        let why = (!workload.is_routine).then_some((DIM, "  why: ", &workload.cause));
        let warnings = workload
            .warnings
            .iter()
            .filter(|_| !is_down(workload))
            .map(|warning| (WARN, "  warning: ", warning));
        let fixes = workload
            .fixes
            .iter()
            .map(|fix| (GOOD, "  fix: ", &fix.text));
        for (tone, lead, text) in why.into_iter().chain(warnings).chain(fixes) {
            match said.get(text.as_str()) {
                Some(first) if lead.len() + text.len() > COLUMNS => {
                    paragraph(tone, lead, &format!("{}, as for {first}", opening(text)))
                }
                _ => paragraph(tone, lead, text),
            }
            said.entry(text).or_insert_with(|| title.clone());
        }
    }
}

/// The first few words, by which a reader finds the rest above.
fn opening(text: &str) -> String {
    Vec::from_iter(text.split(' ').take(4))
        .join(" ")
        .trim_end_matches([',', ':', ';'])
        .to_owned()
        + " …"
}

fn verdict(failure: &FailureReport) -> String {
    let mut subject = failure.title();
    if failure.kind != FailureKind::Node {
        subject += &format!(" ({})", counted(failure.nodes.len(), "node"));
    }
    if failure.workloads.is_empty() {
        return format!("If {subject} fails, no workload loses a pod.");
    }
    let mut parts = vec![match failure.count(is_down) {
        0 => "none down".into(),
        down => format!("{down} down"),
    }];
    let is_short = |workload: &WorkloadReport| {
        workload.outcome != Outcome::Replaced && !workload.stays_down() && !is_unknown(workload)
    };
    for (count, what) in [
        (
            failure.count(WorkloadReport::stays_down),
            "of them until someone acts",
        ),
        (failure.count(is_short), "left short of pods"),
        (failure.count(is_unknown), "unknown"),
    ] {
        if count > 0 {
            parts.push(format!("{count} {what}"));
        }
    }
    format!(
        "If {subject} fails, it affects {}: {}.",
        counted(failure.workloads.len(), "workload"),
        parts.join(", ")
    )
}

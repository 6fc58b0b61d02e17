//! A forecast as one page, with no script or outside resource.

use std::collections::BTreeMap;

use berth_admission::wording::{clipped, counted, duration};
use berth_forecast::outage::{FailureKind, FailureReport, Outcome, WorkloadReport};
use berth_forecast::report::{Hit, Report, Severity, WorkloadSummary, rank_fixes, words};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::timeline;
use crate::cli::terminal::safe;

/// So that the page can be mailed, only the worst workloads get a timeline once it is this large.
const BYTES_WITH_TIMELINES: usize = 2_000_000;
/// After this, the best workloads are only counted.
const BYTES_WITH_ROWS: usize = 4_000_000;
const MOST_FIXES: usize = 10;
const MOST_NAMES: usize = 100;
const PHASES: [&str; 4] = [
    "until the node is marked unreachable",
    "until its turn to be tainted",
    "tolerationSeconds",
    "until a new pod is scheduled",
];

struct Grid<'r> {
    /// The failures that are larger than a node.
    columns: Vec<&'r FailureReport>,
    has_nodes: bool,
    /// The seconds that a timeline's width stands for.
    scale: i64,
}

#[derive(Default)]
struct Section {
    rows: Vec<Markup>,
    down: usize,
}

fn class(severity: Severity) -> &'static str {
    match severity {
        Severity::Good => "good",
        Severity::Warning => "warn",
        Severity::Bad => "bad",
    }
}

fn some_of(names: &[String]) -> String {
    let (shown, rest) = names.split_at(names.len().min(MOST_NAMES));
    match rest.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A long name then breaks between its words.
fn breakable(name: &str) -> Markup {
    html! { @for word in safe(name).split_inclusive(['/', '.']) { (word) @if word.ends_with(['/', '.']) { wbr; } } }
}

/// Berth's messages put commands between backticks.
fn message(text: &str) -> Markup {
    let text = safe(text);
    html! {
        @if text.matches('`').count().is_multiple_of(2) {
            @for (index, part) in text.split('`').enumerate() {
                @if index.is_multiple_of(2) { (part) } @else { code { (part) } }
            }
        } @else { (text) }
    }
}

pub fn render(report: &Report) -> String {
    let summaries = WorkloadSummary::all(&report.failures);
    let verdict = report.verdict(&summaries);
    let grid = Grid::of(report, &summaries);
    let (sections, left_out) = grid.sections(&summaries);
    let fixes = rank_fixes(&summaries);
    let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "Failure forecast" }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body style={ "--columns:" (grid.columns.len() + usize::from(grid.has_nodes)) } {
                    header class=(class(verdict.severity)) {
                        p.kicker { "Failure forecast for " (safe(&report.source)) ", as of " (report.time.strftime("%Y-%m-%d %H:%M UTC")) }
                        h1 { (safe(&verdict.headline)) }
                        p { (safe(&verdict.details)) }
                    }
                    @for (severity, caveat) in report.caveats(some_of).iter().take(MOST_NAMES) {
                        p.caveat.(class(*severity)) { (message(caveat)) }
                    }
                    (grid.overview(report))
    @if !fixes.is_empty() {
                        h2 { "What helps most" }
                        ol.fixes {
                            @for (fix, whom) in fixes.iter().take(MOST_FIXES) {
                                li { b { (breakable(whom)) } " " span { (message(fix)) } }
                            }
                        }
                    }
                    (grid.legend())
                    @for (namespace, section) in &sections { (grid.section(namespace, section)) }
                    @if left_out > 0 {
                        p.caveat { (counted(left_out, "more workload")) " would fare no worse than these. A forecast of one namespace has room for all of its own." }
                    }
                    (footer(report, &grid))
                }
            }
        };
    page.into_string()
}

fn footer(report: &Report, grid: &Grid<'_>) -> Markup {
    let gate_notes = report
        .gate
        .iter()
        .flat_map(|gate| words::gate_notes(gate, some_of));
    html! {
        footer {
            h2 { "Notes" }
            ul {
                @for note in gate_notes.take(MOST_NAMES) { li { (message(&note)) } }
                @for failure in &grid.columns {
                    @for note in words::webhook_notes(failure) { li { "If " (safe(failure.title())) " fails: " (message(&note)) } }
                }
                li { (report.assumptions.about_times()) }
                @for assumption in &report.assumptions.unread { li { (message(assumption)) } }
                li { "Made by Berth " (env!("CARGO_PKG_VERSION")) "." }
            }
        }
    }
}

impl<'r> Grid<'r> {
    fn of(report: &'r Report, summaries: &[WorkloadSummary<'r>]) -> Self {
        let (nodes, mut columns): (Vec<_>, Vec<_>) = report
            .failures
            .iter()
            .partition(|failure| failure.kind == FailureKind::Node);
        columns.sort_by_key(|failure| (failure.kind, &failure.name));
        Self {
            columns,
            has_nodes: !nodes.is_empty(),
            scale: timeline::scale(summaries.iter().map(|summary| summary.worst.workload)),
        }
    }

    /// By namespace, with how many workloads found no room on the page.
    fn sections(&self, summaries: &[WorkloadSummary<'r>]) -> (BTreeMap<&'r str, Section>, usize) {
        let mut worst_first = Vec::from_iter(summaries);
        worst_first.sort_by_key(|summary| {
            (
                summary.warnings.is_empty()
                    && Severity::of(summary.worst.workload) == Severity::Good,
                summary.worst.rank(),
            )
        });
        let mut sections: BTreeMap<&str, Section> = BTreeMap::new();
        let (mut bytes, mut left_out) = (0, 0);
        for summary in worst_first {
            let namespace = summary.namespace();
            if bytes < BYTES_WITH_ROWS {
                let row = self.row(summary, bytes < BYTES_WITH_TIMELINES);
                bytes += row.0.len();
                let section = sections.entry(namespace).or_insert_with(|| {
                    bytes += self.section(namespace, &Section::default()).0.len();
                    Section::default()
                });
                section.rows.push(row);
            } else {
                left_out += 1;
            }
            if let Some(section) = sections.get_mut(namespace) {
                section.down += usize::from(summary.worst.workload.outage().is_some());
            }
        }
        (sections, left_out)
    }

    /// A row for each zone or pool, and one for the worst node.
    fn overview(&self, report: &Report) -> Markup {
        let worst_node = report
            .failures
            .iter()
            .find(|failure| failure.kind == FailureKind::Node);
        let row = |failure: &FailureReport, note: &str| {
            let worst = failure
                .workloads
                .iter()
                .map(Severity::of)
                .max()
                .unwrap_or(Severity::Good);
            let stay_down = failure.count(WorkloadReport::stays_down);
            let longest = match failure.longest_outage() {
                None => "none".into(),
                Some(_) if stay_down > 0 => "until someone acts".into(),
                Some(i64::MAX) => "unknown".into(),
                Some(seconds) => duration(seconds),
            };
            html! {
                tbody { tr {
                    th { (breakable(&clipped(&failure.title(), 80))) " " small { (note) } }
                    td { (failure.count(|workload| workload.outage().is_some())) }
                    td { (stay_down) }
                    td class=(class(worst)) { (longest) }
                } }
            }
        };
        html! {
            table.overview {
                thead { tr { th { "If this fails" } th { "Workloads down" } th { "Need a person" } th { "Longest outage" } } }
                @for failure in self.columns.iter().take(MOST_NAMES) { (row(failure, &counted(failure.nodes.len(), "node"))) }
                @if let Some(failure) = worst_node { (row(failure, "the worst node")) }
            }
        }
    }

    fn legend(&self) -> Markup {
        html! {
            h2 { "By namespace" }
            p.legend {
                "Each timeline is the workload's worst failure, from 0s to " (duration(self.scale)) ":"
                @for (index, phase) in PHASES.iter().enumerate() { " " span { i class={ "p" (index) } {} (phase) } }
                " " span { i.open {} "no end, or not known" }
            }
        }
    }

    fn section(&self, namespace: &str, section: &Section) -> Markup {
        html! {
            section {
                h3 { (safe(namespace)) " " small { @if section.down == 0 { "none down" } @else { (section.down) " down" } } }
                table {
                    thead { tr {
                        th { "Workload" }
                        @for failure in &self.columns { th { (safe(clipped(&failure.title(), 80))) } }
                        @if self.has_nodes { th { "worst node" } }
                    } }
                    @for row in &section.rows { (row) }
                }
            }
        }
    }

    fn row(&self, summary: &WorkloadSummary<'_>, has_room: bool) -> Markup {
        let workload = summary.worst.workload;
        let in_column = |failure: &FailureReport| {
            summary
                .larger
                .iter()
                .find(|hit| std::ptr::eq(hit.failure, failure))
                .copied()
        };
        let cell = |hit: Option<Hit<'_>>| {
            html! {
                @if let Some(hit) = hit { td class=(class(Severity::of(hit.workload))) { (words::brief_state(hit.workload)) } }
                @else { td { "–" } }
            }
        };
        let needs_details =
            Severity::of(workload) != Severity::Good || !summary.warnings.is_empty();
        html! {
            tbody {
                tr {
                    th {
                        (breakable(&workload.workload.name)) " "
                        small { (safe(workload.workload.shown_kind())) @if let Some(judgement) = words::judgement(workload) { " · " (judgement) } }
                    }
                    @for failure in &self.columns { (cell(in_column(failure))) }
                    @if self.has_nodes { (cell(summary.worst_node)) }
                }
                @if needs_details && has_room { tr { td.details colspan="99" { (self.details(summary)) } } }
            }
        }
    }

    fn details(&self, summary: &WorkloadSummary<'_>) -> Markup {
        let Hit { failure, workload } = summary.worst;
        html! {
            (self.timeline(workload))
            p { "If " (safe(failure.title())) " fails: " b { (words::state(workload)) } ". It " (words::loss(workload)) "." }
            @if !workload.is_routine { p { em { "Why " } (message(&workload.cause)) } }
            @for (warning, failure) in &summary.warnings { p { em { "Warning " } "if " (safe(failure.title())) " fails, " (message(warning)) } }
            @for fix in &workload.fixes { p { em { "Fix " } (message(&fix.text)) } }
        }
    }

    fn timeline(&self, workload: &WorkloadReport) -> Markup {
        let percent = |seconds: i64| {
            (seconds.clamp(0, self.scale) as f64 / self.scale as f64 * 100.0).round()
        };
        let ends = Vec::from_iter(timeline::ends(workload).into_iter().map(percent));
        let starts = [0.0].into_iter().chain(ends.iter().copied());
        let label = match workload.seconds {
            Some(seconds) => duration(seconds.max),
            None if workload.outcome == Outcome::Unknown => "unknown".into(),
            None => "never".into(),
        };
        html! {
            div.timeline {
                div {
                    @for (index, (start, end)) in starts.zip(&ends).enumerate() {
                        @if *end > start { i class={ "p" (index) } style={ "width:" (end - start) "%" } {} }
                    }
                    @if workload.seconds.is_none() { i.open {} }
                }
                (label)
            }
        }
    }
}

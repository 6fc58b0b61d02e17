//! Shows running workloads to a person, in the width that there is.

use berth_admission::model::Wait;
use berth_admission::wording::{clipped, counted, listed};
use berth_diagnosis::drift::warnings::{
    BUNCHED, DOWN, DRAIN, INVALID_ANNOTATION, NEXT_POD, NO_POLICY, NODES, SURGED,
};
use berth_diagnosis::drift::{Finding, SyncState, WorkloadRow};
use berth_scheduler::SchedulingResult;

use super::status::StatusReport;
use crate::cli::format::Listing;
use crate::cli::terminal::columns;
use crate::cli::terminal::{
    BAD, BOLD, DIM, GOOD, PLAIN, Tone, WARN, paragraph, print, safe, table, width,
};

const LONG_BAR: i64 = 20;
const SHORT_BAR: i64 = 8;
const SHORTEST_NAME: usize = 16;

/// The kinds of finding that tell of an outage, now or at the next rollout.
const GRAVE: [&str; 7] = [
    "stuck",
    "countingDown",
    "pending",
    "refused",
    "noNode",
    "noRoom",
    "missingPool",
];
/// The others, by falling weight.
const MILD: [&str; 11] = [
    "reserved",
    "trespassing",
    "never",
    "missed",
    "outdated",
    "outOfScope",
    "statefulSet",
    "unknown",
    "authorsValue",
    "audit",
    "unusedComponent",
];
const MOST_GRAVE: usize = 10;
const MOST_MILD: usize = 3;

pub struct View<'a> {
    pub listing: &'a Listing,
    pub is_preview: bool,
}

impl View<'_> {
    pub fn render(&self, report: &StatusReport, only: Option<&str>) {
        if self.listing.no_headers {
            return self
                .listing
                .print(&self.full_table(&report.workloads, SHORT_BAR));
        }
        for warning in report
            .warnings
            .iter()
            .filter(|warning| warning.kind == NODES)
        {
            paragraph(BAD, "", &format!("{}.", warning.message));
        }
        match only {
            _ if !report.workloads.is_empty() => {
                self.down(report);
                self.summary(report);
                print(format_args!("\n{}", self.fitting_table(&report.workloads)));
            }
            _ if !report.errors.is_empty() => print("No running pod could be read."),
            Some(name) => print(format_args!(
                "No pods are running in {}; try -A.",
                safe(name)
            )),
            None => print("No pods are running."),
        }
        if !report.findings.is_empty()
            || report
                .warnings
                .iter()
                .any(|warning| ![NODES, DOWN].contains(&warning.kind))
            || !report.assumptions.is_empty()
        {
            print(format_args!("\n{}", BOLD.paint("Findings")));
        }
        for kind in GRAVE {
            self.findings(&report.findings, kind, BAD, MOST_GRAVE);
        }
        for kind in [NO_POLICY, NEXT_POD, SURGED, INVALID_ANNOTATION] {
            self.findings(&report.warnings, kind, WARN, usize::MAX);
        }
        self.findings(&report.warnings, BUNCHED, WARN, MOST_GRAVE);
        for kind in MILD {
            self.findings(&report.findings, kind, PLAIN, MOST_MILD);
        }
        self.findings(&report.warnings, DRAIN, PLAIN, MOST_GRAVE);
        for assumption in &report.assumptions {
            paragraph(DIM, "- ", &format!("Assumed: {assumption}"));
        }
    }

    fn down(&self, report: &StatusReport) {
        let down = report.workloads.iter().filter(|row| row.down);
        let down = listed(down.map(|row| format!("{} ({} ready)", row.title(), ready(row))));
        if !down.is_empty() {
            paragraph(BAD, "", &format!("Down now: {down}."));
        }
    }

    fn summary(&self, report: &StatusReport) {
        let summary = &report.summary;
        let count =
            |wanted: fn(&&WorkloadRow) -> bool| report.workloads.iter().filter(wanted).count();
        let stranded = count(|row| row.state == SyncState::InSync && row.unschedulable());
        let unknown = count(|row| row.state == SyncState::Unknown);
        let in_sync =
            summary.workloads - summary.out_of_sync - summary.out_of_scope - stranded - unknown;
        let mut counts = format!("{in_sync} in sync, {} out of sync", summary.out_of_sync);
        if stranded > 0 {
            counts += &format!(", {stranded} unschedulable");
        }
        counts += &format!(", {} out of scope", summary.out_of_scope);
        if unknown > 0 {
            counts = format!(
                "{} changed by Berth",
                count(|row| !row.applied_by.is_empty())
            );
        }
        let tone = if summary.out_of_sync + stranded > 0 {
            WARN
        } else {
            PLAIN
        };
        let (workloads, pods) = (
            counted(summary.workloads, "workload"),
            counted(summary.pods, "pod"),
        );
        paragraph(tone, "", &format!("{workloads} with {pods}: {counts}."));
        let detection = format!(
            "A wait is the tolerationSeconds for which a pod stays on a not-ready/unreachable node. Add about {}s for detection, and more if many nodes fail at once.",
            summary.detection_seconds
        );
        paragraph(DIM, "", &detection);
        let early = report
            .workloads
            .iter()
            .filter_map(|row| Some(format!("{} ({}s)", row.title(), row.replace_after_seconds?)));
        let early = listed(early);
        if !early.is_empty() {
            paragraph(
                DIM,
                "",
                &format!(
                    "These have replaceAfterSeconds, so a new pod can start during the wait: {early}."
                ),
            );
        }
    }

    /// Those that say the same come together.
    fn findings(&self, all: &[Finding], kind: &str, tone: Tone, most: usize) {
        let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut rest = Vec::new();
        for finding in all.iter().filter(|finding| finding.kind == kind) {
            let message = match (kind, finding.message.split_once("; ")) {
                // In a preview Berth has missed nothing, and only the remedy is news.
                ("missed" | "outdated", Some((_, remedy))) if self.is_preview => remedy,
                _ => &finding.message,
            };
            match groups.iter().position(|(other, _)| *other == message) {
                Some(index) => groups[index].1.push(&finding.subject),
                None if groups.len() < most || self.listing.is_wide() => {
                    groups.push((message, vec![&finding.subject]))
                }
                None => rest.push(&finding.subject),
            }
        }
        for (message, subjects) in groups {
            let subjects = if self.listing.is_wide() {
                subjects.join(", ")
            } else {
                listed(subjects)
            };
            paragraph(tone, "- ", &format!("{subjects}: {message}"));
        }
        if !rest.is_empty() {
            paragraph(
                DIM,
                "  ",
                &format!(
                    "The same kind of finding for {}; -o wide shows each.",
                    listed(rest)
                ),
            );
        }
    }

    fn fitting_table(&self, rows: &[WorkloadRow]) -> String {
        let Some(columns) = columns().filter(|_| !self.listing.is_wide()) else {
            return self.full_table(rows, LONG_BAR);
        };
        let excess = |table: &String| {
            table
                .lines()
                .map(width)
                .max()
                .unwrap_or(0)
                .saturating_sub(columns)
        };
        let roomy = [
            self.full_table(rows, LONG_BAR),
            self.full_table(rows, SHORT_BAR),
            self.narrow_table(rows, SHORT_BAR, usize::MAX),
        ];
        if let Some(table) = roomy.into_iter().find(|table| excess(table) == 0) {
            return table;
        }
        let longest = rows.iter().map(|row| name(row).len()).max().unwrap_or(0);
        let over = excess(&self.narrow_table(rows, 0, usize::MAX));
        let room = if over == 0 {
            longest
        } else {
            longest.saturating_sub(over + 1)
        };
        self.narrow_table(rows, 0, room.max(SHORTEST_NAME))
    }

    fn full_table(&self, rows: &[WorkloadRow], bar_width: i64) -> String {
        let scale = scale(rows);
        let cells = |row: &WorkloadRow| {
            let [not_ready, unreachable] = self.waits(row);
            vec![
                safe(&row.workload.namespace),
                name(row),
                ready(row),
                not_ready,
                unreachable,
                bar(row, scale, bar_width),
                pool(row),
                self.state(row),
            ]
        };
        let header = [
            "NAMESPACE",
            "WORKLOAD",
            "READY",
            "IF-NOT-READY",
            "IF-UNREACHABLE",
            "WAIT",
            "POOL",
            "STATE",
        ];
        table(&header, rows.iter().map(cells))
    }

    /// Namespaces become headings, and the two waits share a column.
    fn narrow_table(&self, rows: &[WorkloadRow], bar_width: i64, longest_name: usize) -> String {
        let scale = scale(rows);
        let cells = |row: &WorkloadRow| {
            let mut waits = self.waits(row).to_vec();
            waits.dedup();
            let name = format!("  {}", clipped(&name(row), longest_name));
            vec![
                name,
                ready(row),
                waits.join("/"),
                bar(row, scale, bar_width),
                pool(row),
                self.state(row),
            ]
        };
        let table = table(
            &["  WORKLOAD", "READY", "WAIT", "", "POOL", "STATE"],
            rows.iter().map(cells),
        );
        let mut body = table.lines().map(String::from);
        let mut lines = Vec::from_iter(body.next());
        for namespace in rows.chunk_by(|a, b| a.workload.namespace == b.workload.namespace) {
            lines.push(BOLD.paint(&namespace[0].workload.namespace));
            lines.extend(body.by_ref().take(namespace.len()));
        }
        lines.join("\n")
    }

    fn waits(&self, row: &WorkloadRow) -> [String; 2] {
        let due = row.due_waits.filter(|_| self.is_preview);
        let shown = |now: Wait, due: Option<Wait>| match due {
            _ if row.state == SyncState::Exempt => DIM.paint("-"),
            Some(due) if due != now => format!("{now}→{due}"),
            _ => now.to_string(),
        };
        [
            shown(row.not_ready_seconds, due.map(|due| due.not_ready)),
            shown(row.unreachable_seconds, due.map(|due| due.unreachable)),
        ]
    }

    fn state(&self, row: &WorkloadRow) -> String {
        if !row.down {
            self.sync_state(row)
        } else if row.state == SyncState::InSync && !row.unschedulable() {
            BAD.paint("down")
        } else {
            format!("{}, {}", BAD.paint("down"), self.sync_state(row))
        }
    }

    fn sync_state(&self, row: &WorkloadRow) -> String {
        let recorded = recorded(row);
        let (tone, sync_state) = match row.state {
            SyncState::OutOfScope => (DIM, "out of scope"),
            SyncState::Exempt => (DIM, "exempt"),
            SyncState::InSync => (GOOD, "in sync"),
            SyncState::Unknown => (PLAIN, recorded.as_str()),
            SyncState::Outdated | SyncState::Missed if self.is_preview => (WARN, "would change"),
            SyncState::Outdated => (BAD, "old policy"),
            SyncState::Missed => (BAD, "not applied"),
            SyncState::Refused => return BAD.paint("would be refused"),
        };
        let trouble = match &row.next_pod {
            _ if row.pods_pending > 0 => "pending",
            Some(SchedulingResult::NoRoom(_)) => "no capacity",
            Some(SchedulingResult::NoNode(_)) => "no node",
            Some(SchedulingResult::Refused(_)) => "would be refused",
            Some(SchedulingResult::Unknown(_)) if row.state != SyncState::Unknown => {
                return tone.paint(sync_state) + &DIM.paint(", scheduling unknown");
            }
            _ => return tone.paint(sync_state),
        };
        match row.state {
            SyncState::InSync => BAD.paint(trouble),
            _ => format!("{}, {}", tone.paint(sync_state), BAD.paint(trouble)),
        }
    }
}

/// What is known without the policies.
fn recorded(row: &WorkloadRow) -> String {
    let got = match row.applied_by.len() {
        0 => "from no policy".into(),
        _ => format!(
            "from {}",
            Vec::from_iter(row.applied_by.iter().map(String::as_str)).join("+")
        ),
    };
    match row.next_pod_changes.as_deref() {
        None => got,
        Some([]) => got + ", next the same",
        Some(_) => got + ", next differs",
    }
}

fn name(row: &WorkloadRow) -> String {
    let kind = row.workload.shown_kind();
    safe(format_args!("{kind}/{}", row.workload.name))
}

fn ready(row: &WorkloadRow) -> String {
    format!("{}/{}", row.pods_ready, row.replicas)
}

fn pool(row: &WorkloadRow) -> String {
    safe(row.pool.as_deref().unwrap_or("-"))
}

/// The seconds of a full bar. One wait of a day would flatten all the others.
fn scale(rows: &[WorkloadRow]) -> i64 {
    let finite = rows.iter().filter_map(|row| row.longest_wait().seconds());
    finite.max().unwrap_or(0).clamp(300, 900)
}

fn bar(row: &WorkloadRow, scale: i64, full: i64) -> String {
    let drawn = |seconds: i64| {
        "█".repeat(
            ((seconds.min(scale) * full + scale - 1) / scale)
                .try_into()
                .unwrap_or(0),
        )
    };
    match row.longest_wait() {
        _ if row.state == SyncState::Exempt || full == 0 => String::new(),
        Wait::Forever => BAD.paint(drawn(scale) + "∞"),
        Wait::Seconds(seconds) if seconds >= 300 => WARN.paint(drawn(seconds)),
        Wait::Seconds(seconds) => GOOD.paint(drawn(seconds)),
    }
}

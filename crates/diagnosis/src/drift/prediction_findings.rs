//! Findings about pods that have no place, or would have none.

use std::collections::BTreeMap;

use berth_admission::decide::Reason;
use berth_admission::policy::Mode;
use berth_admission::wording::{counted, listed};
use berth_scheduler::SchedulingResult;

use super::{Finding, WorkloadCollector, WorkloadRow};

pub(super) fn of(collector: &WorkloadCollector<'_>) -> Vec<Finding> {
    let mut found: Vec<Finding> = collector.rows().flat_map(of_row).collect();
    let mut unknown: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for row in collector.rows() {
        if let Some(SchedulingResult::Unknown(unknown_reason)) = &row.next_pod {
            unknown
                .entry(unknown_reason.to_string())
                .or_default()
                .push(row.title());
        }
    }
    for (unknown_reason, titles) in unknown {
        found.push(Finding {
            kind: "unknown",
            subject: listed(titles),
            message: format!(
                "it is unknown whether its next pod would be scheduled: {unknown_reason}"
            ),
        });
    }
    found
}

fn of_row(row: &WorkloadRow) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut report = |kind, message| {
        found.push(Finding {
            kind,
            subject: row.title(),
            message,
        })
    };
    if row.pods_pending > 0 {
        report(
            "pending",
            format!(
                "{} Pending; {}",
                counted(row.pods_pending, "pod"),
                row.why_pending
            ),
        );
    }
    // The notes of its pods give that refusal.
    let is_denied = row.notes.iter().any(|note| note.reason == Reason::Denied);
    for violation in row
        .violations
        .iter()
        .filter(|violation| violation.mode == Mode::Audit)
    {
        report(
            "reserved",
            format!(
                "under Enforce its next pod would be kept out: {}",
                violation.message
            ),
        );
    }
    if let Some(scheduling) = row
        .next_pod
        .as_ref()
        .filter(|scheduling| scheduling.is_no() && !is_denied)
    {
        report(scheduling.label(), format!("its next pod {scheduling}"));
    }
    if let Some(scheduling) = row
        .all_moved
        .as_ref()
        .filter(|scheduling| scheduling.is_no())
    {
        let message =
            format!("once every pod that needs a restart has had one, a pod of it {scheduling}");
        report(scheduling.label(), message);
    }
    found
}

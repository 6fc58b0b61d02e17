//! Findings about pods that have no place, or would have none.

use std::collections::BTreeMap;

use super::{Finding, Tally, WorkloadRow};
use crate::domain::decide::Reason;
use crate::domain::fit::Landing;
use crate::domain::policy::Mode;
use crate::domain::wording::{counted, listed};

pub(super) fn of(tally: &Tally<'_>) -> Vec<Finding> {
    let mut found: Vec<Finding> = tally.rows().flat_map(of_row).collect();
    let mut unknown: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for row in tally.rows() {
        if let Some(Landing::Unknown(doubt)) = &row.next_pod {
            unknown
                .entry(doubt.to_string())
                .or_default()
                .push(row.title());
        }
    }
    for (doubt, titles) in unknown {
        found.push(Finding {
            kind: "unknown",
            subject: listed(titles),
            message: format!("whether its next pod would fit is unknown: {doubt}"),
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
    for bar in row.bars.iter().filter(|bar| bar.mode == Mode::Audit) {
        report(
            "reserved",
            format!(
                "under Enforce its next pod would be kept out: {}",
                bar.message
            ),
        );
    }
    if let Some(landing) = row
        .next_pod
        .as_ref()
        .filter(|landing| landing.is_no() && !is_denied)
    {
        report(landing.label(), format!("its next pod {landing}"));
    }
    if let Some(landing) = row.all_moved.as_ref().filter(|landing| landing.is_no()) {
        let message =
            format!("once every pod that needs a restart has had one, a pod of it {landing}");
        report(landing.label(), message);
    }
    found
}

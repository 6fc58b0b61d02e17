//! Whether the next pod of each workload in scope would have a place.

use berth_admission::policy::Mode;
use berth_admission::shell;
use berth_admission::wording::counted;
use berth_scheduler::SchedulingResult;

use super::Check;
use crate::drift::{SyncState, WorkloadRow};

const NAME: &str = "workloads";
const MOST_NAMED: usize = 10;

/// Only what Berth's own placement or refusal causes is a failure.
pub fn workloads(rows: &[WorkloadRow]) -> Vec<Check> {
    let in_scope = rows.iter().filter(|row| row.state != SyncState::OutOfScope);
    let mut asked: Vec<_> = in_scope
        .filter_map(|row| Some((row, row.next_pod.as_ref()?)))
        .collect();
    asked.sort_by_key(|(_, scheduling)| !scheduling.is_caused_by_berth());
    let mut checks = Vec::new();
    let mut unknown_reasons = Vec::new();
    for (row, scheduling) in &asked {
        let message = format!("{}: its next pod {scheduling}", row.title());
        match scheduling {
            SchedulingResult::Fits { .. } => {}
            SchedulingResult::Unknown(unknown_reason) => unknown_reasons.push(unknown_reason),
            _ if scheduling.is_caused_by_berth() => checks.push(Check::failed(NAME, message)),
            _ => checks.push(Check::warning(NAME, message)),
        }
    }
    for row in rows {
        if let Some(violation) = row
            .violations
            .iter()
            .find(|violation| violation.mode == Mode::Audit)
        {
            let message = format!(
                "{}: under Enforce its next pod would be kept out: {}",
                row.title(),
                violation.message
            );
            checks.push(Check::warning(NAME, message));
        }
    }
    if checks.len() > MOST_NAMED {
        let rest = counted(checks.split_off(MOST_NAMED).len(), "more workload");
        checks.push(Check::warning(
            NAME,
            format!(
                "{} names {rest} that can't be scheduled",
                shell::inline("berth status -A")
            ),
        ));
    }
    if let Some(unknown_reason) = unknown_reasons.first() {
        let count = counted(unknown_reasons.len(), "workload");
        checks.push(Check::warning(
            NAME,
            format!("scheduling is unknown for {count}; for the first, {unknown_reason}"),
        ));
    }
    if checks.is_empty() && !asked.is_empty() {
        let count = counted(asked.len(), "workload");
        checks.push(Check::ok(
            NAME,
            format!("a next pod would be scheduled for {count} in scope"),
        ));
    }
    checks
}

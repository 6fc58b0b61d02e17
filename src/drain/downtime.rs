//! The section that drains and restarts share.

use berth_drain::ExpectedDowntime;
use serde::Serialize;

use crate::cli::terminal::{BAD, DIM, print, safe};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DowntimeEntry<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    min_ready: usize,
    reason: String,
    no_surge: String,
}

impl<'a> DowntimeEntry<'a> {
    pub fn of(downtime: &'a ExpectedDowntime) -> Self {
        let ExpectedDowntime {
            workload,
            min_ready,
            cause,
            no_surge,
        } = downtime;
        Self {
            kind: &workload.kind,
            namespace: &workload.namespace,
            name: &workload.name,
            min_ready: *min_ready,
            reason: cause.to_string(),
            no_surge: no_surge.to_string(),
        }
    }
}

pub fn render(expected: &[ExpectedDowntime]) {
    if expected.is_empty() {
        return;
    }
    print(BAD.paint("Downtime"));
    for workload in expected {
        print(format_args!("  {}", safe(workload)));
    }
    print(DIM.paint(
        "  min-ready is the number of pods that a workload needs (annotation berth.dev/min-ready).",
    ));
}

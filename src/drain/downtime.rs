//! The section that drains and restarts share.

use berth_drain::ExpectedDowntime;

use crate::cli::terminal::{BAD, DIM, print, safe};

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

//! Draws one workload's outage to scale.

use berth_admission::wording::duration;
use berth_forecast::outage::{Outcome, Phases, WorkloadReport};

use crate::cli::terminal::{BAD, DIM, GOOD, WARN};

pub const WIDTH: usize = 60;
pub const LEGEND: [&str; 2] = [
    "░ until the node is marked unreachable  ▒ until its turn to be tainted",
    "█ tolerationSeconds  ▓ until a new pod is scheduled  ··· no end",
];

/// When each phase ends, up to the first that never does.
pub fn ends(workload: &WorkloadReport) -> Vec<i64> {
    let Phases {
        detection,
        queue,
        wait,
    } = workload.phases;
    let last = workload.seconds.map_or(i64::MAX, |seconds| seconds.max);
    let mut ends = Vec::new();
    let mut now: i64 = 0;
    for length in [Some(detection), queue, wait]
        .into_iter()
        .map_while(|length| length)
    {
        now = now.saturating_add(length).min(last);
        ends.push(now);
    }
    if workload.seconds.is_some() {
        ends.push(last);
    }
    ends
}

/// The seconds that the full width stands for, with a little left to show a line that has no end.
pub fn scale<'r>(workloads: impl Iterator<Item = &'r WorkloadReport> + Clone) -> i64 {
    let reach = |workload: &WorkloadReport| {
        let end = ends(workload).pop().unwrap_or(0);
        if workload.seconds.is_some() {
            end
        } else {
            end.saturating_add(end / 10)
        }
    };
    // A slow workload that stays up must not squeeze the outages.
    let outages = workloads
        .clone()
        .filter(|workload| workload.down)
        .map(reach)
        .max();
    outages.or(workloads.map(reach).max()).unwrap_or(0).max(1)
}

pub fn draw(workload: &WorkloadReport, scale: i64) -> String {
    let mut bar = String::new();
    let mut drawn = 0;
    for (end, mark) in ends(workload).into_iter().zip(["░", "▒", "█", "▓"]) {
        let column = (end.min(scale) as f64 / scale as f64 * WIDTH as f64).round() as usize;
        bar += &mark.repeat(column.saturating_sub(drawn));
        drawn = drawn.max(column);
    }
    let rest = WIDTH.saturating_sub(drawn);
    match workload.seconds {
        Some(seconds) if workload.outcome != Outcome::Replaced => WARN.paint(format_args!(
            "{bar}{} {}, in part",
            "·".repeat(rest),
            duration(seconds.max)
        )),
        Some(seconds) => {
            let tone = if workload.down { WARN } else { GOOD };
            format!(
                "{}{} {}–{}",
                tone.paint(bar),
                " ".repeat(rest),
                duration(seconds.min),
                duration(seconds.max)
            )
        }
        None if workload.outcome == Outcome::Unknown => {
            DIM.paint(format_args!("{bar}{} unknown", "?".repeat(rest)))
        }
        None => BAD.paint(format_args!("{bar}{} never", "·".repeat(rest))),
    }
}

//! Shows evictions as they happen, and what they left.

use std::time::Duration;

use anyhow::anyhow;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};
use berth_drain::ListedPod;

use super::engine::{DrainOutcome, EvictionEvent};
use super::flags::way_out;
use crate::cli::progress::Progress;
use crate::cli::terminal::{complain, safe, warn};
use crate::runner::control::RunError;

/// `nodes` is their count, in words.
pub fn show(progress: &Progress, nodes: &str, event: EvictionEvent) {
    match event {
        EvictionEvent::Cordoned => progress.line(format_args!("Cordoned {nodes}.")),
        EvictionEvent::Found { pods } => progress.extend(pods),
        EvictionEvent::Gone => progress.advance(),
        EvictionEvent::Waiting { pod, reason } => {
            progress.doing(format_args!("waiting to evict {pod}: {reason}{}", way_out(&reason)))
        }
        EvictionEvent::Stopping { pods } => {
            progress.doing(format_args!("waiting for {} to stop", listed(pods)))
        }
        EvictionEvent::Deleted { pod } => {
            progress.line(format_args!("deleted {pod}, as --delete-after has passed"))
        }
        EvictionEvent::HoldEnded { pod } => {
            progress.line(format_args!("evicted {pod}, since it may be held no longer"))
        }
        EvictionEvent::Downtime(downtime) => progress.line(format_args!("downtime: {downtime}")),
        EvictionEvent::MayReturn { workload } => {
            progress.doing(format_args!("waiting to see where the next pod of {workload} is scheduled"))
        }
        EvictionEvent::StillSurged { pod, reason } => progress.line(format_args!(
            "{pod} is still surged: {reason}; the controller finishes that, and so does another drain"
        )),
        EvictionEvent::CannotLook { cause } => progress.line(format_args!("can't see the cluster for now: {cause}")),
        EvictionEvent::NodeDown { node } => progress.line(format_args!(
            "{node} is not ready, so its pods may stay Terminating"
        )),
        EvictionEvent::NodeEmpty { node, pods } => {
            progress.doing(format_args!("{node}: {} gone", counted(pods, "pod")))
        }
    }
}

/// `uncordon` is the command that lifts the cordons.
pub fn worded(error: RunError, uncordon: &str) -> anyhow::Error {
    match error {
        RunError::Cancelled => {
            anyhow!("interrupted; any cordons stay, so run this again, or {uncordon}")
        }
        other => other.into(),
    }
}

pub fn report(outcome: &DrainOutcome, timeout: Duration) {
    if !outcome.abandoned.is_empty() {
        warn(format_args!(
            "still Terminating, and not waited for: {}; to have a StatefulSet's pod replaced, {}",
            listed(&outcome.abandoned),
            shell::fence_advice()
        ));
    }
    for ListedPod { pod, node, reason } in &outcome.remaining {
        let hint = way_out(reason);
        complain(format_args!("{pod} remains on {node}: {reason}{hint}"));
    }
    if outcome.timed_out && !outcome.remaining.is_empty() {
        complain(format_args!("timed out after {timeout:?}"));
    }
}

/// The end of a command's last line.
pub fn ending(outcome: &DrainOutcome) -> String {
    if outcome.stranded.is_empty() {
        return ".".into();
    }
    let pods = counted(outcome.stranded.len(), "pod");
    safe(format_args!(
        ", and evicted {pods} whose replacement can't run: {}.",
        listed(&outcome.stranded)
    ))
}

//! Shows evictions as they happen, and what they left.

use std::time::Duration;

use anyhow::anyhow;

use crate::cli::progress::Progress;
use crate::cli::terminal::{complain, safe, warn};
use crate::domain::drain::Listed;
use crate::domain::drift::FENCE;
use crate::domain::wording::{counted, listed};
use crate::ops::clearance::{Cleared, Remaining};
use crate::ops::{EvictionEvent, RunError};

/// `nodes` is their count, in words.
pub fn show(progress: &Progress, nodes: &str, event: EvictionEvent) {
    match event {
        EvictionEvent::Cordoned => progress.line(format_args!("Cordoned {nodes}.")),
        EvictionEvent::Round { pods } => progress.extend(pods),
        EvictionEvent::Gone => progress.advance(),
        EvictionEvent::Waiting { pod, holdup } => {
            progress.doing(format_args!("waiting to evict {pod}: {holdup}"))
        }
        EvictionEvent::Stopping { pods } => {
            progress.doing(format_args!("waiting for {} to stop", listed(pods)))
        }
        EvictionEvent::Deleted { pod } => {
            progress.line(format_args!("deleted {pod}, as --delete-after has passed"))
        }
        EvictionEvent::NodeDown { node } => progress.line(format_args!(
            "{node} is not ready, so its pods may stay Terminating"
        )),
        EvictionEvent::NodeEmpty { node, pods } => {
            progress.doing(format_args!("{node}: {} gone", counted(pods, "pod")))
        }
    }
}

pub fn worded(error: RunError) -> anyhow::Error {
    match error {
        RunError::Cancelled => {
            anyhow!("interrupted; any cordons stay, so run this again, or `berth pool uncordon`")
        }
        other => other.into(),
    }
}

pub fn report(cleared: &Cleared, timeout: Duration) {
    if !cleared.abandoned.is_empty() {
        warn(format_args!(
            "still Terminating, and not waited for: {}; to have a StatefulSet's pod replaced, {FENCE}",
            listed(&cleared.abandoned)
        ));
    }
    for Listed { pod, node, reason } in &cleared.remaining {
        let why = match reason {
            Remaining::Terminating => {
                "it is still Terminating; for a dead node, see --skip-wait-for-delete-timeout"
            }
            Remaining::HeldUp(holdup) => &holdup.to_string(),
            Remaining::KeepsReturning => {
                "it keeps coming back, as a pod does that tolerates a cordon or has a nodeName"
            }
            Remaining::NotReached => "its turn had not come",
            Remaining::Waiting(cause) => &cause.to_string(),
            Remaining::Blocked(blocker) => &blocker.to_string(),
        };
        complain(format_args!("{pod} remains on {node}: {why}"));
    }
    if cleared.timed_out && !cleared.remaining.is_empty() {
        complain(format_args!("timed out after {timeout:?}"));
    }
}

/// The end of a command's last line.
pub fn ending(cleared: &Cleared) -> String {
    if cleared.stranded.is_empty() {
        return ".".into();
    }
    let pods = counted(cleared.stranded.len(), "pod");
    safe(format_args!(
        ", and left {pods} with nowhere to go: {}.",
        listed(&cleared.stranded)
    ))
}

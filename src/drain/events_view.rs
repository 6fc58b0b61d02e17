//! Shows evictions as they happen, and what they left.

use std::time::Duration;

use anyhow::bail;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};
use berth_drain::ListedPod;

use super::engine::{DrainOutcome, EvictionEvent};
use super::flags::way_out;
use crate::cli::interrupt;
use crate::cli::progress::Progress;
use crate::cli::terminal::{complain, safe, warn};
use crate::runner::control::{Control, RunError};

/// `nodes` is their count, in words.
pub fn show(progress: &Progress, nodes: &str, event: EvictionEvent) {
    match event {
        EvictionEvent::Cordoned => progress.line(format_args!("Cordoned {nodes}.")),
        EvictionEvent::Found { pods } => progress.extend(pods),
        EvictionEvent::Gone => progress.advance(),
        EvictionEvent::Waiting { pod, reason } => progress.doing(format_args!(
            "waiting to evict {pod}: {reason}{}",
            way_out(&reason)
        )),
        EvictionEvent::Doing(text) => progress.doing(text),
        EvictionEvent::Line(text) => progress.line(text),
    }
}

/// Shows the run's progress, and lets Ctrl-C cancel it. `uncordon` is the command that lifts its cordons.
pub async fn follow<T>(
    nodes: &str,
    uncordon: &str,
    run: impl AsyncFnOnce(&Control<'_, EvictionEvent>) -> Result<T, RunError>,
) -> anyhow::Result<T> {
    let progress = Progress::new(0, "pods gone");
    let report = |event| show(&progress, nodes, event);
    match run(&Control::new(&report, &interrupt::on_signal())).await {
        Err(RunError::Cancelled) => {
            bail!("interrupted; any cordons stay, so run this again, or {uncordon}")
        }
        result => Ok(result?),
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

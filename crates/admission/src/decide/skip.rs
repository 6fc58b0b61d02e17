//! The annotations by which a pod opts out of some of Berth, or all of it.

use super::{Decision, Reason};
use crate::model::pod::DAEMON_ANNOTATION;
use crate::policy::{OnConflict, Origin};

pub const SKIP_ANNOTATION: &str = "berth.dev/skip";

/// The settings that a pod asks to be left out of.
#[derive(Default)]
pub(super) struct Skips {
    pub failover: bool,
    pub placement: bool,
    pub spread: bool,
    pub surge: bool,
}

pub(super) fn read(decision: &mut Decision<'_>) -> Skips {
    let mut skips = Skips::default();
    let Some(text) = decision.draft.pod.metadata.annotation(SKIP_ANNOTATION) else {
        return skips;
    };
    let mut unknown = None;
    for word in text.split(',').map(str::trim) {
        match word {
            "failover" => skips.failover = true,
            "placement" => skips.placement = true,
            "spread" => skips.spread = true,
            "surge" => skips.surge = true,
            other => unknown = unknown.or(Some(other)),
        }
    }
    if let Some(word) = unknown {
        let message = format!(
            "{SKIP_ANNOTATION} takes failover, placement, spread or surge, with commas between them, not {word:?}"
        );
        decision.note(Reason::UnknownSkip, message);
    }
    skips
}

/// Only a policy that keeps a pod's own values lets the pod opt out. Notes which it was.
pub(super) fn honour(
    decision: &mut Decision<'_>,
    half: &str,
    origin: Origin<'_>,
    on_conflict: OnConflict,
) -> bool {
    if on_conflict == OnConflict::Keep {
        let message = format!("the pod opts out of {half} with {SKIP_ANNOTATION}");
        decision.note(Reason::Skipped, message);
        return true;
    }
    let message =
        format!("{SKIP_ANNOTATION} is ignored, as {origin} has onConflict.{half}: {on_conflict:?}");
    decision.note(Reason::SkipIgnored, message);
    false
}

/// The same for a pod that says it is a daemon pod. Notes it if so.
pub(super) fn honour_daemon(decision: &mut Decision<'_>, on_conflict: OnConflict) -> bool {
    if on_conflict != OnConflict::Keep || !decision.draft.pod.claims_to_be_daemon() {
        return false;
    }
    let message = format!("the pod belongs to its node, by its pin and {DAEMON_ANNOTATION}");
    decision.note(Reason::DaemonSetPod, message);
    true
}

//! The annotation by which a pod's author opts out of half of Berth, or all of it.

use super::{Decision, Reason};
use crate::domain::policy::{OnConflict, Origin};

pub const SKIP_ANNOTATION: &str = "berth.dev/skip";

impl Decision<'_> {
    pub(super) fn read_skip(&mut self) -> [bool; 2] {
        let mut skips = [false; 2];
        let Some(text) = self.draft.pod.metadata.annotation(SKIP_ANNOTATION) else {
            return skips;
        };
        let mut unknown = None;
        for word in text.split(',').map(str::trim) {
            match word {
                "failover" => skips[0] = true,
                "placement" => skips[1] = true,
                other => unknown = unknown.or(Some(other)),
            }
        }
        if let Some(word) = unknown {
            let message = format!(
                "{SKIP_ANNOTATION} takes failover, placement or both with a comma, not {word:?}"
            );
            self.note(Reason::UnknownSkip, message);
        }
        skips
    }

    pub(super) fn honours_skip(
        &mut self,
        half: &str,
        origin: Origin<'_>,
        on_conflict: OnConflict,
    ) -> bool {
        if on_conflict == OnConflict::Keep {
            self.note(
                Reason::Skipped,
                format!("the pod opts out of {half} with {SKIP_ANNOTATION}"),
            );
        } else {
            let message = format!(
                "{SKIP_ANNOTATION} is ignored, as {origin} has onConflict.{half}: {on_conflict:?}"
            );
            self.note(Reason::SkipIgnored, message);
        }
        on_conflict == OnConflict::Keep
    }
}

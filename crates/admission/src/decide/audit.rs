//! What an Audit policy would have done, in words.

use super::{Decision, Note, Reason};
use crate::policy::Policy;

pub(super) fn audit(
    policy: &Policy,
    actual: &Decision<'_>,
    enforced: &Decision<'_>,
) -> Option<Note> {
    let effect = match (actual.refusal(), enforced.refusal()) {
        (None, Some(refusal)) => format!("refuse this pod: {refusal}"),
        (Some(_), None) => "admit this pod".into(),
        (Some(_), Some(_)) => return None,
        (None, None) => {
            let mut changes = actual
                .draft
                .scheduling()
                .changes_to(&enforced.draft.scheduling());
            if actual.replace_after != enforced.replace_after {
                changes.push(match enforced.replace_after {
                    Some(seconds) => {
                        format!("start a replacement once its node has been silent for {seconds}s")
                    }
                    None => "start no replacement early".into(),
                });
            }
            if actual.hold_eviction != enforced.hold_eviction {
                changes.push(match enforced.hold_eviction {
                    Some(seconds) => format!("hold a drain's eviction for up to {seconds}s"),
                    None => "hold no eviction".into(),
                });
            }
            if changes.is_empty() {
                return None;
            }
            changes.join("; ")
        }
    };
    Some(Reason::Audit.note(format!("Audit policy {} would {effect}", policy.name)))
}

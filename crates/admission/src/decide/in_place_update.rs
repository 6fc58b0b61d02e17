//! A decision carried out on a pod that already runs. The API server lets seconds change and
//! tolerations be added, and nothing else, so the rest has to wait for a restart.

use super::applied_record::PlacementRecord;
use super::{AppliedRecord, Decision, Draft, SchedulingFields, patch};
use crate::model::{Failure, Labelled, Patch, Toleration};

pub struct InPlaceUpdate<'a> {
    /// Empty if nothing can be changed in place.
    pub patch: Patch,
    /// The pod's tolerations once it is patched.
    pub tolerations: Vec<Toleration<'a>>,
    /// Whether the selector, the affinity or a leftover toleration will still differ.
    pub needs_restart: bool,
}

pub fn update_in_place<'a>(decision: &Decision<'a>) -> InPlaceUpdate<'a> {
    let pod = decision.draft.pod;
    let mut slots = decision.draft.tolerations.clone();
    let leftovers: Vec<_> = slots
        .iter()
        .filter(|slot| !slot.kept)
        .map(|slot| slot.entry.clone())
        .collect();
    // PodTolerationRestriction drops the covered one of a pair, and the API server then refuses the update.
    slots.retain(|slot| {
        slot.origin.is_some()
            || !leftovers
                .iter()
                .any(|leftover| leftover.covers(&slot.entry) || slot.entry.covers(leftover))
    });
    for slot in &mut slots {
        slot.kept = true;
    }
    let draft = Draft {
        tolerations: slots,
        ..Draft::new(pod)
    };
    let tolerations: Vec<_> = draft
        .kept()
        .map(|(_, toleration)| toleration.clone())
        .collect();

    // A running pod is never out of sync for lack of a spread.
    let SchedulingFields {
        tolerations: _,
        node_selector,
        preferences,
        affinity,
        spread: _,
    } = decision.draft.scheduling();
    let possible = draft.scheduling();
    let needs_restart = !leftovers.is_empty()
        || node_selector != possible.node_selector
        || preferences != possible.preferences
        || affinity.terms() != possible.affinity.terms();
    let patch = if tolerations[..] == pod.spec.tolerations[..] {
        Patch::default()
    } else {
        patch::of_draft(
            &draft,
            Some(&applied(decision, &tolerations, &leftovers).encode()),
        )
    };
    InPlaceUpdate {
        patch,
        tolerations,
        needs_restart,
    }
}

/// Lists each value of Berth's that the pod will hold, once.
fn applied(
    decision: &Decision<'_>,
    tolerations: &[Toleration<'_>],
    leftovers: &[Toleration<'_>],
) -> AppliedRecord {
    let pod = decision.draft.pod;
    let mut fresh = decision.applied.clone().held_in(pod.spec, tolerations);
    let mut earlier = AppliedRecord::of(pod)
        .unwrap_or_default()
        .held_in(pod.spec, leftovers);
    for failure in Failure::BOTH {
        let leftover = earlier.wait_mut(failure).take();
        let record = fresh.wait_mut(failure);
        *record = record.take().or(leftover);
    }
    if let Some(newest) = fresh.placement.first() {
        for record in &mut earlier.placement {
            forget_shared(record, newest);
        }
    }
    fresh.placement.extend(
        earlier
            .placement
            .into_iter()
            .filter(|record| !record.is_empty()),
    );
    fresh.unseen = AppliedRecord::of(pod).is_none_or(|record| record.unseen);
    fresh.uid = pod.metadata.uid.to_string();
    fresh
}

fn forget_shared(record: &mut PlacementRecord, newest: &PlacementRecord) {
    let only_here = |(key, _): &(&str, &str)| newest.node_selector.label(key).is_none();
    record.node_selector = record.node_selector.iter().filter(only_here).collect();
    record.was = record.was.iter().filter(only_here).collect();
    record
        .required
        .retain(|requirement| !newest.required.contains(requirement));
    record
        .preferences
        .retain(|preference| !newest.preferences.contains(preference));
    if record.preferred == newest.preferred {
        record.preferred = Default::default();
    }
}

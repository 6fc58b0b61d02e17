//! Updates of a pod that has `berth.dev/applied`. Applying a manifest again drops what Berth added, and the API server
//! refuses that, so Berth puts it back. Today's policy plays no part.

use std::borrow::Cow;

use super::applied_record::{ANNOTATION, PlacementRecord, WaitRecord};
use super::{AppliedRecord, Draft, Note, Reason, patch};
use crate::model::pod::PodRef;
use crate::model::{Failure, Labelled, Patch, Toleration};

#[derive(Default)]
pub struct Restoration {
    pub patch: Patch,
    pub notes: Vec<Note>,
}

/// A wait of Berth's that the old pod holds.
#[derive(Clone, Copy)]
struct HeldWait<'s> {
    /// Among the old pod's tolerations.
    index: usize,
    failure: Failure,
    record: &'s WaitRecord,
}

pub fn restore<'a>(old: PodRef<'a>, new: PodRef<'a>) -> Restoration {
    let old_text = old.metadata.annotation(ANNOTATION);
    let Some(applied) = old_text.as_deref().and_then(AppliedRecord::parse) else {
        return Restoration::default();
    };
    let mut draft = Draft::new(new);
    if let Some(incoming) = AppliedRecord::of(new)
        && incoming != applied
    {
        let is_from_sync = !incoming.uid.is_empty() && old.metadata.uid == incoming.uid.as_str();
        if is_from_sync {
            return Restoration::default();
        }
        draft.take_back(&incoming);
    }
    let held = applied.held_by(old);
    let notes = restore_tolerations(&mut draft, old, &held);
    for record in &held.placement {
        restore_selection(&mut draft, old, record);
    }
    restore_required_terms(&mut draft, old, &held);
    Restoration {
        patch: patch::of_draft(&draft, old_text.as_deref()),
        notes,
    }
}

/// Gives a note for each wait that it had to put back.
fn restore_tolerations<'a>(
    draft: &mut Draft<'a>,
    old: PodRef<'a>,
    held: &AppliedRecord,
) -> Vec<Note> {
    let waits = Failure::BOTH.map(|failure| {
        let record = held.wait(failure)?;
        let index = record.position_in(failure, &old.spec.tolerations)?;
        Some(HeldWait {
            index,
            failure,
            record,
        })
    });
    let mut notes = Vec::new();
    // In the old order, so that an apply which changes nothing gives the old list exactly.
    for (index, toleration) in old.spec.tolerations.iter().enumerate() {
        if let Some(wait) = waits.iter().flatten().find(|wait| wait.index == index) {
            if restore_wait(draft, old, *wait) {
                notes.push(restored(*wait));
            }
            continue;
        }
        let is_ours = held
            .placement
            .iter()
            .any(|record| record.tolerations.contains(toleration));
        if is_ours && was_dropped(draft, old, toleration) {
            put_back(draft, old, index);
        }
    }
    notes
}

/// Says whether the update would have undone the wait.
fn restore_wait<'a>(draft: &mut Draft<'a>, old: PodRef<'a>, wait: HeldWait<'_>) -> bool {
    let ours = &old.spec.tolerations[wait.index];
    let Some((slot, entry)) = draft.find(|entry| entry.same_entry(ours)) else {
        put_back(draft, old, wait.index);
        return true;
    };
    let reverted = wait
        .record
        .was
        .is_some_and(|was| was.seconds() == entry.seconds);
    if reverted {
        draft.tolerations[slot].entry.seconds = Some(wait.record.seconds);
    }
    reverted
}

fn was_dropped(draft: &Draft<'_>, old: PodRef<'_>, ours: &Toleration<'_>) -> bool {
    draft.find(|entry| entry.same_entry(ours)).is_none() || only_a_twin(draft, old, ours)
}

/// Adds the old pod's entry `index` at its old place, or earlier if a new rival would match first.
fn put_back<'a>(draft: &mut Draft<'a>, old: PodRef<'a>, index: usize) {
    let toleration = &old.spec.tolerations[index];
    let first_rival = draft
        .find(|entry| entry.competes_with(toleration))
        .map(|(slot, _)| slot);
    let overtaken = first_rival.filter(|slot| !stood_ahead(draft, *slot, old, index));
    let old_place = draft.kept().nth(index).map(|(slot, _)| slot);
    let ahead_of = overtaken.into_iter().chain(old_place).min();
    draft.tolerate(toleration.borrowed(), ahead_of);
}

/// Terms that differ from the old pod's own in any other way are the update's to answer for.
fn restore_required_terms<'a>(draft: &mut Draft<'a>, old: PodRef<'a>, held: &AppliedRecord) {
    let Some(stored) = old.spec.node_affinity() else {
        return;
    };
    let mut own = stored.clone();
    for requirement in held.placement.iter().flat_map(|record| &record.required) {
        own.take_back(requirement);
    }
    if own != *stored && own.has_the_terms_of(&draft.affinity) {
        draft.affinity = Cow::Borrowed(stored);
    }
}

fn restore_selection(draft: &mut Draft<'_>, old: PodRef<'_>, record: &PlacementRecord) {
    for (key, value) in record.node_selector.iter() {
        let undone = draft
            .selected(key)
            .is_none_or(|now| record.was.label(key) == Some(now));
        if undone {
            draft.select(key.to_owned().into(), Some(value.to_owned().into()));
        }
    }
    for preference in record.all_preferences() {
        let index = old
            .spec
            .preferences()
            .iter()
            .position(|term| *term == preference);
        draft.prefer(preference, index);
    }
}

/// Whether `ours` was dropped, and what looks like it is the pod's own entry with other seconds.
fn only_a_twin(draft: &Draft<'_>, old: PodRef<'_>, ours: &Toleration<'_>) -> bool {
    let before = old
        .spec
        .tolerations
        .iter()
        .filter(|entry| entry.same_entry(ours))
        .count();
    let now = draft
        .kept()
        .filter(|(_, entry)| entry.same_entry(ours))
        .count();
    now < before
        && draft
            .find(|entry| entry.same_entry(ours) && entry.seconds == ours.seconds)
            .is_none()
}

/// Whether the entry in `slot` already came before the old pod's entry `index`.
fn stood_ahead(draft: &Draft<'_>, slot: usize, old: PodRef<'_>, index: usize) -> bool {
    old.spec.tolerations[..index]
        .iter()
        .any(|entry| entry.same_entry(&draft.tolerations[slot].entry))
}

fn restored(wait: HeldWait<'_>) -> Note {
    let setting = wait.failure.setting();
    let seconds = wait.record.seconds;
    let policy = &wait.record.policy;
    Reason::WaitRestored.note(format!(
        "kept {setting} at {seconds}, as policy {policy} set it; this update would have undone that"
    ))
}

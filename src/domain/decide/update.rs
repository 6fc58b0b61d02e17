//! Updates of a stamped pod. Applying a manifest again drops what Berth added, and the API server
//! refuses that, so Berth puts it back. Today's policy plays no part.

use super::patch;
use super::stamp::{ANNOTATION, WaitRecord};
use super::{Draft, Note, Reason, Stamp};
use crate::domain::model::Patch;
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Failure, Labelled, Toleration};

pub fn restore<'a>(old: PodRef<'a>, new: PodRef<'a>) -> (Patch, Vec<Note>) {
    let old_text = old.metadata.annotation(ANNOTATION);
    let Some(stamp) = old_text.as_deref().and_then(Stamp::parse) else {
        return Default::default();
    };
    let mut draft = Draft::new(new);
    if let Some(incoming) = Stamp::of(new).filter(|incoming| *incoming != stamp) {
        if !incoming.uid.is_empty() && old.metadata.uid == incoming.uid.as_str() {
            return Default::default();
        }
        draft.take_back(&incoming);
    }
    let held = stamp.held_by(old);
    let mut notes = Vec::new();
    let waits = Failure::BOTH.map(|failure| {
        let record = held.wait(failure)?;
        Some((
            record.position_in(failure, &old.spec.tolerations)?,
            failure,
            record,
        ))
    });
    // In the old order, so that an apply which changes nothing gives the old list exactly.
    for (index, toleration) in old.spec.tolerations.iter().enumerate() {
        let wait = waits
            .iter()
            .flatten()
            .find(|(position, ..)| *position == index);
        if wait.is_none()
            && !held
                .placement
                .iter()
                .any(|record| record.tolerations.contains(toleration))
        {
            continue;
        }
        let present = draft
            .find(|entry| entry.same_entry(toleration))
            .map(|(slot, entry)| (slot, entry.seconds));
        match (
            present.filter(|_| wait.is_some() || !only_a_twin(&draft, old, toleration)),
            wait,
        ) {
            (None, _) => {
                let first_rival = draft
                    .find(|entry| entry.competes_with(toleration))
                    .map(|(slot, _)| slot);
                let overtaken = first_rival.filter(|slot| !stood_ahead(&draft, *slot, old, index));
                let old_place = draft.kept().nth(index).map(|(slot, _)| slot);
                draft.tolerate(
                    toleration.borrowed(),
                    overtaken.into_iter().chain(old_place).min(),
                );
            }
            (Some((slot, seconds)), Some((.., record)))
                if record.was.is_some_and(|was| was.seconds() == seconds) =>
            {
                draft.tolerations[slot].entry.seconds = Some(record.seconds);
            }
            _ => continue,
        }
        notes.extend(wait.map(|(_, failure, record)| restored(*failure, record)));
    }
    for record in &held.placement {
        for (key, value) in record.node_selector.iter() {
            if draft
                .selected(key)
                .is_none_or(|now| record.was.label(key) == Some(now))
            {
                draft.select(key.to_owned().into(), Some(value.to_owned().into()));
            }
        }
        if let Some(preference) = record.preference() {
            let index = old
                .spec
                .preferences()
                .iter()
                .position(|term| *term == preference);
            draft.prefer(preference, index);
        }
    }
    (patch::of_draft(&draft, old_text.as_deref()), notes)
}

/// Whether `ours` was dropped, and what looks like it is the author's entry with other seconds.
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

fn restored(failure: Failure, record: &WaitRecord) -> Note {
    let (
        setting,
        WaitRecord {
            seconds, policy, ..
        },
    ) = (failure.setting(), record);
    Reason::WaitRestored.note(format!(
        "kept {setting} at {seconds}, as policy {policy} set it; this update would have undone that"
    ))
}

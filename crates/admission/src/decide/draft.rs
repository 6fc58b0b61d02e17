//! A pod's scheduling fields while they are being edited. Each entry remembers where it came from,
//! so that the patch touches only what differs.

use std::borrow::Cow;

use super::spread_fields::{SpreadEdits, SpreadFields};
use super::{AppliedRecord, SchedulingFields};
use crate::model::Labels;
use crate::model::affinity::NodeAffinity;
use crate::model::affinity::Preference;
use crate::model::pod::PodRef;
use crate::model::{Failure, Labelled, PerFailure, Text, Toleration};

/// One entry of a list.
#[derive(Clone, Debug)]
pub struct Slot<T> {
    pub entry: T,
    /// Its index in the pod, unless it is new.
    pub origin: Option<usize>,
    /// An entry that was taken back keeps its slot, so that deciding on it again moves nothing.
    pub kept: bool,
}

impl<T> Slot<T> {
    fn new(entry: T) -> Self {
        Self {
            entry,
            origin: None,
            kept: true,
        }
    }

    fn all(entries: impl ExactSizeIterator<Item = T>) -> Vec<Self> {
        let mut slots = Vec::with_capacity(entries.len() + 4);
        slots.extend(entries.enumerate().map(|(index, entry)| Self {
            entry,
            origin: Some(index),
            kept: true,
        }));
        slots
    }
}

fn drop_last<T>(slots: &mut [Slot<T>], wanted: impl Fn(&T) -> bool) {
    if let Some(slot) = slots
        .iter_mut()
        .rfind(|slot| slot.kept && wanted(&slot.entry))
    {
        slot.kept = false;
    }
}

#[derive(Clone, Debug)]
pub struct Draft<'a> {
    pub pod: PodRef<'a>,
    pub(super) tolerations: Vec<Slot<Toleration<'a>>>,
    pub(super) preferences: Vec<Slot<Cow<'a, Preference>>>,
    /// Only its required terms are edited.
    pub(super) affinity: Cow<'a, NodeAffinity>,
    /// New values for `nodeSelector` keys. None removes the key.
    pub(super) selector: Vec<(Text<'a>, Option<Text<'a>>)>,
    pub spread: SpreadEdits<'a>,
    /// For each failure, the index of an entry that `berth.dev/applied` says was the cluster's default.
    pub(super) restored_defaults: PerFailure<Option<usize>>,
}

impl<'a> Draft<'a> {
    pub fn new(pod: PodRef<'a>) -> Self {
        Self {
            pod,
            tolerations: Slot::all(pod.spec.tolerations.iter().map(Toleration::borrowed)),
            preferences: Slot::all(pod.spec.preferences().iter().map(Cow::Borrowed)),
            affinity: Cow::Borrowed(pod.spec.node_affinity().unwrap_or(NodeAffinity::NONE)),
            selector: Vec::new(),
            spread: SpreadEdits::default(),
            restored_defaults: PerFailure::default(),
        }
    }

    /// Undoes each value that `applied` lists and the pod still holds. It comes before any other edit.
    pub(super) fn take_back(&mut self, applied: &AppliedRecord) {
        for failure in Failure::BOTH {
            let Some(record) = applied.wait(failure) else {
                continue;
            };
            let Some(index) = record.position_in(failure, &self.pod.spec.tolerations) else {
                continue;
            };
            let slot = &mut self.tolerations[index];
            match record.was {
                Some(was) => slot.entry.seconds = was.seconds(),
                None => slot.kept = false,
            }
            if record.default {
                *self.restored_defaults.get_mut(failure) = Some(index);
            }
        }
        for record in &applied.placement {
            for (key, value) in record.node_selector.iter() {
                if self.pod.spec.node_selector.label(key) == Some(value) {
                    self.select(
                        key.to_owned().into(),
                        record.was.label(key).map(|was| was.to_owned().into()),
                    );
                }
            }
            for toleration in &record.tolerations {
                drop_last(&mut self.tolerations, |entry| entry == toleration);
            }
            for requirement in &record.required {
                self.affinity.to_mut().take_back(requirement);
            }
            for preference in record.all_preferences() {
                drop_last(&mut self.preferences, |entry| **entry == preference);
            }
        }
    }

    /// The tolerations as they stand, each with the index of its slot.
    pub(super) fn kept(&self) -> impl Iterator<Item = (usize, &Toleration<'a>)> {
        self.tolerations
            .iter()
            .enumerate()
            .filter(|(_, slot)| slot.kept)
            .map(|(index, slot)| (index, &slot.entry))
    }

    pub(super) fn find(
        &self,
        wanted: impl Fn(&Toleration<'a>) -> bool,
    ) -> Option<(usize, &Toleration<'a>)> {
        self.kept().find(|(_, toleration)| wanted(toleration))
    }

    /// `wanted`, spelled as an entry of the same meaning that was taken back. To the API server an
    /// absent operator and `Equal` are two entries, and swapping them would take a restart.
    pub(super) fn respell(&self, wanted: &'a Toleration<'a>) -> Toleration<'a> {
        let twin = self
            .tolerations
            .iter()
            .find(|slot| !slot.kept && slot.entry.includes(wanted) && wanted.includes(&slot.entry));
        match twin {
            Some(slot) => Toleration {
                seconds: wanted.seconds,
                ..slot.entry.clone()
            },
            None => wanted.borrowed(),
        }
    }

    /// Adds `toleration` before the slot `ahead_of`, or at the end.
    pub(super) fn tolerate(&mut self, toleration: Toleration<'a>, ahead_of: Option<usize>) {
        let limit = ahead_of.unwrap_or(usize::MAX).min(self.tolerations.len());
        match self.tolerations[..limit]
            .iter_mut()
            .find(|slot| !slot.kept && slot.entry.same_entry(&toleration))
        {
            Some(slot) => {
                slot.entry = toleration;
                slot.kept = true;
            }
            None => self.tolerations.insert(limit, Slot::new(toleration)),
        }
    }

    pub(super) fn select(&mut self, key: Text<'a>, value: Option<Text<'a>>) {
        match self.selector.iter_mut().find(|(name, _)| *name == key) {
            Some((_, edited)) => *edited = value,
            None => self.selector.push((key, value)),
        }
    }

    pub(super) fn selected(&self, key: &str) -> Option<&str> {
        match self.selector.iter().find(|(name, _)| *name == key) {
            Some((_, value)) => value.as_deref(),
            None => self.pod.spec.node_selector.label(key),
        }
    }

    /// Adds `preference` at `index` or the end, and says whether it was lacking.
    pub(super) fn prefer(&mut self, preference: Preference, index: Option<usize>) -> bool {
        if self
            .preferences
            .iter()
            .any(|slot| slot.kept && *slot.entry == preference)
        {
            return false;
        }
        let index = index.unwrap_or(usize::MAX).min(self.preferences.len());
        match self
            .preferences
            .iter_mut()
            .find(|slot| *slot.entry == preference)
        {
            Some(slot) => slot.kept = true,
            None => self
                .preferences
                .insert(index, Slot::new(Cow::Owned(preference))),
        }
        true
    }

    /// The `nodeSelector` as it stands.
    pub(super) fn node_selector(&self) -> Labels {
        let unedited = |key: &str| self.selector.iter().all(|(name, _)| *name != key);
        let own = self.pod.spec.node_selector.iter();
        let own = own
            .filter(|(key, _)| unedited(key))
            .map(|(key, value)| (&**key, &**value));
        let edited = self
            .selector
            .iter()
            .filter_map(|(key, value)| Some((&**key, value.as_deref()?)));
        own.chain(edited).collect()
    }

    /// The affinity as it stands, or the pod's own if that has the same terms.
    pub(super) fn node_affinity(&self) -> &NodeAffinity {
        let own = self.pod.spec.node_affinity().unwrap_or(NodeAffinity::NONE);
        match &self.affinity {
            Cow::Owned(edited) if !edited.has_the_terms_of(own) => edited,
            Cow::Borrowed(another) => another,
            Cow::Owned(_) => own,
        }
    }

    /// The fields as they would be with the edits made.
    pub fn scheduling(&self) -> SchedulingFields<'_> {
        let preferences = self.preferences.iter().filter(|slot| slot.kept);
        SchedulingFields {
            tolerations: self.kept().map(|(_, t)| t.borrowed()).collect(),
            node_selector: self.node_selector(),
            preferences: preferences.map(|slot| &*slot.entry).collect(),
            affinity: self.node_affinity(),
            spread: SpreadFields::edited(self.pod.spec, &self.spread),
        }
    }
}

//! Edits to a JSON Patch. A patch that fails to apply fails the pod whatever the failure policy, so
//! every parent that may be absent or null is created.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::json;

use super::draft::Slot;
use super::{Draft, stamp};
use crate::domain::model::Labelled;
use crate::domain::model::affinity::PREFERRED_FIELD;

#[derive(Debug, Default)]
pub struct Patch(Vec<u8>);

impl Patch {
    fn push(&mut self, op: &str, path: impl Display, value: Option<&(impl Serialize + ?Sized)>) {
        match self.0.last_mut() {
            Some(closing) => *closing = b',',
            None => {
                self.0.reserve(1000);
                self.0.push(b'[');
            }
        }
        // Writing these types to memory can't fail.
        [r#"{"op":""#, op, r#"","path":"#]
            .iter()
            .for_each(|part| self.0.extend_from_slice(part.as_bytes()));
        let _ = serde_json::to_writer(&mut self.0, &format_args!("{path}"));
        if let Some(value) = value {
            self.0.extend_from_slice(br#","value":"#);
            let _ = serde_json::to_writer(&mut self.0, value);
        }
        self.0.extend_from_slice(b"}]");
    }

    /// Sets a field, whether or not it exists, or inserts into a list.
    pub fn add(&mut self, path: impl Display, value: &(impl Serialize + ?Sized)) {
        self.push("add", path, Some(value));
    }

    pub fn remove(&mut self, path: impl Display) {
        self.push("remove", path, None::<&()>);
    }

    /// Sets keys of the map at `path`, and removes those whose value is None.
    pub fn edit_map<'e>(
        &mut self,
        path: &str,
        exists: bool,
        edits: impl IntoIterator<Item = (&'e str, Option<&'e str>)>,
    ) {
        if !exists {
            let map: BTreeMap<_, _> = edits
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .collect();
            if !map.is_empty() {
                self.add(path, &map);
            }
            return;
        }
        for (key, value) in edits {
            let path = format_args!("{path}/{}", PointerToken(key));
            match value {
                Some(value) => self.add(path, value),
                None => self.remove(path),
            }
        }
    }

    /// Makes the API server answer 409 unless the object is still at `resource_version`.
    pub fn guard(&mut self, resource_version: &str) {
        self.add("/metadata/resourceVersion", resource_version);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_bytes(&self) -> &[u8] {
        if self.is_empty() { b"[]" } else { &self.0 }
    }

    pub fn apply_to(&self, document: &mut serde_json::Value) -> Result<(), String> {
        let operations: json_patch::Patch =
            serde_json::from_slice(self.as_bytes()).map_err(|error| error.to_string())?;
        json_patch::patch(document, &operations).map_err(|error| error.to_string())
    }

    /// Inserts and removes entries of an existing list. `edit` is called for those that stay.
    fn edit_list<T: Serialize>(
        &mut self,
        path: &str,
        slots: &[Slot<T>],
        mut edit: impl FnMut(&mut Self, usize, usize, &T),
    ) {
        let mut index = 0;
        for slot in slots {
            match (slot.origin, slot.kept) {
                (Some(origin), true) => edit(self, index, origin, &slot.entry),
                (Some(_), false) => self.remove(format_args!("{path}/{index}")),
                (None, true) => self.add(format_args!("{path}/{index}"), &slot.entry),
                (None, false) => {}
            }
            index += usize::from(slot.kept);
        }
    }
}

struct PointerToken<'a>(&'a str);

impl Display for PointerToken<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.split_inclusive(['~', '/']).try_for_each(|part| {
            match (part.strip_suffix('~'), part.strip_suffix('/')) {
                (Some(start), _) => write!(f, "{start}~0"),
                (_, Some(start)) => write!(f, "{start}~1"),
                _ => f.write_str(part),
            }
        })
    }
}

fn entries<T>(slots: &[Slot<T>]) -> Option<Vec<&T>> {
    Some(
        slots
            .iter()
            .filter(|slot| slot.kept)
            .map(|slot| &slot.entry)
            .collect::<Vec<_>>(),
    )
    .filter(|kept| !kept.is_empty())
}

/// The patch from a draft's pod to the draft, with `stamp` as its annotation.
pub fn of_draft(draft: &Draft<'_>, stamp: Option<&str>) -> Patch {
    let (metadata, spec) = (draft.pod.metadata, draft.pod.spec);
    let mut patch = Patch::default();
    if spec.tolerations.is_present() {
        patch.edit_list(
            "/spec/tolerations",
            &draft.tolerations,
            |patch, index, origin, toleration| {
                if toleration.seconds != spec.tolerations[origin].seconds {
                    let path = format_args!("/spec/tolerations/{index}/tolerationSeconds");
                    match toleration.seconds {
                        Some(seconds) => patch.add(path, &seconds),
                        None => patch.remove(path),
                    }
                }
            },
        );
    } else if let Some(tolerations) = entries(&draft.tolerations) {
        patch.add("/spec/tolerations", &tolerations);
    }
    let edits = draft
        .selector
        .iter()
        .map(|(key, value)| (&**key, value.as_deref()));
    let edits = edits.filter(|(key, value)| spec.node_selector.label(key) != *value);
    patch.edit_map("/spec/nodeSelector", spec.node_selector.is_present(), edits);
    preferences(&mut patch, draft);
    if stamp.is_some() && metadata.annotation(stamp::ANNOTATION).as_deref() != stamp {
        patch.edit_map(
            "/metadata/annotations",
            metadata.annotations.is_present(),
            [(stamp::ANNOTATION, stamp)],
        );
    }
    patch
}

fn preferences(patch: &mut Patch, draft: &Draft<'_>) {
    if draft
        .preferences
        .iter()
        .all(|slot| slot.kept && slot.origin.is_some())
    {
        return;
    }
    let spec = draft.pod.spec;
    let path = format!("/spec/affinity/nodeAffinity/{PREFERRED_FIELD}");
    if spec
        .node_affinity()
        .is_some_and(|affinity| affinity.preferred.is_some())
    {
        return patch.edit_list(&path, &draft.preferences, |_, _, _, _| {});
    }
    let Some(terms) = entries(&draft.preferences) else {
        return;
    };
    match (&spec.affinity, spec.node_affinity()) {
        (None, _) => patch.add(
            "/spec/affinity",
            &json!({"nodeAffinity": {PREFERRED_FIELD: terms}}),
        ),
        (_, None) => patch.add(
            "/spec/affinity/nodeAffinity",
            &json!({PREFERRED_FIELD: terms}),
        ),
        _ => patch.add(&path, &terms),
    }
}

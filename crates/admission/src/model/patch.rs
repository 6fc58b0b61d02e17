//! A JSON Patch, built up one edit at a time.

use std::collections::BTreeMap;

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchError, PatchOperation, RemoveOperation};
use serde::Serialize;
use serde_json::Value;

/// A path is its keys and indexes, such as `["spec", "taints", "0"]`. They need no escaping.
#[derive(Clone, Debug, Default)]
pub struct Patch(pub json_patch::Patch);

impl Patch {
    /// Sets a field, whether or not it exists, or inserts into a list.
    pub fn add(&mut self, path: &[&str], value: impl Serialize) {
        let path = PointerBuf::from_tokens(path.iter().copied());
        // Only a map whose keys are not strings can fail, and Berth has none.
        let value = serde_json::to_value(value).unwrap_or_default();
        self.0
            .0
            .push(PatchOperation::Add(AddOperation { path, value }));
    }

    pub fn remove(&mut self, path: &[&str]) {
        let path = PointerBuf::from_tokens(path.iter().copied());
        self.0
            .0
            .push(PatchOperation::Remove(RemoveOperation { path }));
    }

    /// Sets keys of the map at `path`, and removes those whose value is None.
    pub fn edit_map<'e>(
        &mut self,
        path: &[&str],
        exists: bool,
        edits: impl IntoIterator<Item = (&'e str, Option<&'e str>)>,
    ) {
        if !exists {
            let map: BTreeMap<_, _> = edits
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .collect();
            if !map.is_empty() {
                self.add(path, map);
            }
            return;
        }
        for (key, value) in edits {
            let entry = [path, &[key]].concat();
            match value {
                Some(value) => self.add(&entry, value),
                None => self.remove(&entry),
            }
        }
    }

    /// Sets an annotation, or with None removes it. `any_exist` says whether the map is there.
    pub fn annotate(&mut self, any_exist: bool, key: &str, value: Option<&str>) {
        self.edit_map(&["metadata", "annotations"], any_exist, [(key, value)]);
    }

    /// Makes the API server answer 409 unless the object is still at `resource_version`.
    pub fn guard(&mut self, resource_version: &str) {
        self.add(&["metadata", "resourceVersion"], resource_version);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply_to(&self, document: &mut Value) -> Result<(), PatchError> {
        json_patch::patch(document, &self.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_with_a_slash_or_a_tilde_stays_one_key() {
        let mut object = json!({"metadata": {"annotations": {"a/~b": "old"}}});
        let mut patch = Patch::default();
        patch.annotate(true, "a/~b", None);
        patch.annotate(true, "~1/c", Some("new"));
        patch.apply_to(&mut object).unwrap();
        assert_eq!(object["metadata"]["annotations"], json!({"~1/c": "new"}));
    }
}

//! A JSON Patch, built up one edit at a time.

use std::collections::BTreeMap;

use json_patch::jsonptr::Token;
use serde::Serialize;
use serde_json::Value;

/// A path is its keys and indexes, such as `["spec", "taints", "0"]`. They need no escaping.
///
/// It is kept as JSON text, since a tree of values costs the webhook more; see docs/performance.md.
#[derive(Clone, Debug, Default)]
pub struct Patch(Vec<u8>);

#[derive(Serialize)]
struct Edit<V> {
    op: &'static str,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<V>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Target(#[from] json_patch::PatchError),
}

/// Of `parent`, with `last` after it if there is one.
fn pointer(parent: &[&str], last: Option<&str>) -> String {
    let mut pointer = String::with_capacity(64);
    for step in parent.iter().copied().chain(last) {
        pointer.push('/');
        pointer.push_str(Token::new(step).encoded());
    }
    pointer
}

impl Patch {
    /// Sets a field, whether or not it exists, or inserts into a list.
    pub fn add(&mut self, path: &[&str], value: impl Serialize) {
        self.add_at(pointer(path, None), value);
    }

    pub fn remove(&mut self, path: &[&str]) {
        self.remove_at(pointer(path, None));
    }

    fn add_at(&mut self, path: String, value: impl Serialize) {
        self.push(&Edit {
            op: "add",
            path,
            value: Some(value),
        });
    }

    fn remove_at(&mut self, path: String) {
        self.push(&Edit {
            op: "remove",
            path,
            value: None::<()>,
        });
    }

    fn push(&mut self, edit: &impl Serialize) {
        match self.0.last_mut() {
            Some(bracket) => *bracket = b',',
            None => {
                self.0.reserve(1024);
                self.0.push(b'[');
            }
        }
        // Only a map whose keys are not strings can fail, and Berth has none.
        let _ = serde_json::to_writer(&mut self.0, edit);
        self.0.push(b']');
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
            let entry = pointer(path, Some(key));
            match value {
                Some(value) => self.add_at(entry, value),
                None => self.remove_at(entry),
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

    pub fn as_json(&self) -> &[u8] {
        if self.is_empty() { b"[]" } else { &self.0 }
    }

    pub fn operations(&self) -> serde_json::Result<json_patch::Patch> {
        serde_json::from_slice(self.as_json())
    }

    pub fn apply_to(&self, document: &mut Value) -> Result<(), PatchError> {
        Ok(json_patch::patch(document, &self.operations()?)?)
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

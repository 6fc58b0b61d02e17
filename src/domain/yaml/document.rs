//! One parsed document, which knows where each of its values stands.

use serde_json::Value;

use super::span::Spans;
use super::{Path, Span};

#[derive(Debug)]
pub struct Document {
    pub value: Value,
    /// Keys given twice in one map. The later value stands.
    pub repeated_keys: Vec<(String, Span)>,
    pub(super) spans: Spans,
}

impl Document {
    pub(super) fn flatten(mut self, each: &mut impl FnMut(Document)) {
        let kind = self.value["kind"].as_str().unwrap_or_default();
        let item_kind = kind
            .strip_suffix("List")
            .filter(|_| self.value["items"].is_array() || kind == "List");
        let Some(item_kind) = item_kind.map(String::from) else {
            if !self.value.is_null() {
                each(self);
            }
            return;
        };
        let api_version = self.value["apiVersion"].clone();
        let at = self
            .value
            .as_object()
            .and_then(|map| map.keys().position(|key| key == "items"));
        let spans = at
            .map(|at| self.spans.children.swap_remove(at).children)
            .unwrap_or_default();
        let Value::Array(items) = self.value["items"].take() else {
            return;
        };
        for (mut value, spans) in items.into_iter().zip(spans) {
            // The API server leaves these out of the items of a typed list.
            if let (Some(item), false) = (value.as_object_mut(), item_kind.is_empty()) {
                item.entry("apiVersion")
                    .or_insert_with(|| api_version.clone());
                item.entry("kind")
                    .or_insert_with(|| item_kind.clone().into());
            }
            Document {
                value,
                spans,
                repeated_keys: std::mem::take(&mut self.repeated_keys),
            }
            .flatten(each);
        }
    }

    /// The object's kind, or why this is not one Kubernetes object.
    pub fn kind(&self) -> Result<&str, String> {
        if let Some((_, span)) = self.repeated_keys.iter().find(|(key, _)| key == "kind") {
            return Err(format!(
                "`kind` is given again at line {}; put `---` between objects",
                span.line
            ));
        }
        let kind = self.value["kind"]
            .as_str()
            .filter(|_| self.value["apiVersion"].is_string());
        let kind =
            kind.ok_or("this is not a Kubernetes object, as it lacks `apiVersion` or `kind`")?;
        let is_word = kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_word
            .then_some(kind)
            .ok_or_else(|| format!("{kind:.60} is not a kind; use only ASCII letters and digits"))
    }

    /// Where `path` stands, or failing that its nearest parent. A map or list is shown by its key.
    pub fn locate(&self, path: &Path, at_key: bool) -> Span {
        let (mut value, mut spans) = (&self.value, &self.spans);
        for step in path.steps() {
            match step
                .enter(value)
                .and_then(|(index, child)| Some((child, spans.children.get(index)?)))
            {
                Some(child) => (value, spans) = child,
                None => return spans.key.unwrap_or(spans.value),
            }
        }
        let by_key = at_key || value.is_object() || value.is_array() || value.is_null();
        spans.key.filter(|_| by_key).unwrap_or(spans.value)
    }
}

//! One parsed document, which knows where each of its values stands.

use anyhow::{bail, ensure};
use serde_json::Value;

use super::span::Spans;
use super::{Path, Span};

#[derive(Debug, Clone)]
pub struct Document {
    pub value: Value,
    /// Keys given twice in one map. The later value stands.
    pub repeated_keys: Vec<(String, Span)>,
    pub(super) spans: Spans,
}

impl Document {
    /// Calls `each` with this document, or with its items if it is a list.
    pub(super) fn flatten(mut self, each: &mut impl FnMut(Document)) {
        let kind = self.value["kind"].as_str().unwrap_or_default();
        let is_list = self
            .value
            .get("items")
            .is_some_and(|items| items.is_array() || items.is_null())
            || kind == "List";
        let item_kind = match kind.strip_suffix("List") {
            Some(item_kind) if is_list => item_kind.to_owned(),
            _ if self.value.is_null() => return,
            _ => {
                each(self);
                return;
            }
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
            if !item_kind.is_empty()
                && let Some(item) = value.as_object_mut()
            {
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
    pub fn kind(&self) -> anyhow::Result<&str> {
        if let Some((_, span)) = self.repeated_keys.iter().find(|(key, _)| key == "kind") {
            let line = span.line;
            bail!("`kind` is given again at line {line}; put `---` between objects");
        }
        let (Value::String(_), Value::String(kind)) =
            (&self.value["apiVersion"], &self.value["kind"])
        else {
            bail!("this is not a Kubernetes object, as it lacks `apiVersion` or `kind`");
        };
        ensure!(
            kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'),
            "{kind:.60} is not a kind; use only ASCII letters and digits"
        );
        Ok(kind)
    }

    /// Where `path` stands, or failing that its nearest parent. A map or list is shown by its key.
    pub fn locate(&self, path: &Path, at_key: bool) -> Span {
        let mut value = &self.value;
        let mut spans = &self.spans;
        for step in path.steps() {
            if let Some((index, child)) = step.enter(value)
                && let Some(child_spans) = spans.children.get(index)
            {
                value = child;
                spans = child_spans;
            } else {
                return spans.key.unwrap_or(spans.value);
            }
        }
        let by_key = at_key || value.is_object() || value.is_array() || value.is_null();
        match spans.key {
            Some(key) if by_key => key,
            _ => spans.value,
        }
    }
}

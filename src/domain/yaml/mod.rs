//! Bytes to documents with positions, read as kubectl reads them.

mod builder;
mod path;
mod scalar;

use serde_json::Value;

pub use path::Path;

/// Where something stands in the text. Offsets are bytes, and lines count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub line: usize,
}

/// Positions for a value, with a child for each of its entries, in order.
#[derive(Clone, Debug, Default)]
struct Spans {
    key: Option<Span>,
    value: Span,
    children: Vec<Spans>,
}

#[derive(Debug)]
pub struct Document {
    pub value: Value,
    /// Keys given twice in one map. The later value stands.
    pub repeated_keys: Vec<(String, Span)>,
    spans: Spans,
}

#[derive(Debug, thiserror::Error)]
#[error("line {}: {message}; {fix}", span.line)]
pub struct YamlError {
    pub span: Span,
    pub message: String,
    pub fix: &'static str,
}

/// A file's name and content.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl SourceFile {
    /// The text, and an error if some of it is not text.
    pub fn decode(&self) -> (std::borrow::Cow<'_, str>, Option<YamlError>) {
        let (mut text, _, malformed) = encoding_rs::UTF_8.decode(&self.bytes);
        // Files that were joined with `cat` each keep their byte order mark.
        if text.contains("\n\u{feff}") {
            text = text.replace("\n\u{feff}", "\n").into();
        }
        let error = text
            .find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER))
            .map(|start| YamlError {
                span: Span {
                    start,
                    end: start,
                    line: text[..start].matches('\n').count() + 1,
                },
                message: "this is not UTF-8, nor UTF-16 with a byte order mark".into(),
                fix: "save the file as UTF-8",
            });
        (text, error)
    }
}

/// Calls `each` for every object in `text`, one document in memory at a time. Empty documents are
/// passed over, and a list gives its items.
pub fn read(text: &str, mut each: impl FnMut(Document)) -> Result<(), YamlError> {
    for (offset, line, part) in json_values(text).unwrap_or_else(|| vec![(0, 0, text)]) {
        builder::parse(part, offset, line, &mut |document| {
            document.flatten(&mut each)
        })?;
    }
    Ok(())
}

/// Calls `each` with every object of `sources` and its `file:line`. What can't be read, and what
/// `each` refuses, goes into `errors` with that place.
pub fn read_objects(
    sources: &[SourceFile],
    errors: &mut Vec<String>,
    mut each: impl FnMut(&Document, &str) -> Result<(), String>,
) {
    for source in sources {
        let (text, undecodable) = source.decode();
        let take = |document: Document| {
            let origin = format!(
                "{}:{}",
                source.name,
                document.locate(&Path::default(), false).line
            );
            errors.extend(
                each(&document, &origin)
                    .err()
                    .map(|error| format!("{origin}: {error}")),
            );
        };
        if let Some(error) = undecodable.or_else(|| read(&text, take).err()) {
            errors.push(format!(
                "{}:{}: {}; {}",
                source.name, error.span.line, error.message, error.fix
            ));
        }
    }
}

/// Splits JSON values that follow each other, as `jq` prints them. YAML would want `---` between.
fn json_values(text: &str) -> Option<Vec<(usize, usize, &str)>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let (mut parts, mut start, mut line) = (Vec::new(), 0, 0);
    text.trim_start().starts_with('{').then_some(())?;
    while let Some(value) = values.next() {
        value.ok()?;
        let part = &text[start..values.byte_offset()];
        parts.push((start, line, part));
        line += part.matches('\n').count();
        start = values.byte_offset();
    }
    Some(parts)
}

impl Document {
    fn flatten(mut self, each: &mut impl FnMut(Document)) {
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

/// YAML that kubectl reads back as `value`.
pub fn write(value: &impl serde::Serialize) -> Result<String, serde_saphyr::SerializeError> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.prefer_block_scalars = false;
    serde_saphyr::to_string_with_options(value, options)
}

#[cfg(test)]
mod tests;

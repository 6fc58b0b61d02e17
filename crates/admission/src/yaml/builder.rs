//! Parser events to a tree, with anchors and merge keys, and limits on what aliases expand to.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self as parser, Event, ScalarStyle};

use super::span::Spans;
use super::{Document, Span, YamlError, scalar};

const MAX_DEPTH: usize = 100;
/// About what a node takes in memory, apart from its text.
const NODE_BYTES: usize = 200;
/// Anchors and aliases may copy this much, and `COPY_FACTOR` more for each byte of the file.
const COPY_ALLOWANCE: usize = 16 << 20;
const COPY_FACTOR: usize = 100;
/// The memory that one object may take. No API server would store a hundredth of that.
const MAX_OBJECT_BYTES: usize = 256 << 20;

#[derive(Clone)]
struct Subtree {
    value: Value,
    spans: Spans,
    bytes: usize,
    depth: usize,
}

/// A map or list that has begun and not yet ended.
struct Unfinished {
    node: Subtree,
    anchor: usize,
    key: Option<(String, Span)>,
    places: HashMap<String, KeyPlace>,
}

struct KeyPlace {
    /// Among `node.spans.children`.
    index: usize,
    /// Whether the key came from a `<<`, so that the map may still give it itself.
    merged: bool,
}

#[derive(Default)]
struct Builder {
    open: Vec<Unfinished>,
    anchors: HashMap<usize, Subtree>,
    repeated_keys: Vec<(String, Span)>,
    copy_budget: usize,
}

/// Parses `text`, which begins `offset` bytes and `lines` lines into its file.
pub fn parse(
    text: &str,
    offset: usize,
    lines: usize,
    each: &mut dyn FnMut(Document),
) -> Result<(), YamlError> {
    let span_of = |start: &parser::Marker, end: &parser::Marker| Span {
        start: offset + start.byte_offset().unwrap_or(0),
        end: offset + end.byte_offset().unwrap_or(0),
        line: lines + start.line(),
    };
    let mut options = parser::Options::default();
    options.set_emit_comments(false);
    let copy_budget = COPY_ALLOWANCE.saturating_add(text.len().saturating_mul(COPY_FACTOR));
    let mut builder = Builder {
        copy_budget,
        ..Builder::default()
    };
    for event in parser::Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| YamlError {
            span: span_of(error.marker(), error.marker()),
            message: format!("this is not valid YAML: {}", error.info()),
            fix: syntax_fix(text, error.marker().line()),
        })?;
        if let Some(root) = builder.accept(event, span_of(&span.start, &span.end))? {
            if builder.open.is_empty() {
                builder.anchors.clear();
            }
            let repeated_keys = std::mem::take(&mut builder.repeated_keys);
            each(Document {
                value: root.value,
                spans: root.spans,
                repeated_keys,
            });
        }
    }
    Ok(())
}

const RENDER_FIRST: &str = "if this is a Helm template, render it first with `helm template`";

/// Guesses the cause from the line at fault and the one before.
fn syntax_fix(text: &str, line: usize) -> &'static str {
    let lines: String = text
        .lines()
        .take(line)
        .skip(line.saturating_sub(2))
        .collect();
    if lines.contains("{{") {
        RENDER_FIRST
    } else if lines.contains("```") {
        "remove the Markdown fence"
    } else if lines.contains('\t') {
        "indent with spaces, not tabs"
    } else if lines.contains('\u{a0}') {
        "replace the no-break spaces on this line or the one before with plain ones"
    } else {
        "check the indentation, quotes and brackets on this line and the one before"
    }
}

impl Builder {
    /// Takes one event, and gives a document or an item of a List when that completes one.
    fn accept(&mut self, event: Event<'_>, span: Span) -> Result<Option<Subtree>, YamlError> {
        let leaf = |value: Value, text_bytes: usize| Subtree {
            value,
            spans: Spans {
                value: span,
                ..Spans::default()
            },
            bytes: NODE_BYTES + text_bytes,
            depth: 0,
        };
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let typed = match tag.as_ref().and_then(|tag| tag.core_suffix()) {
                    Some(suffix) => suffix != "str",
                    None => matches!(style, ScalarStyle::Plain { .. }),
                };
                let bytes = value.len();
                let value = if typed {
                    scalar::resolve(&value)
                } else {
                    value.into_owned().into()
                };
                self.finish(leaf(value, bytes), anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(bytes) = self.anchors.get(&anchor_id).map(|node| node.bytes) else {
                    let message = "this alias refers to itself, or to another document".into();
                    return Err(YamlError {
                        span,
                        message,
                        fix: "define the anchor earlier in the same document",
                    });
                };
                self.charge(bytes, span)?;
                self.finish(self.anchors[&anchor_id].clone(), 0)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(leaf(Value::Array(Vec::new()), 0), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(leaf(Value::Object(Map::new()), 0), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(open) => self.finish(open.node, open.anchor),
                None => Ok(None),
            },
            _ => Ok(None),
        }
    }

    fn charge(&mut self, bytes: usize, span: Span) -> Result<(), YamlError> {
        self.copy_budget = self
            .copy_budget
            .checked_sub(bytes)
            .ok_or_else(|| YamlError {
                span,
                message: "aliases expand to far more than the file holds".into(),
                fix: "use fewer aliases of aliases",
            })?;
        Ok(())
    }

    fn check_depth(&self, node: &Subtree) -> Result<(), YamlError> {
        if self.open.len() + node.depth <= MAX_DEPTH {
            return Ok(());
        }
        let message = format!("this is nested more than {MAX_DEPTH} levels deep");
        Err(YamlError {
            span: node.spans.value,
            message,
            fix: "check for brackets that are never closed",
        })
    }

    fn begin(&mut self, node: Subtree, anchor: usize) -> Result<Option<Subtree>, YamlError> {
        self.check_depth(&node)?;
        self.open.push(Unfinished {
            node,
            anchor,
            key: None,
            places: HashMap::new(),
        });
        Ok(None)
    }

    /// Such an item is handed on by itself, so that memory follows the largest object and not the List.
    fn is_listed_object(&self, value: &Value) -> bool {
        let [root, items] = &self.open[..] else {
            return false;
        };
        // kubectl prints a List's kind after its items.
        let is_list = root.node.value["kind"]
            .as_str()
            .is_none_or(|kind| kind.ends_with("List"));
        is_list
            && root.key.as_ref().is_some_and(|(key, _)| key == "items")
            && items.node.value.as_array().is_some_and(Vec::is_empty)
            && value["kind"].is_string()
            && value["apiVersion"].is_string()
    }

    fn finish(&mut self, mut node: Subtree, anchor: usize) -> Result<Option<Subtree>, YamlError> {
        self.check_depth(&node)?;
        if anchor != 0 {
            self.charge(node.bytes, node.spans.value)?;
            self.anchors.insert(anchor, node.clone());
        }
        if self.is_listed_object(&node.value) {
            return Ok(Some(node));
        }
        let Some(parent) = self.open.last_mut() else {
            return Ok(Some(node));
        };
        parent.node.bytes += node.bytes;
        if parent.node.bytes > MAX_OBJECT_BYTES {
            return Err(YamlError {
                span: parent.node.spans.value,
                message: "this object is far larger than any that Kubernetes stores".into(),
                fix: "if it is a list, give each item its `apiVersion` and `kind`, as `kubectl get` does",
            });
        }
        parent.node.depth = parent.node.depth.max(node.depth + 1);
        if let Value::Array(items) = &mut parent.node.value {
            items.push(node.value);
            parent.node.spans.children.push(node.spans);
            return Ok(None);
        }
        match parent.key.take() {
            None => parent.key = Some((key_text(node.value, node.spans.value)?, node.spans.value)),
            Some((key, span)) if key == "<<" => parent.merge(node.value, node.spans, span)?,
            Some((key, span)) => {
                node.spans.key = Some(span);
                if parent.places.get(&key).is_some_and(|place| !place.merged) {
                    self.repeated_keys.push((key.clone(), span));
                }
                parent.set(key, node.value, node.spans, false);
            }
        }
        Ok(None)
    }
}

fn key_text(key: Value, span: Span) -> Result<String, YamlError> {
    match key {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Object(_) => Err(YamlError {
            span,
            message: "a map or a list stands where a key should".into(),
            fix: RENDER_FIRST,
        }),
        other => Ok(other.to_string()),
    }
}

impl Unfinished {
    fn set(&mut self, key: String, value: Value, spans: Spans, merged: bool) {
        let children = &mut self.node.spans.children;
        let index = self
            .places
            .get(&key)
            .map_or(children.len(), |place| place.index);
        match children.get_mut(index) {
            Some(child) => *child = spans,
            None => children.push(spans),
        }
        self.places.insert(key.clone(), KeyPlace { index, merged });
        if let Value::Object(map) = &mut self.node.value {
            map.insert(key, value);
        }
    }

    /// As in kubectl, it overrides the keys before it, and of several maps the first wins.
    fn merge(&mut self, value: Value, spans: Spans, at: Span) -> Result<(), YamlError> {
        match value {
            Value::Object(map) => {
                for ((key, value), spans) in map.into_iter().zip(spans.children) {
                    self.set(key, value, spans, true);
                }
                Ok(())
            }
            Value::Array(maps) => {
                for (value, spans) in maps.into_iter().zip(spans.children).rev() {
                    self.merge(value, spans, at)?;
                }
                Ok(())
            }
            _ => Err(YamlError {
                span: at,
                message: "`<<` can merge only maps".into(),
                fix: "give it an alias of a map",
            }),
        }
    }
}

//! Writes values as CEL. Users' text gets into an expression only through `quoted`.

use std::fmt::Write;

/// The API server takes 100,000 characters in one expression.
const CHUNK_BYTES: usize = 50_000;
const INLINE_BYTES: usize = 8_000;

/// A string literal, in ASCII alone.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from("\"");
    for c in text.chars() {
        match c {
            '"' | '\\' => literal.extend(['\\', c]),
            ' '..='~' => literal.push(c),
            _ => drop(write!(literal, "\\U{:08x}", u32::from(c))),
        }
    }
    literal + "\""
}

/// A map whose values may differ in type, which a literal allows only under `dyn`.
pub(super) fn record(fields: &[(&str, String)]) -> String {
    let fields = fields
        .iter()
        .map(|(name, value)| format!("{}: dyn({value})", quoted(name)));
    format!("{{{}}}", Vec::from_iter(fields).join(", "))
}

/// A policy's variables, by name. Each may use those before it.
#[derive(Default)]
pub(super) struct Variables(pub Vec<(String, String)>);

impl Variables {
    pub fn define(&mut self, name: &str, expression: String) {
        self.0.push((name.into(), expression));
    }

    pub fn strings<'s>(&mut self, items: impl IntoIterator<Item = &'s String>) -> String {
        self.list(items.into_iter().map(|item| quoted(item)).collect())
    }

    /// A long list is spread over variables of its own.
    pub fn list(&mut self, items: Vec<String>) -> String {
        if items.iter().map(String::len).sum::<usize>() <= INLINE_BYTES {
            return format!("[{}]", items.join(","));
        }
        let mut chunks: Vec<String> = Vec::new();
        for item in items {
            match chunks.last_mut() {
                Some(chunk) if chunk.len() + item.len() < CHUNK_BYTES => chunk.extend([",", &item]),
                _ => chunks.push(item),
            }
        }
        let parts = chunks.iter().map(|chunk| self.hold(format!("[{chunk}]")));
        Vec::from_iter(parts).join(" + ")
    }

    /// Most nodes' hostnames are their names, so the same list comes twice.
    fn hold(&mut self, expression: String) -> String {
        if let Some((name, _)) = self.0.iter().find(|(_, held)| *held == expression) {
            return format!("variables.{name}");
        }
        let name = format!("part{}", self.0.len());
        self.define(&name, expression);
        format!("variables.{name}")
    }
}

//! A problem tied to its place in a file, and how it is shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

use super::Severity;
use crate::wording::{printable, steers_display};
use crate::yaml::Span;

/// How much of a long line is shown on each side of the fault.
const CONTEXT_BYTES: usize = 160;

#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    pub line: usize,
    pub field: String,
    pub message: String,
    pub fix: String,
    pub excerpt: String,
    #[serde(skip)]
    highlight: Range<usize>,
}

impl Diagnostic {
    /// An error at `span` of `text`.
    pub(super) fn at(file: &str, text: &str, span: Span, message: String, fix: String) -> Self {
        let start = text.floor_char_boundary(span.start);
        let before = &text[text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start];
        let before = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let after = &text[start..text.floor_char_boundary(start + CONTEXT_BYTES)];
        let after = after.split(['\n', '\r']).next().unwrap_or_default();
        let length = if span.end > start {
            after.floor_char_boundary(span.end - start)
        } else {
            after.len()
        };
        // Blanks of the same length keep the highlight in place.
        let blank = |c: char| {
            if steers_display(c) {
                " ".repeat(c.len_utf8())
            } else {
                c.to_string()
            }
        };
        Self {
            severity: Severity::Error,
            file: file.into(),
            line: span.line.max(1),
            field: String::new(),
            message,
            fix,
            excerpt: before.chars().chain(after.chars()).map(blank).collect(),
            highlight: before.len()..before.len() + length,
        }
    }

    /// As a compiler would show it, with ANSI colours.
    pub fn render(&self) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let label = Some(printable(&self.field)).filter(|field| !field.is_empty());
        let snippet = Snippet::source(&self.excerpt)
            .line_start(self.line)
            .path(printable(&self.file))
            .annotation(
                AnnotationKind::Primary
                    .span(self.highlight.clone())
                    .label(label),
            );
        let title = level.primary_title(printable(&self.message));
        Renderer::styled().render(&[title
            .element(snippet)
            .element(Level::HELP.message(printable(&self.fix)))])
    }
}

/// On one line, for logs.
impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&printable(&format!(
            "{}:{}: {} ({})",
            self.file, self.line, self.message, self.fix
        )))
    }
}

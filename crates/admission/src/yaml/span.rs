//! Places in a text, and a fault at one.

/// Where something stands in the text. Offsets are bytes, and lines count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub line: usize,
}

/// Positions for a value, with a child for each of its entries, in order.
#[derive(Clone, Debug, Default)]
pub(super) struct Spans {
    pub key: Option<Span>,
    pub value: Span,
    pub children: Vec<Spans>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {}: {message}; {fix}", span.line)]
pub struct YamlError {
    pub span: Span,
    pub message: String,
    pub fix: &'static str,
}

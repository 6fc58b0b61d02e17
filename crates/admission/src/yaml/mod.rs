//! Bytes to documents with positions, read as kubectl reads them.

mod builder;
mod document;
mod path;
mod read;
mod scalar;
mod source;
mod span;
mod write;

pub use document::Document;
pub use path::Path;
pub use read::{read, read_objects};
pub use source::SourceFile;
pub use span::{Span, YamlError};
pub use write::write;

#[cfg(test)]
mod tests;

//! A file's bytes, and the text that they hold.

use super::{Span, YamlError};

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

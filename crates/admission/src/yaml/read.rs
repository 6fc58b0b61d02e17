//! Text to the objects in it, one at a time.

use std::fmt::Display;

use super::{Document, Path, SourceFile, YamlError, builder};

/// Calls `each` for every object in `text`, one document in memory at a time. Empty documents are
/// passed over, and a list gives its items.
pub fn read(text: &str, mut each: impl FnMut(Document)) -> Result<(), YamlError> {
    let whole = Segment {
        text,
        offset: 0,
        lines_before: 0,
    };
    for part in json_values(text).unwrap_or_else(|| vec![whole]) {
        builder::parse(part.text, part.offset, part.lines_before, &mut |document| {
            document.flatten(&mut each)
        })?;
    }
    Ok(())
}

/// Calls `each` with every object of `sources` and its `file:line`. What can't be read, and what
/// `each` refuses, goes into `errors` with that place.
pub fn read_objects<E: Display>(
    sources: &[SourceFile],
    errors: &mut Vec<String>,
    mut each: impl FnMut(&Document, &str) -> Result<(), E>,
) {
    for source in sources {
        let (text, undecodable) = source.decode();
        let take = |document: Document| {
            let origin = format!(
                "{}:{}",
                source.name,
                document.locate(&Path::default(), false).line
            );
            if let Err(error) = each(&document, &origin) {
                errors.push(format!("{origin}: {error}"));
            }
        };
        if let Some(error) = undecodable.or_else(|| read(&text, take).err()) {
            errors.push(format!(
                "{}:{}: {}; {}",
                source.name, error.span.line, error.message, error.fix
            ));
        }
    }
}

/// A stretch of a file that is parsed by itself.
struct Segment<'a> {
    text: &'a str,
    offset: usize,
    lines_before: usize,
}

/// Splits JSON values that follow each other, as `jq` prints them. YAML would want `---` between.
fn json_values(whole: &str) -> Option<Vec<Segment<'_>>> {
    if !whole.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(whole).into_iter::<serde::de::IgnoredAny>();
    let mut parts = Vec::new();
    let mut offset = 0;
    let mut lines_before = 0;
    while let Some(value) = values.next() {
        if value.is_err() {
            return None;
        }
        let text = &whole[offset..values.byte_offset()];
        parts.push(Segment {
            text,
            offset,
            lines_before,
        });
        lines_before += text.matches('\n').count();
        offset = values.byte_offset();
    }
    Some(parts)
}

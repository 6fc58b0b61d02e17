//! Text to the objects in it, one at a time.

use super::{Document, Path, SourceFile, YamlError, builder};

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

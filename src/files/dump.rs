//! Reads a dump of a cluster: JSON as a stream, and YAML whole.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use berth_admission::yaml::{self, SourceFile};
use berth_forecast::dump::Dump;
use berth_forecast::dump::stream::Objects;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeSeed;

use super::sources::{self, unreadable};
use super::without_logs::WithoutLogs;

const MAX_JSON_BYTES: u64 = 16 << 30;

/// `watch` wraps each file's bytes, to show progress.
pub fn read_dump(
    paths: &[PathBuf],
    watch: impl Fn(Box<dyn Read>) -> Box<dyn Read>,
) -> anyhow::Result<Dump> {
    let mut dump = Dump::default();
    for path in sources::find_all(paths)? {
        let read =
            sources::open(&path).and_then(|bytes| read_dump_file(&path, watch(bytes), &mut dump));
        read.map_err(|cause| unreadable(&path, cause))?;
        dump.end_file(&sources::name(&path));
    }
    Ok(dump)
}

pub fn read_dump_file(path: &Path, bytes: impl Read, dump: &mut Dump) -> io::Result<()> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    let mut decoded = BufReader::with_capacity(1 << 16, decoded.take(MAX_JSON_BYTES));
    let is_json = matches!(decoded.fill_buf()?.trim_ascii_start(), [b'{' | b'[', ..])
        && !sources::has_extension(path, &["yaml", "yml"]);
    let text = BufReader::with_capacity(1 << 16, WithoutLogs::new(&mut decoded));
    if !is_json {
        return read_yaml(text, dump);
    }
    let result = read_json(text, dump);
    if decoded.get_ref().limit() == 0 {
        return Err(io::Error::other(format!(
            "it is over {} GiB; split it by namespace",
            MAX_JSON_BYTES >> 30
        )));
    }
    result
}

/// Several values may follow each other, as `jq` prints them.
/// It takes the reader whole, as only then is each byte read with no call.
fn read_json(text: BufReader<impl Read>, dump: &mut Dump) -> io::Result<()> {
    let mut values = serde_json::Deserializer::from_reader(text);
    while values.end().is_err() {
        match Objects(dump).deserialize(&mut values) {
            Ok(()) => {}
            Err(error) if error.is_eof() => {
                return Err(io::Error::other(format!(
                    "it is truncated, at line {}; make the dump again",
                    error.line()
                )));
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn read_yaml(text: impl Read, dump: &mut Dump) -> io::Result<()> {
    let source = SourceFile {
        name: "line".into(),
        bytes: sources::read_bytes(text)?,
    };
    // kubectl ends a List with its kind, so one that is cut short may still be good YAML.
    let mut errors = Vec::new();
    yaml::read_objects(&[source], &mut errors, |document, _| {
        if document.value.get("items").is_some() {
            return Err("it is truncated, as its List has no kind; make the dump again".into());
        }
        dump.add(document.value.clone())
            .map_err(|error| error.to_string())
    });
    match errors.into_iter().next() {
        Some(error) => Err(io::Error::other(error.replacen("line:", "line ", 1))),
        None => Ok(()),
    }
}

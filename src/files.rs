//! Reading files, folders and standard input.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::domain::yaml::SourceFile;

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("can't read {}: {cause}", path.display())]
pub struct ReadError {
    path: PathBuf,
    cause: io::Error,
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn at<T>(path: &Path, result: io::Result<T>) -> Result<T, ReadError> {
    result.map_err(|cause| ReadError {
        path: path.into(),
        cause,
    })
}

pub fn read_file(path: &Path) -> Result<SourceFile, ReadError> {
    let (name, reader): (String, Box<dyn Read>) = if is_stdin(path) {
        ("<stdin>".into(), Box::new(io::stdin()))
    } else {
        (
            path.display().to_string(),
            Box::new(at(path, fs::File::open(path))?),
        )
    };
    let mut bytes = Vec::new();
    if at(
        path,
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes),
    )? as u64
        > MAX_FILE_BYTES
    {
        return at(
            path,
            Err(io::Error::other(format!(
                "it is over {} MiB; split it",
                MAX_FILE_BYTES >> 20
            ))),
        );
    }
    Ok(SourceFile { name, bytes })
}

/// Each file once, however often it is named. A folder gives the YAML and JSON files below it.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<SourceFile>, ReadError> {
    let (mut seen, mut sources) = (BTreeSet::new(), Vec::new());
    for path in paths {
        let before = seen.len();
        visit(path, &mut seen, &mut sources)?;
        if seen.len() == before + 1 && !is_stdin(path) && path.is_dir() {
            return at(
                path,
                Err(io::Error::other(
                    "the folder has no .yaml, .yml or .json file",
                )),
            );
        }
    }
    Ok(sources)
}

fn visit(
    path: &Path,
    seen: &mut BTreeSet<PathBuf>,
    sources: &mut Vec<SourceFile>,
) -> Result<(), ReadError> {
    // A pipe from the shell has no canonical path.
    if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
        return Ok(());
    }
    if is_stdin(path) || !path.is_dir() {
        sources.push(read_file(path)?);
        return Ok(());
    }
    let entries = at(path, fs::read_dir(path))?.map(|entry| entry.map(|entry| entry.path()));
    let mut entries: Vec<PathBuf> = at(path, entries.collect())?;
    entries.sort();
    for entry in entries {
        // Hidden names are editors' scratch files, and the versions inside a mounted ConfigMap.
        let hidden = entry
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let wanted = entry.extension().is_some_and(|found| {
            ["yaml", "yml", "json"]
                .iter()
                .any(|e| found.eq_ignore_ascii_case(e))
        });
        if !hidden && (wanted || entry.is_dir()) {
            visit(&entry, seen, sources)?;
        }
    }
    Ok(())
}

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

impl ReadError {
    fn new(path: &Path, cause: io::Error) -> Self {
        Self {
            path: path.into(),
            cause,
        }
    }
}

pub fn read_file(path: &Path) -> Result<SourceFile, ReadError> {
    let name = if is_stdin(path) {
        "<stdin>".into()
    } else {
        path.display().to_string()
    };
    let bytes = read_bytes(path).map_err(|cause| ReadError::new(path, cause))?;
    Ok(SourceFile { name, bytes })
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        Box::new(fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("it is over {} MiB; split it", MAX_FILE_BYTES >> 20);
        return Err(io::Error::other(message));
    }
    Ok(bytes)
}

/// Each file once, however often it is named. A folder gives the YAML and JSON files below it.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<SourceFile>, ReadError> {
    let mut seen = BTreeSet::new();
    let mut sources = Vec::new();
    for path in paths {
        let before = seen.len();
        visit(path, &mut seen, &mut sources)?;
        if seen.len() == before + 1 && !is_stdin(path) && path.is_dir() {
            let cause = io::Error::other("the folder has no .yaml, .yml or .json file");
            return Err(ReadError::new(path, cause));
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
    let entries = sorted_entries(path).map_err(|cause| ReadError::new(path, cause))?;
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

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        entries.push(entry?.path());
    }
    entries.sort();
    Ok(entries)
}

//! Finds the files that paths name, and reads one whole.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use berth_admission::yaml::SourceFile;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn unreadable(path: &Path, cause: impl Display) -> anyhow::Error {
    anyhow::anyhow!("can't read {}: {cause}", path.display())
}

pub fn read_file(path: &Path) -> anyhow::Result<SourceFile> {
    let bytes = open(path)
        .and_then(read_bytes)
        .map_err(|cause| unreadable(path, cause))?;
    Ok(SourceFile {
        name: name(path),
        bytes,
    })
}

pub(super) fn name(path: &Path) -> String {
    if is_stdin(path) {
        "<stdin>".into()
    } else {
        path.display().to_string()
    }
}

pub(super) fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(fs::File::open(path)?))
}

pub(super) fn read_bytes(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("it is over {} MiB; split it", MAX_FILE_BYTES >> 20);
        return Err(io::Error::other(message));
    }
    Ok(bytes)
}

pub fn read_all(paths: &[PathBuf]) -> anyhow::Result<Vec<SourceFile>> {
    find_all(paths)?
        .iter()
        .map(|path| read_file(path))
        .collect()
}

/// The same, unless they are Kustomize's input, which may come out in another namespace or with other labels.
pub fn read_manifests(paths: &[PathBuf]) -> anyhow::Result<Vec<SourceFile>> {
    const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    for file in find_all(paths)? {
        let folder = file.parent().unwrap_or(&file);
        let was_named =
            paths.contains(&file) && !KUSTOMIZATIONS.iter().any(|name| file.ends_with(name));
        if !was_named
            && KUSTOMIZATIONS
                .iter()
                .any(|name| folder.join(name).is_file())
        {
            let advice = format!(
                "it has a kustomization, so only its build says what would run; pipe that in: kubectl kustomize {} | berth explain -f - ...",
                folder.display()
            );
            return Err(unreadable(folder, advice));
        }
    }
    read_all(paths)
}

/// Each file once, however often it is named. A folder gives the YAML and JSON files below it.
pub(super) fn find_all(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut seen = BTreeSet::new();
    let mut files = Vec::new();
    for path in paths {
        if !visit(path, &mut seen, &mut files)? {
            let cause = "the folder has no .yaml, .yml or .json file";
            return Err(unreadable(path, cause));
        }
    }
    Ok(files)
}

/// Says whether there is a file at or below `path`.
fn visit(
    path: &Path,
    seen: &mut BTreeSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> anyhow::Result<bool> {
    // A pipe from the shell has no canonical path.
    if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
        return Ok(true);
    }
    if is_stdin(path) || !path.is_dir() {
        files.push(path.into());
        return Ok(true);
    }
    let entries = sorted_entries(path).map_err(|cause| unreadable(path, cause))?;
    let mut any = false;
    for entry in entries {
        // Hidden names are editors' scratch files, and the versions inside a mounted ConfigMap.
        let hidden = entry
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if !hidden && (has_extension(&entry, &["yaml", "yml", "json"]) || entry.is_dir()) {
            any |= visit(&entry, seen, files)?;
        }
    }
    Ok(any)
}

pub(super) fn has_extension(path: &Path, known: &[&str]) -> bool {
    let found = path.extension().unwrap_or_default();
    known
        .iter()
        .any(|extension| found.eq_ignore_ascii_case(extension))
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        entries.push(entry?.path());
    }
    entries.sort();
    Ok(entries)
}

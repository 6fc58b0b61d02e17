//! A crate's files, and which of them a path leads to.

use std::collections::{BTreeMap, BTreeSet};

use super::mentions::{Import, Mentions, Segments};

/// Re-exports that lead to each other would otherwise be followed for ever.
const MAX_HOPS: usize = 16;

pub struct File {
    /// From `src/`.
    pub name: String,
    /// Begins with `crate`.
    pub module: Segments,
    pub mentions: Mentions,
}

pub struct Tree(BTreeMap<Segments, File>);

fn joined(start: &[String], rest: &[String]) -> Segments {
    [start, rest].concat()
}

impl File {
    /// The top-level module that it belongs to. `lib.rs` has none.
    pub fn layer(&self) -> Option<&str> {
        self.module.get(1).map(String::as_str)
    }

    fn import_of(&self, name: &str) -> Option<&Import> {
        self.mentions
            .imports
            .iter()
            .find(|import| import.name == name)
    }

    /// `path` as it would be written from outside: from `crate`, or from another crate's name.
    fn in_full(&self, path: &[String]) -> Segments {
        let mut path = path.to_vec();
        for _ in 0..MAX_HOPS {
            let first = &path[0];
            let is_child = self.mentions.children.contains(first) && path.len() > 1;
            match self.import_of(first) {
                // In `use anyhow::anyhow`, the first is the crate.
                Some(import)
                    if !is_child
                        && import.path != path
                        && (import.path[0] != *first || path.len() == 1) =>
                {
                    path = joined(&import.path, &path[1..])
                }
                _ => break,
            }
        }
        let mut full = Vec::new();
        if path[0] == "self"
            || path[0] == "super"
            || (self.mentions.children.contains(&path[0]) && path.len() > 1)
        {
            full = self.module.clone();
        }
        for name in path {
            if name == "super" {
                full.pop();
            } else if name != "self" {
                full.push(name);
            }
        }
        full
    }

    fn imported(&self, import: &Import) -> Segments {
        if self.mentions.children.contains(&import.path[0]) {
            return joined(&self.module, &import.path);
        }
        self.in_full(&import.path)
    }

    /// Every path that it uses, in full. To re-export something is not to use it.
    fn used_paths(&self) -> BTreeSet<Segments> {
        let imports = self
            .mentions
            .imports
            .iter()
            .filter(|import| !import.is_reexport)
            .map(|import| self.imported(import));
        let inline = self.mentions.paths.iter().map(|path| self.in_full(path));
        imports.chain(inline).collect()
    }

    /// Every path that it uses or re-exports, in full.
    pub fn all_paths(&self) -> BTreeSet<Segments> {
        let mut paths = self.used_paths();
        paths.extend(
            self.mentions
                .imports
                .iter()
                .map(|import| self.imported(import)),
        );
        paths
    }
}

impl Tree {
    /// Follows the `mod` declarations from `lib.rs`. `read` takes a name from `src/`.
    pub fn read(read: impl Fn(&str) -> Option<String>) -> Self {
        let mut files = BTreeMap::new();
        let mut waiting = vec![vec!["crate".to_owned()]];
        while let Some(module) = waiting.pop() {
            let stem = module[1..].join("/");
            let candidates = if stem.is_empty() {
                vec!["lib.rs".to_owned()]
            } else {
                vec![format!("{stem}.rs"), format!("{stem}/mod.rs")]
            };
            let (text, name) = candidates
                .into_iter()
                .find_map(|name| Some((read(&name)?, name)))
                .unwrap_or_else(|| panic!("the module {stem} has no file"));
            let mentions = Mentions::of(&text).unwrap_or_else(|error| panic!("{name}: {error}"));
            for child in &mentions.children {
                waiting.push(joined(&module, std::slice::from_ref(child)));
            }
            files.insert(
                module.clone(),
                File {
                    name,
                    module,
                    mentions,
                },
            );
        }
        Self(files)
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.0.values()
    }

    pub fn layer<'t>(&'t self, name: &'t str) -> impl Iterator<Item = &'t File> {
        self.files().filter(move |file| file.layer() == Some(name))
    }

    /// The names of the other files that define what `file` uses.
    pub fn imported_by(&self, file: &File) -> BTreeSet<&str> {
        file.used_paths()
            .iter()
            .filter_map(|path| self.definer(path, MAX_HOPS))
            .map(|definer| definer.name.as_str())
            .filter(|name| *name != file.name)
            .collect()
    }

    /// None for a path into another crate.
    fn definer(&self, path: &[String], hops: usize) -> Option<&File> {
        let hops = hops.checked_sub(1)?;
        let mut file = self.0.get(path.get(..1)?)?;
        for (index, name) in path.iter().enumerate().skip(1) {
            let rest = &path[index + 1..];
            // A function may be re-exported under the name of its module.
            match (self.0.get(&path[..=index]), file.import_of(name)) {
                (Some(child), None) => file = child,
                (Some(child), Some(_)) if !rest.is_empty() => file = child,
                (_, Some(import)) => {
                    return self.definer(&joined(&file.imported(import), rest), hops);
                }
                (None, None) => return self.through_glob(file, name, hops).or(Some(file)),
            }
        }
        Some(file)
    }

    fn through_glob(&self, file: &File, name: &String, hops: usize) -> Option<&File> {
        file.mentions
            .imports
            .iter()
            .filter(|import| import.name == "*")
            .map(|glob| joined(&file.imported(glob), std::slice::from_ref(name)))
            .filter_map(|path| self.definer(&path, hops))
            .find(|definer| definer.mentions.definitions.contains(name))
    }
}

//! What is wrong with a resource, tied to the path of a field.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::yaml::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{path}: {message} ({fix})")]
pub struct Problem {
    pub severity: Severity,
    pub path: Path,
    /// Whether the fault is in the key rather than its value.
    pub at_key: bool,
    pub message: String,
    pub fix: String,
}

/// Collects problems, and holds back those that only follow from an earlier one.
#[derive(Default)]
pub struct Problems {
    found: Vec<Problem>,
    excused: BTreeSet<Path>,
}

impl Problems {
    fn add(&mut self, severity: Severity, path: &Path, at_key: bool, message: String, fix: String) {
        if !path
            .ancestors()
            .any(|ancestor| self.excused.contains(&ancestor))
        {
            self.found.push(Problem {
                severity,
                path: path.clone(),
                at_key,
                message,
                fix,
            });
        }
    }

    pub fn error(&mut self, path: &Path, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Error, path, false, message.into(), fix.into());
    }

    pub fn bad_key(&mut self, path: &Path, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Error, path, true, message.into(), fix.into());
    }

    pub fn warning(&mut self, path: &Path, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Warning, path, false, message.into(), fix.into());
    }

    /// An error after which nothing more can be said about `path`.
    pub fn malformed(&mut self, path: &Path, message: impl Into<String>, fix: impl Into<String>) {
        self.error(path, message, fix);
        self.excuse(path.clone());
    }

    pub fn count(&self) -> usize {
        self.found.len()
    }

    pub fn into_found(self) -> Vec<Problem> {
        self.found
    }

    pub fn excuse(&mut self, path: Path) {
        self.excused.insert(path);
    }

    /// Whether all of `path` was read, so that a rule about its parts together can be trusted.
    pub fn was_read_whole(&self, path: &Path) -> bool {
        let next = self.excused.range(path..).next();
        !next.is_some_and(|excused| excused.ancestors().any(|ancestor| ancestor == *path))
    }
}

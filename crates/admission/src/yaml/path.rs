//! The way from a document's root to one of its values.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PathStep {
    Key(String),
    Index(usize),
}

impl PathStep {
    /// The child of `value` that this names, and its place among its siblings.
    pub(super) fn enter<'v>(&self, value: &'v Value) -> Option<(usize, &'v Value)> {
        match self {
            Self::Key(key) => {
                let map = value.as_object()?;
                Some((map.keys().position(|name| name == key)?, map.get(key)?))
            }
            Self::Index(index) => Some((*index, value.get(index)?)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(Vec<PathStep>);

impl Path {
    pub fn root(key: &str) -> Self {
        Self::default().key(key)
    }

    pub fn key(&self, key: &str) -> Self {
        self.then(PathStep::Key(key.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(PathStep::Index(index))
    }

    fn then(&self, step: PathStep) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// This path and each that leads to it.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        (0..=self.0.len()).map(|length| Self(self.0[..length].to_vec()))
    }

    pub(super) fn steps(&self) -> &[PathStep] {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                PathStep::Index(index) => write!(f, "[{index}]")?,
                PathStep::Key(key) if !key.chars().all(|c| c.is_ascii_alphanumeric()) => {
                    write!(f, "[{key:?}]")?
                }
                PathStep::Key(key) if position == 0 => f.write_str(key)?,
                PathStep::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

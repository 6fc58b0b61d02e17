//! Owned label sets.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::capped_collections::Pairs;

/// The label that the API server puts on every namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

pub trait Labelled {
    fn label(&self, key: &str) -> Option<&str>;
}

/// A sorted slice rather than a tree, since the caches hold one for every namespace and node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels(Box<[(Box<str>, Box<str>)]>);

impl Labels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all_on(&self, object: &impl Labelled) -> bool {
        self.iter()
            .all(|(key, value)| object.label(key) == Some(value))
    }

    /// These labels as the API server would hold them on the namespace `name`.
    pub fn of_namespace(&self, name: &str) -> Self {
        self.iter().chain([(NAMESPACE_NAME, name)]).collect()
    }
}

/// A namespace, whose labels need not hold its name.
#[derive(Clone, Copy)]
pub struct NamedLabels<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
}

impl<'a> NamedLabels<'a> {
    pub fn new(name: &'a str, labels: Option<&'a Labels>) -> Self {
        static NONE: LazyLock<Labels> = LazyLock::new(Labels::default);
        Self {
            name,
            labels: labels.unwrap_or(&NONE),
        }
    }
}

impl Labelled for NamedLabels<'_> {
    fn label(&self, key: &str) -> Option<&str> {
        if key == NAMESPACE_NAME {
            Some(self.name)
        } else {
            self.labels.label(key)
        }
    }
}

impl Labelled for Labels {
    fn label(&self, key: &str) -> Option<&str> {
        let index = self
            .0
            .binary_search_by(|(name, _)| (**name).cmp(key))
            .ok()?;
        Some(&self.0[index].1)
    }
}

/// Of two values for one key, the later wins.
impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut sorted: Vec<(Box<str>, Box<str>)> =
            Vec::with_capacity(pairs.size_hint().1.unwrap_or(0));
        sorted.extend(pairs.map(|(key, value)| (key.into(), value.into())));
        sorted.reverse();
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        sorted.dedup_by(|a, b| a.0 == b.0);
        Self(sorted.into())
    }
}

impl From<&Pairs<'_>> for Labels {
    fn from(pairs: &Pairs<'_>) -> Self {
        pairs
            .iter()
            .map(|(key, value)| (&**key, &**value))
            .collect()
    }
}

impl From<Labels> for Pairs<'_> {
    fn from(labels: Labels) -> Self {
        let pairs = labels.0.into_iter();
        pairs
            .map(|(key, value)| (String::from(key).into(), String::from(value).into()))
            .collect()
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (key, value)) in self.iter().enumerate() {
            write!(f, "{}{key}={value}", if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from(&Pairs::deserialize(deserializer)?))
    }
}

impl Labelled for Pairs<'_> {
    fn label(&self, key: &str) -> Option<&str> {
        self.iter()
            .rfind(|(name, _)| *name == key)
            .map(|(_, value)| &**value)
    }
}

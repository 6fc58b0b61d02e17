//! Finds, among many selectors, the few that may match a set of labels.

use std::collections::HashMap;

use crate::model::{Labels, Selector};

/// A label that an object must have for a selector to match it.
#[derive(PartialEq, Eq, Hash)]
pub struct Anchor<'a> {
    key: &'a str,
    /// None if any value will do.
    values: Option<Vec<&'a str>>,
}

impl<'a> Anchor<'a> {
    pub fn one_of(key: &'a str, values: &'a [String]) -> Self {
        Self {
            key,
            values: Some(values.iter().map(String::as_str).collect()),
        }
    }

    pub fn of_labels(labels: &'a Labels) -> Vec<Self> {
        let anchor = |(key, value)| Self {
            key,
            values: Some(vec![value]),
        };
        labels.iter().map(anchor).collect()
    }

    pub fn of_selector(selector: &'a Selector) -> Vec<Self> {
        let mut anchors = Self::of_labels(&selector.match_labels);
        for requirement in &selector.match_expressions {
            let key = &requirement.key;
            match requirement.operator.as_str() {
                "In" => anchors.push(Self::one_of(key, &requirement.values)),
                "Exists" => anchors.push(Self { key, values: None }),
                _ => {}
            }
        }
        anchors
    }
}

#[derive(Debug, Default)]
struct KeyIndex {
    any_value: Vec<usize>,
    by_value: HashMap<String, Vec<usize>>,
}

#[derive(Debug, Default)]
pub struct LabelIndex {
    by_key: HashMap<String, KeyIndex>,
    unanchored: Vec<usize>,
}

impl LabelIndex {
    /// Takes the anchors of each selector, with the position to report it by.
    pub fn new(selectors: &[(usize, Vec<Anchor<'_>>)]) -> Self {
        let mut uses: HashMap<&Anchor<'_>, usize> = HashMap::new();
        for anchor in selectors.iter().flat_map(|(_, anchors)| anchors) {
            *uses.entry(anchor).or_default() += 1;
        }
        let mut index = Self::default();
        for (position, anchors) in selectors {
            // Of `env=prod` and `team=a`, the one that fewer selectors share leaves fewer to test.
            match anchors.iter().min_by_key(|anchor| uses[anchor]) {
                Some(rarest) => index.insert(*position, rarest),
                None => index.unanchored.push(*position),
            }
        }
        index
    }

    fn insert(&mut self, position: usize, anchor: &Anchor<'_>) {
        let index = self.by_key.entry(anchor.key.into()).or_default();
        let Some(values) = &anchor.values else {
            return index.any_value.push(position);
        };
        for value in values {
            let positions = index.by_value.entry(value.to_string()).or_default();
            positions.push(position);
        }
    }

    /// In rising order, the positions of all that match, and of some that don't.
    pub fn candidates<'a>(&self, labels: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<usize> {
        let mut found = self.unanchored.clone();
        for (key, value) in labels {
            if let Some(index) = self.by_key.get(key) {
                found.extend(&index.any_value);
                found.extend(index.by_value.get(value).into_iter().flatten());
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

//! Label selectors.

use std::cmp::Ordering;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capped_collections::or_default;
use super::{Labelled, Labels, schema};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    /// Labels that must all be present, with these values.
    #[schemars(with = "schema::LabelMap")]
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub match_labels: Labels,
    /// Requirements that must all hold.
    #[schemars(length(max = 16))]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, object: &impl Labelled) -> bool {
        self.match_labels.all_on(object)
            && self.match_expressions.iter().all(|r| r.holds_on(object))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let expressions = self.match_expressions.iter().map(|r| r.key.as_str());
        self.match_labels
            .iter()
            .map(|(key, _)| key)
            .chain(expressions)
    }
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
#[schemars(extend("required" = ["key", "operator"], "x-kubernetes-validations" = [{
    "rule": "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values; Exists and DoesNotExist take none",
}]))]
pub struct Requirement {
    /// The label's key.
    #[schemars(with = "schema::LabelKey")]
    pub key: String,
    /// How the label relates to the values.
    #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    pub operator: String,
    /// The values for In and NotIn.
    #[schemars(with = "Vec<schema::LabelValue>")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Requirement {
    pub fn new(key: &str, operator: &str, values: &[&str]) -> Self {
        Self {
            key: key.into(),
            operator: operator.into(),
            values: values.iter().map(ToString::to_string).collect(),
        }
    }

    /// One for each label.
    pub fn of_labels(labels: &Labels) -> Vec<Self> {
        let each = labels.iter();
        each.map(|(key, value)| Self::new(key, "In", &[value]))
            .collect()
    }

    pub fn holds_on(&self, object: &impl Labelled) -> bool {
        self.holds_for(object.label(&self.key))
    }

    /// `Gt` and `Lt` occur only in node affinity.
    pub fn holds_for(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|v| v == value));
        let against_bound = || {
            let label: i64 = value?.parse().ok()?;
            let bound: i64 = self.values.first()?.parse().ok()?;
            Some(label.cmp(&bound))
        };
        match self.operator.as_str() {
            "In" => listed(),
            "NotIn" => !listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => against_bound() == Some(Ordering::Greater),
            "Lt" => against_bound() == Some(Ordering::Less),
            _ => false,
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.key, self.operator)?;
        if !self.values.is_empty() {
            let values = self
                .values
                .iter()
                .map(|value| if value.is_empty() { "\"\"" } else { value });
            write!(f, " ({})", crate::wording::listed(values))?;
        }
        Ok(())
    }
}

//! The namespaces that no reservation touches: those that the chart leaves out, opted in or not.

use serde::{Deserialize, Serialize};

use crate::model::Selector;
use crate::model::labels::{NAMESPACE_NAME, NamedLabels};
use crate::model::selector::Requirement;
use crate::webhook_configuration::{ENABLED_LABEL, WebhookConfiguration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exclusions {
    /// Selects all the others.
    pub others: Selector,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
}

impl Exclusions {
    pub fn named(names: &[&str]) -> Self {
        let mut exclusions = Self::default();
        let others = Requirement::new(NAMESPACE_NAME, "NotIn", names);
        exclusions.others.match_expressions.push(others);
        exclusions
    }

    /// The chart's default stands in for an install that can't be seen.
    pub fn of(configuration: Option<&WebhookConfiguration>) -> Self {
        let entry = configuration.and_then(WebhookConfiguration::pods_entry);
        let all = entry
            .iter()
            .flat_map(|entry| &entry.namespace_selector.match_expressions);
        let excluding: Vec<Requirement> = all
            .filter(|requirement| requirement.key != ENABLED_LABEL && requirement.holds_for(None))
            .cloned()
            .collect();
        let mut exclusions = Self::named(&["kube-system"]);
        if !excluding.is_empty() {
            exclusions.others.match_expressions = excluding;
        }
        exclusions.prefix = configuration
            .and_then(WebhookConfiguration::excluded_prefix)
            .map(String::from);
        exclusions
    }

    pub fn has(&self, namespace: NamedLabels<'_>) -> bool {
        let mut prefixes = self.prefix.iter();
        !self.others.matches(&namespace)
            || prefixes.any(|prefix| namespace.name.starts_with(prefix))
    }
}

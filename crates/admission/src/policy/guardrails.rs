//! Who may enter a pool, and which waits a pod may choose. The doc comments become the CRDs' descriptions.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::labels::NamedLabels;
use crate::model::{Selector, Wait, schema};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.namespaces) || has(self.namespaceSelector)",
    "message": "set namespaces or namespaceSelector",
}, {
    "rule": "!has(self.namespaceSelector) || (has(self.namespaceSelector.matchLabels) && size(self.namespaceSelector.matchLabels) > 0) || (has(self.namespaceSelector.matchExpressions) && size(self.namespaceSelector.matchExpressions) > 0)",
    "message": "namespaceSelector must not be empty",
}]))]
pub struct ReservedFor {
    /// The namespaces whose pods may enter the pool.
    #[schemars(with = "Option<Vec<schema::NamespaceName>>", length(min = 1))]
    pub namespaces: Option<Vec<String>>,
    /// Chooses such namespaces by label. With namespaces too, either one admits.
    pub namespace_selector: Option<Selector>,
    /// Enforce (the default) refuses other pods that could enter. Audit only warns of them.
    pub mode: Mode,
}

impl ReservedFor {
    pub fn admits(&self, namespace: NamedLabels<'_>) -> bool {
        let mut names = self.namespaces.iter().flatten();
        let mut selectors = self.namespace_selector.iter();
        names.any(|name| name == namespace.name)
            || selectors.any(|selector| selector.matches(&namespace))
    }
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.min) || !has(self.max) || self.min <= self.max",
    "message": "min must not be above max",
}]))]
pub struct Bounds {
    /// The shortest wait that a pod's own spec may choose.
    #[schemars(range(min = 0, max = 31_536_000))]
    pub min: Option<i64>,
    /// The longest wait that a pod's own spec may choose. An unlimited wait exceeds it.
    #[schemars(range(min = 0, max = 31_536_000))]
    pub max: Option<i64>,
}

impl Bounds {
    pub fn is_empty(self) -> bool {
        self.min.is_none() && self.max.is_none()
    }

    /// The end that `wait` lies beyond, if any.
    pub fn passed_by(self, wait: Wait) -> Option<i64> {
        let too_short = self.min.filter(|min| wait < Wait::Seconds(*min));
        let too_long = self.max.filter(|max| wait > Wait::Seconds(*max));
        too_short.or(too_long)
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let min = self.min.unwrap_or(0);
        match self.max {
            Some(max) => write!(f, "{min} to {max} seconds"),
            None => write!(f, "{min} seconds or more"),
        }
    }
}

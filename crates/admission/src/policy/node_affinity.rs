//! The setting that says "these nodes, and not those". The doc comments become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::affinity::{Preference, Term};
use crate::model::schema;
use crate::model::selector::Requirement;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeAffinitySettings {
    /// Expressions on a node's labels that must all hold. They are added to each of the pod's own required terms.
    #[schemars(with = "Vec<ExpressionSchema>", length(max = 16))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required: Vec<Requirement>,
    /// Nodes that the scheduler favours. A pod with a preference gets no topology spread from Berth.
    #[schemars(length(max = 8))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preferred: Vec<WeightedExpressions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["weight", "matchExpressions"]))]
pub struct WeightedExpressions {
    /// What a node gains by meeting the expressions, from 1 to 100.
    #[schemars(range(min = 1, max = 100))]
    pub weight: i64,
    /// Expressions on a node's labels that must all hold.
    #[schemars(with = "Vec<ExpressionSchema>", length(min = 1, max = 4))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

impl NodeAffinitySettings {
    pub const NONE: &Self = &Self {
        required: Vec::new(),
        preferred: Vec::new(),
    };

    pub fn is_empty(&self) -> bool {
        self == Self::NONE
    }

    pub fn preferences(&self) -> impl Iterator<Item = Preference> {
        self.preferred.iter().map(|preferred| Preference {
            weight: preferred.weight,
            preference: Term::of(preferred.match_expressions.clone()),
        })
    }
}

// Stands in for `Requirement`, whose own schema is a label selector's and lacks Gt and Lt.
#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)",
    "message": "In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none",
}, {
    "rule": "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || size(self.values) == 0 || (size(self.values) == 1 && self.values[0].matches('^[0-9]{1,18}$'))",
    "message": "Gt and Lt take one value, of digits only",
}]))]
pub struct ExpressionSchema {
    /// The label's key.
    pub key: schema::LabelKey,
    /// How the label relates to the values.
    #[schemars(length(max = 12), extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]))]
    pub operator: String,
    /// The values for In and NotIn, or the one number, in quotes, for Gt and Lt.
    #[schemars(length(max = 64))]
    pub values: Option<Vec<schema::LabelValue>>,
}

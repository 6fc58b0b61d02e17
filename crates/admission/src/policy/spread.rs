//! The setting that keeps replicas apart. The doc comments become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::schema;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadSettings {
    /// Node labels to spread a workload's pods over. Each gives a ScheduleAnyway topology spread constraint.
    #[schemars(with = "Option<Vec<schema::LabelKey>>", length(min = 1, max = 4), extend("x-kubernetes-list-type" = "set"))]
    pub topology_keys: Option<Vec<String>>,
    /// Pod labels whose values say which pods belong together, for an operator's pods. A pod with none of them is grouped by its owner's labels.
    #[schemars(with = "Option<Vec<schema::LabelKey>>", length(min = 1, max = 8), extend("x-kubernetes-list-type" = "set"))]
    pub label_keys: Option<Vec<String>>,
    /// While a node is down, sets nodeTaintsPolicy: Honor on a new pod's own DoNotSchedule constraints, so that a dead zone doesn't block it.
    pub relax_during_outage: Option<bool>,
}

impl SpreadSettings {
    pub fn topology_keys(&self) -> &[String] {
        self.topology_keys.as_deref().unwrap_or_default()
    }

    pub fn relaxes(&self) -> bool {
        self.relax_during_outage == Some(true)
    }
}

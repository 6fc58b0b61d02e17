//! A narrow view of a pod's or a node's status.

use serde::Deserialize;

use super::Text;
use super::bounded::List;

#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "struct Status", bound(deserialize = "'de: 'a"))]
pub struct StatusView<'a> {
    pub phase: Text<'a>,
    conditions: List<ConditionView<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ConditionView<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    status: Text<'a>,
}

impl StatusView<'_> {
    pub fn is_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    pub fn is_ready(&self) -> bool {
        self.conditions
            .iter()
            .any(|c| c.kind == "Ready" && c.status == "True")
    }
}

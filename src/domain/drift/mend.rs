//! A change to one running pod, guarded by the version that it was worked out from.

use crate::domain::decide::{Rules, amend};
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Node, Patch, Wait};

#[derive(Debug)]
pub struct Mend {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub patch: Patch,
    pub server_side_applied: bool,
    /// The node on which its eviction is already counting down, at the old value.
    pub counting_down_on: Option<String>,
}

impl Mend {
    /// None if nothing can be changed in place.
    pub fn of(pod: PodRef<'_>, rules: &Rules, nodes: &[Node]) -> Option<Self> {
        if !pod.is_alive() {
            return None;
        }
        rules.afresh(pod, |decision, covering| {
            let mut amendment = amend(decision);
            if covering.is_none() || amendment.patch.is_empty() {
                return None;
            }
            let metadata = pod.metadata;
            amendment.patch.guard(&metadata.resource_version);
            let counts_down = |node: &&Node| {
                pod.spec.node_name == node.name.as_str()
                    && node.evicts_after(&pod.spec.tolerations) != Wait::Forever
                    && node.evicts_after(&amendment.tolerations) != Wait::Forever
            };
            Some(Self {
                namespace: metadata.namespace.to_string(),
                name: metadata.name.to_string(),
                uid: metadata.uid.to_string(),
                server_side_applied: metadata
                    .managed_fields
                    .iter()
                    .any(|manager| manager.operation == "Apply"),
                counting_down_on: nodes.iter().find(counts_down).map(|node| node.name.clone()),
                patch: amendment.patch,
            })
        })
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

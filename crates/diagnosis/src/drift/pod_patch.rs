//! A change to one running pod, guarded by the version that it was worked out from.

use berth_admission::decide::{Rules, decide, update_in_place};
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Failure, Node, Patch, Wait};

#[derive(Debug)]
pub struct PodPatch {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub patch: Patch,
    pub server_side_applied: bool,
    /// Whether an earlier run left Berth as the owner of tolerations that the pod's manifest had.
    pub owes_ownership: bool,
    /// The node on which its eviction is already counting down, at the old value.
    pub counting_down_on: Option<String>,
}

impl PodPatch {
    /// None if nothing can be changed in place.
    pub fn of(pod: PodRef<'_>, rules: &Rules, nodes: &[Node]) -> Option<Self> {
        if !pod.is_alive() {
            return None;
        }
        rules.afresh(pod, |decision, covering| {
            let mut update = update_in_place(decision);
            let metadata = pod.metadata;
            let server_side_applied = metadata
                .managed_fields
                .iter()
                .any(|manager| manager.operation == "Apply");
            let was_cut_short = server_side_applied && metadata.berth_owns_tolerations();
            let is_repair = update.patch.is_empty();
            if covering.is_none() || (is_repair && !was_cut_short) {
                return None;
            }
            update.patch.guard(&metadata.resource_version);
            let counts_down = |node: &&Node| {
                !is_repair
                    && pod.spec.node_name == node.name.as_str()
                    && node.evicts_after(&pod.spec.tolerations) != Wait::Forever
                    && node.evicts_after(&update.tolerations) != Wait::Forever
            };
            Some(Self {
                namespace: metadata.namespace.to_string(),
                name: metadata.name.to_string(),
                uid: metadata.uid.to_string(),
                server_side_applied,
                owes_ownership: was_cut_short && has_own_tolerations(pod, rules),
                counting_down_on: nodes.iter().find(counts_down).map(|node| node.name.clone()),
                patch: update.patch,
            })
        })
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// Whether, without Berth's values, it has any but the API server's two.
fn has_own_tolerations(pod: PodRef<'_>, rules: &Rules) -> bool {
    let defaults = Failure::BOTH.map(|failure| {
        failure
            .toleration()
            .with_seconds(Some(rules.cluster_default.seconds(failure)))
    });
    let decision = decide(pod, rules.context(&pod.metadata.namespace, &[], true));
    let own = decision.draft.scheduling();
    own.tolerations
        .iter()
        .any(|toleration| !defaults.contains(toleration))
}

//! The fixes for a workload that comes back slowly. `trial` finds those for one that doesn't.

use berth_admission::decide::Rules;
use berth_admission::shell;
use berth_admission::webhook_configuration::ENABLED_LABEL;
use berth_scheduler::{ClusterSnapshot, PodInfo, WorkloadHealth};

use super::fix::{Fix, FixKind};
use super::scenario::FailureKind;
use super::timing::LONG_WAIT;
use super::workload_impact::WorkloadImpact;

pub(super) const NARROW: &str = "in its pod template, remove or narrow each toleration that matches node.kubernetes.io/unreachable with no tolerationSeconds, such as one with no key";

pub(super) struct Advice<'a> {
    pub snapshot: &'a ClusterSnapshot,
    pub rules: &'a Rules,
    pub failure: FailureKind,
    pub impact: &'a WorkloadImpact,
    pub health: WorkloadHealth,
    pub down: bool,
}

impl Advice<'_> {
    /// `tried` is what a trial found for a workload that doesn't come back.
    pub fn fixes(&self, tried: Vec<Fix>) -> Vec<Fix> {
        let example = &self.impact.example;
        let is_slow = example.result.is_ok() && self.down && example.removal.stage.is_none();
        let mut fixes = if is_slow { self.for_delay() } else { tried };
        let name = &self.pod().requirements.namespace;
        let needs_policy = |fix: &Fix| {
            matches!(
                fix.kind,
                FixKind::LowerWait | FixKind::SpreadByPolicy | FixKind::RelaxDuringOutage
            )
        };
        if fixes.iter().any(needs_policy)
            && self.rules.configuration.is_some()
            && self.rules.covering(name).is_none()
        {
            fixes.insert(
                0,
                FixKind::OptIn.says(format!("label the namespace {name} {ENABLED_LABEL}=true")),
            );
        }
        fixes
    }

    fn pod(&self) -> &PodInfo {
        self.snapshot.pod(self.impact.example.removal.id)
    }

    fn for_delay(&self) -> Vec<Fix> {
        let example = &self.impact.example;
        if let Some(preemptor) = example.preempted_for {
            let priority = self.snapshot.pod(preemptor).requirements.rank();
            vec![
                FixKind::RaisePriority
                    .says(format!("give it a PriorityClass of at least {priority}")),
            ]
        } else if example.removal.fenced_off.is_some() && example.removal.volume_free.is_some() {
            Vec::new()
        } else if example.removal.volume_free.is_some() {
            vec![fence()]
        } else if let Some(webhook) = &self.impact.waits_for_webhook {
            vec![keep_up(webhook)]
        } else if example.removal.waits_for_quota {
            vec![FixKind::RaiseQuota.says("raise its quota by the pods that one failure takes")]
        } else if let Some(wait) = example.removal.phases.wait {
            self.for_wait(wait)
        } else {
            vec![FixKind::NarrowToleration.says(NARROW)]
        }
    }

    fn for_wait(&self, wait: i64) -> Vec<Fix> {
        let example = &self.impact.example;
        // Its owner waits for the fence, however short the pod's own wait is.
        let is_in_vain =
            example.removal.fenced_off.is_some() && !self.pod().workload.replaces_at_once();
        let mut fixes =
            Vec::from_iter((wait > LONG_WAIT && !is_in_vain).then(|| self.shorter_wait()));
        if example.waits_for_victims() {
            fixes.push(
                FixKind::AddCapacity
                    .says("keep room for it outside this failure, so that it preempts nothing"),
            );
        }
        let Some(key) = self
            .failure
            .topology_key()
            .filter(|_| self.pod().workload.is_service())
        else {
            return fixes;
        };
        let spread = format!(
            "a topology spread constraint over {key}, with maxSkew: 1, DoNotSchedule and nodeTaintsPolicy: Honor"
        );
        let is_bunched = self.health.replicas > self.health.min_ready && self.impact.lost.len() > 1;
        let by_policy = self
            .pod()
            .next
            .as_ref()
            .is_some_and(|next| next.spread.is_possible);
        if is_bunched
            && by_policy
            && may_be_in_scope(
                &self.pod().requirements.namespace,
                self.snapshot,
                self.rules,
            )
        {
            fixes.push(FixKind::SpreadByPolicy.says(format!(
                "have {key} in spread.topologyKeys of a BerthPolicy, and restart the workload"
            )));
        } else if is_bunched {
            fixes.push(FixKind::SpreadReplicas.says(format!("keep its pods apart with {spread}")));
        } else if self.health.replicas == 1 && self.can_run_twice() {
            fixes.push(FixKind::AddReplica.says(format!(
                "run a second replica, and keep the two apart with {spread}"
            )));
        }
        fixes
    }

    /// A Deployment's second replica would want the first one's volume.
    fn can_run_twice(&self) -> bool {
        let pod = &self.pod().requirements;
        let is_shared = |claim: &String| {
            self.snapshot
                .objects
                .storage
                .volume_of(&pod.namespace, claim)
                .is_some_and(|volume| volume.is_shared)
        };
        pod.brings_claims || pod.claims.iter().all(is_shared)
    }

    fn shorter_wait(&self) -> Fix {
        if !may_be_in_scope(
            &self.pod().requirements.namespace,
            self.snapshot,
            self.rules,
        ) || self
            .pod()
            .next
            .as_ref()
            .is_some_and(|next| next.has_own_wait)
        {
            FixKind::SetTolerationSeconds.says("in its pod template, tolerate node.kubernetes.io/unreachable:NoExecute with a lower tolerationSeconds")
        } else {
            let sync = shell::inline("berth sync");
            FixKind::LowerWait.says(format!(
                "lower unreachableSeconds in a BerthPolicy, and run {sync}"
            ))
        }
    }
}

pub(super) fn fence() -> Fix {
    FixKind::Fence.says(format!("when it happens, {}", shell::fence_advice()))
}

pub(super) fn keep_up(webhook: &str) -> Fix {
    FixKind::KeepWebhookUp.says(format!(
        "run a pod of the webhook {webhook} outside this failure"
    ))
}

/// Whether a namespace is in Berth's scope, or can be opted in.
pub(super) fn may_be_in_scope(name: &str, snapshot: &ClusterSnapshot, rules: &Rules) -> bool {
    let Some(configuration) = &rules.configuration else {
        return name != "kube-system";
    };
    let labels = snapshot
        .objects
        .namespaces
        .get(name)
        .cloned()
        .unwrap_or_default();
    configuration.could_include(&labels.of_namespace(name))
}

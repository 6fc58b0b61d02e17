//! Restarting a Deployment or a StatefulSet: whether it can help, and when it is over.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use serde_json::{Value, json};

use crate::domain::decide::{Rules, Scheduling, amend};
use crate::domain::manifest::Workload;
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Labels, Node};

/// Why a restart would be of no use.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Objection {
    #[error("it is paused")]
    Paused,
    #[error("its update strategy is OnDelete, so delete its pods yourself")]
    OnDelete,
    #[error("its rolling update has a partition")]
    Partitioned,
    #[error("{0}")]
    Unreadable(String),
    #[error("the webhook would not change it as the policy says; run `berth doctor`")]
    WebhookDiffers,
    #[error("no node would fit its new pods, which select {{{0}}}")]
    NoNode(Labels),
}

#[derive(Debug, PartialEq)]
pub enum RolloutState {
    Done,
    Waiting(String),
    Failed(String),
}

/// What a restart needs to know of either kind.
#[derive(Debug, Default)]
pub struct Rollout {
    /// Why a changed template would not replace every pod.
    pub obstacle: Option<Objection>,
    is_observed: bool,
    stalled: Option<String>,
    wanted: i32,
    all: i32,
    updated: i32,
    available: i32,
    has_two_revisions: bool,
}

impl From<Deployment> for Rollout {
    fn from(deployment: Deployment) -> Self {
        let spec = deployment.spec.unwrap_or_default();
        let status = deployment.status.unwrap_or_default();
        let mut conditions = status.conditions.into_iter().flatten();
        let stalled = conditions
            .find(|condition| condition.reason.as_deref() == Some("ProgressDeadlineExceeded"));
        Self {
            obstacle: (spec.paused == Some(true)).then_some(Objection::Paused),
            is_observed: status.observed_generation >= deployment.metadata.generation,
            stalled: stalled.map(|condition| condition.message.unwrap_or_default()),
            wanted: spec.replicas.unwrap_or(1),
            all: status.replicas.unwrap_or(0),
            updated: status.updated_replicas.unwrap_or(0),
            available: status.available_replicas.unwrap_or(0),
            has_two_revisions: false,
        }
    }
}

impl From<StatefulSet> for Rollout {
    fn from(set: StatefulSet) -> Self {
        let spec = set.spec.unwrap_or_default();
        let status = set.status.unwrap_or_default();
        let strategy = spec.update_strategy.unwrap_or_default();
        let partition = strategy.rolling_update.and_then(|update| update.partition);
        let obstacle = if strategy.type_.as_deref() == Some("OnDelete") {
            Some(Objection::OnDelete)
        } else if partition > Some(0) {
            Some(Objection::Partitioned)
        } else {
            None
        };
        Self {
            obstacle,
            is_observed: status.observed_generation >= set.metadata.generation,
            stalled: None,
            wanted: spec.replicas.unwrap_or(1),
            all: status.replicas,
            updated: status.updated_replicas.unwrap_or(0),
            available: status.available_replicas.unwrap_or(0),
            has_two_revisions: status.current_revision != status.update_revision,
        }
    }
}

impl Rollout {
    pub fn state(&self) -> RolloutState {
        let Self {
            wanted,
            all,
            updated,
            available,
            ..
        } = *self;
        if !self.is_observed {
            RolloutState::Waiting("its controller has not seen the change".into())
        } else if let Some(message) = &self.stalled {
            RolloutState::Failed(message.clone())
        } else if all == wanted
            && updated == wanted
            && available == wanted
            && !self.has_two_revisions
        {
            RolloutState::Done
        } else {
            RolloutState::Waiting(format!(
                "of {wanted} pods, {updated} are new; of the {all} that exist, {available} are available"
            ))
        }
    }
}

/// The next pod of a workload, fit for a dry run.
pub fn trial_pod(object: &Value) -> Result<Value, Objection> {
    let mut pod = match Workload::from_object(object, "", "") {
        Ok(Some(workload)) => workload.pod,
        Ok(None) => return Err(Objection::Unreadable("it is not a workload".into())),
        Err(error) => return Err(Objection::Unreadable(error.to_string())),
    };
    pod["metadata"]["name"] = Value::Null;
    pod["metadata"]["generateName"] = json!("berth-trial-");
    // The StatefulSet controller adds these, and their mounts are invalid without them.
    let mut volumes = pod["spec"]["volumes"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    for claim in object["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let name = &claim["metadata"]["name"];
        volumes.retain(|volume| volume["name"] != *name);
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    }
    pod["spec"]["volumes"] = volumes.into();
    Ok(pod)
}

/// Judges the trial pod as the API server admitted it.
pub fn judge_trial(admitted: PodRef<'_>, rules: &Rules, nodes: &[Node]) -> Result<(), Objection> {
    if rules.afresh(admitted, |decision, _| amend(decision).needs_restart) {
        return Err(Objection::WebhookDiffers);
    }
    let scheduling = Scheduling::of(admitted.spec);
    if !nodes.iter().any(|node| fits(&scheduling, node)) {
        return Err(Objection::NoNode(scheduling.node_selector));
    }
    Ok(())
}

/// Whether the scheduler could put such a pod on `node`, if it had room.
pub fn fits(scheduling: &Scheduling<'_>, node: &Node) -> bool {
    node.ready
        && !node.cordoned
        && node.is_selected_by(&scheduling.node_selector, scheduling.affinity)
        && node.lets_in(&scheduling.tolerations)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::fixtures::parsed;

    fn rollout(kind: &str, spec: &str, status: &str) -> Rollout {
        let fields = format!(
            "metadata: {{generation: 2}}, spec: {{replicas: 2, {spec}}}, status: {{{status}}}"
        );
        match kind {
            "Deployment" => parsed::<Deployment>(&fields).into(),
            _ => parsed::<StatefulSet>(&fields).into(),
        }
    }

    #[test]
    fn what_keeps_a_template_from_reaching_every_pod() {
        let partition = |at: u8| format!("updateStrategy: {{rollingUpdate: {{partition: {at}}}}}");
        for (name, kind, spec, expected) in [
            ("a plain Deployment", "Deployment", "", None),
            (
                "paused",
                "Deployment",
                "paused: true",
                Some(Objection::Paused),
            ),
            (
                "OnDelete",
                "StatefulSet",
                "updateStrategy: {type: OnDelete}",
                Some(Objection::OnDelete),
            ),
            ("the default partition", "StatefulSet", &partition(0), None),
            (
                "a partition",
                "StatefulSet",
                &partition(1),
                Some(Objection::Partitioned),
            ),
        ] {
            assert_eq!(rollout(kind, spec, "").obstacle, expected, "{name}");
        }
    }

    #[test]
    fn when_a_rollout_is_over() {
        let counts = |seen: u8, all: u8, updated: u8, available: u8| {
            format!(
                "observedGeneration: {seen}, replicas: {all}, updatedReplicas: {updated}, availableReplicas: {available}"
            )
        };
        let stalled = counts(2, 3, 1, 2)
            + ", conditions: [{reason: ProgressDeadlineExceeded, message: late}]";
        let two_revisions = counts(2, 2, 2, 2) + ", currentRevision: a, updateRevision: b";
        for (name, kind, status, expected) in [
            (
                "all new and available",
                "Deployment",
                counts(2, 2, 2, 2),
                "Done",
            ),
            (
                "the old generation's status",
                "Deployment",
                counts(1, 2, 2, 2),
                "Waiting",
            ),
            (
                "an old pod is left",
                "Deployment",
                counts(2, 3, 2, 2),
                "Waiting",
            ),
            (
                "a new pod is missing",
                "Deployment",
                counts(2, 2, 1, 2),
                "Waiting",
            ),
            (
                "a new pod is unready",
                "StatefulSet",
                counts(2, 2, 2, 1),
                "Waiting",
            ),
            (
                "past its deadline",
                "Deployment",
                stalled,
                "Failed(\"late\")",
            ),
            ("two revisions", "StatefulSet", two_revisions, "Waiting"),
        ] {
            let state = format!("{:?}", rollout(kind, "", &status).state());
            assert!(state.starts_with(expected), "{name}: {state}");
        }
    }
}

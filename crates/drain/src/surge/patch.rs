//! The writes of a surge. The pod is detached from its ReplicaSet, which then makes another,
//! while Services still send it traffic.

use berth_admission::model::metadata::HASH_LABEL;
use berth_scheduler::Workload;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::record::Generations;
use super::record::Spare;
use super::record::{ANNOTATION, SurgeRecord, VERSION};
use crate::action::UndoReason;
use crate::step_clock::has_been_ready_for;
use crate::wait_reasons::ActionError;

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

fn annotation<'p>(pod: &'p Pod, key: &str) -> Option<&'p String> {
    pod.metadata.annotations.as_ref()?.get(key)
}

/// None unless Berth has lowered the pod's deletion cost.
pub(crate) fn spare_of(pod: &Pod) -> Option<Spare> {
    SurgeRecord::parse(annotation(pod, ANNOTATION)?)?.spare
}

/// The merge patch that makes `pod` the one to go, once the pod of `surge` is back in their ReplicaSet.
pub(crate) fn mark_spare(pod: &Pod, surge: &SurgeRecord) -> Value {
    let cost = annotation(pod, DELETION_COST).cloned();
    let note = SurgeRecord {
        hash: String::new(),
        deadline: None,
        spare: Some(Spare { cost }),
        ..surge.clone()
    };
    let mut patch = annotate(pod, Some(note));
    patch["metadata"]["annotations"][DELETION_COST] = i32::MIN.to_string().into();
    patch
}

/// None unless the pod is surged.
pub fn record_of(pod: &Pod) -> Option<SurgeRecord> {
    let record = SurgeRecord::parse(annotation(pod, ANNOTATION)?)?;
    let mut owners = pod.metadata.owner_references.iter().flatten();
    let is_detached =
        owners.any(|owner| owner.controller == Some(true) && owner.kind == "Deployment");
    (is_detached && record.is_open()).then_some(record)
}

/// The merge patch that detaches `pod`. None unless a ReplicaSet controls it, and its Deployment allows a surge.
pub fn detach(pod: &Pod, deployment: &Deployment, record: SurgeRecord) -> Option<Value> {
    if !may_surge(deployment) {
        return None;
    }
    let mut owners = pod.metadata.owner_references.clone()?;
    let controller = owners
        .iter_mut()
        .find(|owner| owner.controller == Some(true) && owner.kind == "ReplicaSet")?;
    // Where OwnerReferencesPermissionEnforcement is on, setting this takes a right to the owner.
    controller.block_owner_deletion = None;
    let record = SurgeRecord {
        hash: pod.metadata.labels.as_ref()?.get(HASH_LABEL)?.clone(),
        owner: controller.clone(),
        ..record
    };
    // An orphan could be adopted by a stranger, and would outlive its Deployment.
    controller.kind = "Deployment".into();
    controller.name = deployment.metadata.name.clone()?;
    controller.uid = deployment.metadata.uid.clone()?;
    Some(edit(pod, None, json!(owners), Some(record)))
}

/// The merge patch that puts the label and the owner back.
pub fn reattach(
    pod: &Pod,
    record: &SurgeRecord,
    reason: &UndoReason,
    deployment: &Deployment,
) -> Value {
    let mut owners = pod.metadata.owner_references.clone().unwrap_or_default();
    owners.retain(|owner| owner.controller != Some(true));
    let mut replica_set = record.owner.clone();
    replica_set.block_owner_deletion = None;
    owners.push(replica_set);
    let note = |generation: &i64| SurgeRecord {
        v: VERSION,
        undone: Some(Generations(
            *generation,
            deployment.metadata.generation.unwrap_or(0),
        )),
        ..SurgeRecord::default()
    };
    let note = match reason {
        UndoReason::Cancelled => None,
        UndoReason::NeverReady { generation } => Some(note(generation)),
        UndoReason::NoNode { generation } => Some(SurgeRecord {
            no_node: true,
            ..note(generation)
        }),
        UndoReason::Refused { generation, why } => Some(SurgeRecord {
            refused: Some(why.clone()),
            ..note(generation)
        }),
    };
    edit(pod, Some(&record.hash), json!(owners), note)
}

fn edit(pod: &Pod, hash: Option<&str>, owners: Value, record: Option<SurgeRecord>) -> Value {
    let mut patch = annotate(pod, record);
    patch["metadata"]["labels"] = json!({HASH_LABEL: hash});
    patch["metadata"]["ownerReferences"] = owners;
    patch
}

/// The merge patch that replaces the record, or removes it. A spare gets its own cost back.
pub fn annotate(pod: &Pod, record: Option<SurgeRecord>) -> Value {
    let mut annotations = json!({ANNOTATION: record.map(|record| record.encode())});
    if let Some(Spare { cost }) = spare_of(pod) {
        annotations[DELETION_COST] = cost.into();
    }
    json!({"metadata": {"resourceVersion": pod.metadata.resource_version, "annotations": annotations}})
}

pub(crate) fn may_surge(deployment: &Deployment) -> bool {
    let strategy = deployment.spec.as_ref().map(|spec| &spec.strategy);
    Workload::allows_a_surge(&json!(strategy))
}

pub(crate) fn min_ready_seconds(deployment: &Deployment) -> u32 {
    let seconds = deployment
        .spec
        .as_ref()
        .and_then(|spec| spec.min_ready_seconds);
    u32::try_from(seconds.unwrap_or(0)).unwrap_or(0)
}

/// Its ReplicaSet would drop the replacement for it, and keep a pod that may never serve again.
pub(crate) const DOES_NOT_SERVE: ActionError =
    ActionError::CannotUndoSurge("it is not Ready on a live node");

pub fn check_serves(pod: &Pod, is_node_ready: bool) -> Result<(), ActionError> {
    if is_node_ready && ready_since(pod).is_some() {
        Ok(())
    } else {
        Err(DOES_NOT_SERVE)
    }
}

/// How many pods a surged pod's old ReplicaSet, of `uid`, wants. Fails if it would delete the pod at once.
pub fn wanted_by(
    uid: &str,
    deployment: &Deployment,
    replica_set: Option<&ReplicaSet>,
) -> Result<usize, ActionError> {
    let observed = deployment
        .status
        .as_ref()
        .and_then(|status| status.observed_generation);
    if observed < deployment.metadata.generation {
        return Err(ActionError::Outdated);
    }
    let replica_set = replica_set.filter(|set| set.metadata.uid.as_deref() == Some(uid));
    let wanted = replica_set
        .and_then(|set| set.spec.as_ref()?.replicas)
        .unwrap_or(0);
    match usize::try_from(wanted) {
        Ok(wanted @ 1..) => Ok(wanted),
        _ => Err(ActionError::CannotUndoSurge("a rollout has replaced that")),
    }
}

/// A ReplicaSet that gets a pod back has one too many, and drops one that is not Ready if it can.
/// Returns the pod to evict beforehand so that it can, or fails if it would drop an available one.
pub fn make_room<'p>(
    record: &SurgeRecord,
    deployment: &Deployment,
    wanted: usize,
    pods: &'p [Pod],
    now: Timestamp,
) -> Result<Option<&'p Pod>, ActionError> {
    let is_its_own = |pod: &&Pod| {
        let mut owners = pod.metadata.owner_references.iter().flatten();
        pod.metadata.deletion_timestamp.is_none()
            && owners.any(|owner| owner.uid == record.owner.uid)
    };
    let own = pods.iter().filter(is_its_own);
    let ready: Vec<_> = own
        .filter_map(|pod| Some((pod, ready_since(pod)?)))
        .collect();
    if ready.len() < wanted {
        return Ok(None);
    }
    let seconds = min_ready_seconds(deployment);
    let spare = ready
        .iter()
        .find(|(_, since)| !has_been_ready_for(*since, seconds, now));
    match spare {
        Some((pod, _)) if ready.len() == wanted => Ok(Some(pod)),
        _ => Err(ActionError::CannotUndoSurge(
            "that would then drop an available pod",
        )),
    }
}

/// None if it is not Ready, and inside None if it doesn't say since when.
pub(crate) fn ready_since(pod: &Pod) -> Option<Option<Timestamp>> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    let ready =
        conditions.find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    Some(ready.last_transition_time.as_ref().map(|time| time.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_admission::fixtures::{now, parsed};

    const FIRST_FORMAT: &str = r#"{"v":1,"hash":"h","owner":{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-h","uid":"r","blockOwnerDeletion":true},"known":["old"],"since":1}"#;

    #[test]
    fn a_pod_is_given_back_only_if_no_available_one_is_dropped_for_it() {
        let record = SurgeRecord::parse(FIRST_FORMAT).unwrap();
        for (name, ready, replicas, uid, fields, expected) in [
            (
                "its replacement is not ready",
                "False",
                1,
                "r",
                "",
                Ok(false),
            ),
            (
                "ready, but not for long",
                "True",
                1,
                "r",
                "spec: {minReadySeconds: 11, selector: {}, template: {}}",
                Ok(true),
            ),
            ("available", "True", 1, "r", "", Err(())),
            ("one more is wanted", "True", 2, "r", "", Ok(false)),
            (
                "a rollout has scaled its ReplicaSet to 0",
                "False",
                0,
                "r",
                "",
                Err(()),
            ),
            (
                "another ReplicaSet of that name",
                "False",
                1,
                "other",
                "",
                Err(()),
            ),
            (
                "a rollout is about to begin",
                "False",
                1,
                "r",
                "metadata: {generation: 2}, status: {observedGeneration: 1}",
                Err(()),
            ),
        ] {
            let pods = [parsed(&format!(
                "metadata: {{ownerReferences: [{{apiVersion: a, kind: b, name: c, uid: r}}]}}, \
                 status: {{conditions: [{{type: Ready, status: '{ready}', lastTransitionTime: '2030-01-01T11:59:50Z'}}]}}"
            ))];
            let set = parsed(&format!(
                "metadata: {{uid: {uid}}}, spec: {{selector: {{}}, replicas: {replicas}}}"
            ));
            let deployment = parsed(fields);
            let found = wanted_by(&record.owner.uid, &deployment, Some(&set))
                .and_then(|wanted| make_room(&record, &deployment, wanted, &pods, now()));
            assert_eq!(
                found.map(|first| first.is_some()).map_err(drop),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn a_cancelled_surge_leaves_nothing_and_asks_no_right_to_its_owner() {
        let record = SurgeRecord::parse(FIRST_FORMAT).unwrap();
        let patch = reattach(
            &Pod::default(),
            &record,
            &UndoReason::Cancelled,
            &Deployment::default(),
        );
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-h", "uid": "r"});
        assert_eq!(patch["metadata"]["ownerReferences"], json!([owner]));
        assert_eq!(patch["metadata"]["annotations"], json!({ANNOTATION: null}));
    }
}

//! Gives a Deployment's pod its replacement first. The pod is let go by its ReplicaSet, which then
//! makes another, while Services still send it traffic.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::surge_record::{ANNOTATION, SurgeRecord, VERSION};

pub const HASH_LABEL: &str = "pod-template-hash";

/// A Deployment with a surged pod, as it is now.
pub struct Family<'a> {
    /// None if it has been deleted.
    pub deployment: Option<&'a Deployment>,
    /// All of its pods, the surged ones too.
    pub pods: &'a [Pod],
    /// How many pods the surged pod's old ReplicaSet wants. 0 if it is gone.
    pub old_replicas: i32,
}

#[derive(Debug, PartialEq)]
pub enum Step<'a> {
    Wait,
    Evict,
    Delete,
    /// These are to be the ones that the ReplicaSet then drops.
    Undo(Vec<&'a Pod>),
}

pub fn record_of(pod: &Pod) -> Option<SurgeRecord> {
    let record = SurgeRecord::parse(pod.metadata.annotations.as_ref()?.get(ANNOTATION)?)?;
    record.undone.is_none().then_some(record)
}

/// The merge patch that lets `pod` go. None unless a ReplicaSet controls it.
pub fn letting_go(
    pod: &Pod,
    deployment: &Deployment,
    siblings: &[Pod],
    now: Timestamp,
) -> Option<Value> {
    let mut owners = pod.metadata.owner_references.clone()?;
    let controller = owners
        .iter_mut()
        .find(|owner| owner.controller == Some(true) && owner.kind == "ReplicaSet")?;
    let record = SurgeRecord {
        v: VERSION,
        hash: pod.metadata.labels.as_ref()?.get(HASH_LABEL)?.clone(),
        owner: controller.clone(),
        known: siblings
            .iter()
            .filter_map(|pod| pod.metadata.uid.clone())
            .collect(),
        since: now.as_second(),
        undone: None,
    };
    // An orphan could be adopted by a stranger, and would outlive its Deployment.
    controller.kind = "Deployment".into();
    controller.name = deployment.metadata.name.clone()?;
    controller.uid = deployment.metadata.uid.clone()?;
    controller.block_owner_deletion = None;
    Some(edit(pod, None, json!(owners), &record))
}

/// The merge patch that puts the label and the owner back.
pub fn undoing(pod: &Pod, record: &SurgeRecord, generations: [i64; 2]) -> Value {
    let mut owners = pod.metadata.owner_references.clone().unwrap_or_default();
    owners.retain(|owner| owner.controller != Some(true));
    owners.push(record.owner.clone());
    let undone = SurgeRecord {
        v: VERSION,
        undone: Some(generations),
        ..SurgeRecord::default()
    };
    edit(pod, Some(&record.hash), json!(owners), &undone)
}

fn edit(pod: &Pod, hash: Option<&str>, owners: Value, record: &SurgeRecord) -> Value {
    json!({"metadata": {
        "resourceVersion": pod.metadata.resource_version,
        "labels": {HASH_LABEL: hash},
        "annotations": {ANNOTATION: record.encode()},
        "ownerReferences": owners,
    }})
}

/// Judged by the pods. The Deployment's status still counts the one that was let go, for a moment.
pub fn next_step<'a>(
    record: &SurgeRecord,
    family: &Family<'a>,
    is_called_off: bool,
    now: Timestamp,
) -> Step<'a> {
    let spec = family
        .deployment
        .and_then(|deployment| deployment.spec.as_ref());
    let Some(spec) = spec.filter(|spec| spec.replicas != Some(0)) else {
        return Step::Delete;
    };
    let is_new = |pod: &&Pod| {
        let is_known = pod
            .metadata
            .uid
            .as_ref()
            .is_some_and(|uid| record.known.contains(uid));
        !is_known && pod.metadata.deletion_timestamp.is_none() && record_of(pod).is_none()
    };
    let least = SignedDuration::from_secs(spec.min_ready_seconds.unwrap_or(0).into());
    let new = family.pods.iter().filter(is_new);
    let (ready, unready): (Vec<&Pod>, Vec<&Pod>) =
        new.partition(|pod| ready_for(pod, now).is_some_and(|time| time >= least));
    let surged = family
        .pods
        .iter()
        .filter(|pod| record_of(pod).is_some())
        .count();
    // A Deployment that has shrunk makes fewer.
    let needed = surged.min(usize::try_from(spec.replicas.unwrap_or(1)).unwrap_or(1));
    if ready.len() >= needed {
        Step::Evict
    } else if !is_called_off {
        Step::Wait
    } else if family.old_replicas == 0 {
        // Given back to a ReplicaSet that wants no pod, it would be deleted at once.
        Step::Evict
    } else {
        Step::Undo(unready)
    }
}

fn ready_for(pod: &Pod, now: Timestamp) -> Option<SignedDuration> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    let ready =
        conditions.find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    let since = ready
        .last_transition_time
        .as_ref()
        .map_or(now, |time| time.0);
    Some(now.duration_since(since).max(SignedDuration::ZERO))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::fixtures::{now, parsed};

    #[test]
    fn what_becomes_of_a_surged_pod() {
        let first_format = r#"{"v":1,"hash":"h","owner":{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-h","uid":"r"},"known":["old","sibling"],"since":1}"#;
        let pod = |uid: &str, ready: &str| -> Pod {
            parsed(&format!(
                "metadata: {{uid: {uid}}}, status: {{conditions: [{{type: Ready, status: '{ready}', lastTransitionTime: '2030-01-01T11:59:50Z'}}]}}"
            ))
        };
        let old: Pod = parsed(&format!(
            "metadata: {{uid: old, annotations: {{berth.dev/surged: '{first_format}'}}}}"
        ));
        for (name, other, spec, old_replicas, is_called_off, expected) in [
            (
                "its replacement is ready",
                pod("new", "True"),
                "",
                1,
                false,
                "Evict",
            ),
            (
                "not for long enough",
                pod("new", "True"),
                "minReadySeconds: 11",
                1,
                false,
                "Wait",
            ),
            (
                "an older sibling doesn't count",
                pod("sibling", "True"),
                "",
                1,
                false,
                "Wait",
            ),
            (
                "called off, but ready",
                pod("new", "True"),
                "",
                1,
                true,
                "Evict",
            ),
            ("called off", pod("new", "False"), "", 1, true, "Undo"),
            (
                "called off after a rollout",
                pod("new", "False"),
                "",
                0,
                true,
                "Evict",
            ),
            (
                "scaled to nothing",
                pod("new", "False"),
                "replicas: 0",
                0,
                false,
                "Delete",
            ),
        ] {
            let deployment = parsed(&format!("spec: {{selector: {{}}, template: {{}}, {spec}}}"));
            let family = Family {
                deployment: Some(&deployment),
                pods: &[old.clone(), other],
                old_replicas,
            };
            let step = next_step(&record_of(&old).unwrap(), &family, is_called_off, now());
            assert!(
                format!("{step:?}").starts_with(expected),
                "{name}: {step:?}"
            );
        }
    }
}

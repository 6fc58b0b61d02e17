//! The writes of a surge. Each is worked out from a fresh reading, and guarded by the pod's version.

use berth_drain::surge::patch;
use berth_drain::surge::record::SurgeRecord;
use berth_drain::{ActionError, DrainPod, UndoReason};
use berth_scheduler::WorkloadName;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use serde_json::Value;

use crate::cluster::collection::PODS;
use crate::cluster::{Cluster, ClusterError, Query, from_json, pods, read};

/// All the pods of its Deployment, itself included.
pub(super) async fn siblings(
    cluster: &Cluster,
    pod: &DrainPod,
    deployment: &Deployment,
) -> Result<Vec<Pod>, ClusterError> {
    let parse = |json: &str| {
        let is_ours = pods::view(json, |other| {
            WorkloadName::of_pod(other.metadata) == pod.workload
        })?;
        is_ours.then(|| from_json(json)).transpose()
    };
    let labels = deployment
        .spec
        .iter()
        .flat_map(|spec| spec.selector.match_labels.iter().flatten());
    let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",");
    let query = Query::within(&pod.namespace).labels(&labels);
    Ok(cluster
        .list(PODS, query, parse)
        .await?
        .into_iter()
        .flatten()
        .collect())
}

fn among<'p>(pods: &'p [Pod], pod: &DrainPod) -> Result<&'p Pod, ActionError> {
    let found = pods
        .iter()
        .find(|other| other.metadata.uid.as_ref() == Some(&pod.uid));
    found.ok_or(ActionError::Outdated)
}

/// By a list, since a drain needs no right to get a pod.
async fn read_pod(cluster: &Cluster, pod: &DrainPod) -> Result<Pod, ActionError> {
    let fields = format!("metadata.name={}", pod.name);
    let query = Query::within(&pod.namespace).fields(&fields);
    among(&cluster.list(PODS, query, from_json).await?, pod).cloned()
}

pub(super) async fn read_deployment(
    cluster: &Cluster,
    pod: &DrainPod,
) -> Result<Deployment, ClusterError> {
    cluster.within(&pod.namespace).get(&pod.workload.name).await
}

async fn write(cluster: &Cluster, pod: &DrainPod, patch: &Value) -> Result<(), ActionError> {
    cluster
        .within::<Pod>(&pod.namespace)
        .merge(&pod.name, patch)
        .await?;
    Ok(())
}

pub(super) fn by_uid(pod: &Pod) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions {
        uid: pod.uid(),
        resource_version: None,
    })
}

async fn detaching(
    cluster: &Cluster,
    pod: &DrainPod,
    record: SurgeRecord,
) -> Result<Value, ActionError> {
    let deployment = read_deployment(cluster, pod).await?;
    let whole = read_pod(cluster, pod).await?;
    patch::detach(&whole, &deployment, record).ok_or(ActionError::Outdated)
}

pub(crate) async fn begin(
    cluster: &Cluster,
    pod: &DrainPod,
    record: SurgeRecord,
) -> Result<(), ActionError> {
    write(cluster, pod, &detaching(cluster, pod, record).await?).await
}

/// Makes the reads of a surge and of its undoing, and its write as a dry run. That also meets what
/// RBAC doesn't show, such as OpenShift's wish for `delete` on a pod whose owner changes.
pub(crate) async fn try_out(cluster: &Cluster, pod: &DrainPod) -> Result<(), ActionError> {
    if let Some(owner) = &pod.template_owner {
        cluster
            .within::<ReplicaSet>(&pod.namespace)
            .get(&owner.name)
            .await?;
    }
    let mut patch = detaching(
        cluster,
        pod,
        SurgeRecord::of_drain(&[], None, Timestamp::now()),
    )
    .await?;
    // A conflict would hide the answer.
    if let Some(metadata) = patch["metadata"].as_object_mut() {
        metadata.remove("resourceVersion");
    }
    cluster
        .within::<Pod>(&pod.namespace)
        .dry_run_merge(&pod.name, &patch)
        .await?;
    Ok(())
}

pub(crate) async fn renew(
    cluster: &Cluster,
    pod: &DrainPod,
    until: i64,
) -> Result<(), ActionError> {
    let whole = read_pod(cluster, pod).await?;
    let mut record = patch::record_of(&whole).ok_or(ActionError::Outdated)?;
    record.until = Some(until);
    write(cluster, pod, &patch::annotate(&whole, Some(record))).await
}

pub(crate) async fn forget(cluster: &Cluster, pod: &DrainPod) -> Result<(), ActionError> {
    let whole = read_pod(cluster, pod).await?;
    if patch::record_of(&whole).is_some() {
        return Err(ActionError::Outdated);
    }
    write(cluster, pod, &patch::annotate(&whole, None)).await
}

/// A Deployment that is being deleted wants no pod either, but may be about to orphan this one.
pub(crate) async fn confirm_scaled_to_zero(
    cluster: &Cluster,
    pod: &DrainPod,
) -> Result<(), ActionError> {
    match read_deployment(cluster, pod)
        .await?
        .spec
        .and_then(|spec| spec.replicas)
    {
        Some(0) => Ok(()),
        _ => Err(ActionError::Outdated),
    }
}

pub(crate) async fn undo(
    cluster: &Cluster,
    pod: &DrainPod,
    reason: &UndoReason,
) -> Result<(), ActionError> {
    let record = pod.open_surge().ok_or(ActionError::Outdated)?;
    let deployment = read_deployment(cluster, pod).await?;
    let replica_set = cluster
        .within::<ReplicaSet>(&pod.namespace)
        .find(&record.owner.name)
        .await?;
    let wanted = patch::wanted_by(&record.owner.uid, &deployment, replica_set.as_ref())?;
    let pods = siblings(cluster, pod, &deployment).await?;
    let whole = among(&pods, pod)?;
    if patch::record_of(whole).as_ref() != Some(record) {
        return Err(ActionError::Outdated);
    }
    let node = read::node(cluster, &pod.node).await?;
    patch::check_serves(whole, node.is_some_and(|node| node.ready))?;
    if let Some(spare) = patch::make_room(record, &deployment, wanted, &pods, Timestamp::now())? {
        cluster
            .within::<Pod>(&pod.namespace)
            .evict(&spare.name_any(), &by_uid(spare))
            .await?;
    }
    write(
        cluster,
        pod,
        &patch::reattach(whole, record, reason, &deployment),
    )
    .await
}

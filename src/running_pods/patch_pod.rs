//! Writes a `PodPatch` to its pod, deciding afresh if the pod has changed meanwhile.

use berth_admission::decide::Rules;
use berth_admission::model::pod::PodRef;
use berth_diagnosis::drift::{PodPatch, field_ownership};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use crate::cluster::{Cluster, ClusterError, pods};

const TRIES: usize = 5;

#[derive(Debug, PartialEq)]
pub enum PatchOutcome {
    AsPlanned,
    /// It had changed, and was decided afresh.
    Replanned,
    Gone,
}

pub(super) async fn apply(
    cluster: &Cluster,
    rules: &Rules,
    pod_patch: &PodPatch,
) -> Result<PatchOutcome, ClusterError> {
    let mut result = write(cluster, pod_patch)
        .await
        .map(|()| PatchOutcome::AsPlanned);
    for _ in 1..TRIES {
        if !result.as_ref().is_err_and(ClusterError::is_stale_patch) {
            break;
        }
        result = replan(cluster, rules, pod_patch).await;
    }
    match result {
        Err(error) if error.is_not_found() => Ok(PatchOutcome::Gone),
        result => result,
    }
}

/// Reads the pod of `stale` and decides again. Says whether it had to be changed.
pub async fn apply_afresh(
    cluster: &Cluster,
    rules: &Rules,
    stale: &PodPatch,
) -> Result<bool, ClusterError> {
    match read_afresh(cluster, rules, stale).await {
        Ok(Some(fresh)) => Ok(apply(cluster, rules, &fresh).await? != PatchOutcome::Gone),
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(false),
    }
}

/// None if it needs nothing. A pod that has ended, or been replaced, is not found.
async fn read_afresh(
    cluster: &Cluster,
    rules: &Rules,
    stale: &PodPatch,
) -> Result<Option<PodPatch>, ClusterError> {
    let pod = cluster
        .within::<Pod>(&stale.namespace)
        .get(&stale.name)
        .await?;
    let json = serde_json::to_string(&pod)?;
    let is_same = |pod: PodRef<'_>| pod.metadata.uid == stale.uid.as_str() && pod.is_alive();
    if !pods::view(&json, is_same)? {
        let message = format!("the pod {} has gone", stale.title());
        return Err(ClusterError::Status {
            code: 404,
            message,
            causes: Vec::new(),
        });
    }
    Ok(pods::view(&json, |pod| PodPatch::of(pod, rules, &[]))?)
}

async fn replan(
    cluster: &Cluster,
    rules: &Rules,
    stale: &PodPatch,
) -> Result<PatchOutcome, ClusterError> {
    if let Some(fresh) = read_afresh(cluster, rules, stale).await? {
        write(cluster, &fresh).await?;
    }
    Ok(PatchOutcome::Replanned)
}

async fn write(cluster: &Cluster, pod_patch: &PodPatch) -> Result<(), ClusterError> {
    let pods = cluster.within::<Pod>(&pod_patch.namespace);
    if !pod_patch.server_side_applied {
        pods.patch(&pod_patch.name, &pod_patch.patch).await?;
        return Ok(());
    }
    let before = pods.get(&pod_patch.name).await?;
    let mut now = pods.patch(&pod_patch.name, &pod_patch.patch).await?;
    // The API server assigns owners after it has applied a patch, so this takes a second one.
    let mut tries = 1;
    loop {
        let mut owners = field_ownership::restored(before.managed_fields(), now.managed_fields());
        if pod_patch.owes_ownership {
            field_ownership::give_back(&mut owners);
        }
        let fields = json!({"metadata": {
            "uid": pod_patch.uid,
            "resourceVersion": now.metadata.resource_version,
            "managedFields": owners,
        }});
        match pods.merge(&pod_patch.name, &fields).await {
            Ok(_) => return Ok(()),
            Err(error) if error.is_conflict() && tries < TRIES => tries += 1,
            Err(error) => return Err(error),
        }
        now = pods.get(&pod_patch.name).await?;
    }
}

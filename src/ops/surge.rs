//! Begins a surge, and carries one on from whatever its pod's annotation says.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::evictor;
use crate::cluster::collection::{PODS, SERVICES};
use crate::cluster::{Cluster, ClusterError, Query, from_json, pods};
use crate::domain::drain::surge::{self, Family, HASH_LABEL, Step};
use crate::domain::drain::{EvictionOptions, Resident};
use crate::domain::fit::WorkloadName;
use crate::domain::model::{Labelled, Labels};

#[derive(PartialEq)]
pub(super) enum Surged {
    Waiting,
    Removed,
    Undone,
}

/// The selectors that name `pod-template-hash`, each with its Service's namespace.
pub(super) async fn hash_selectors(
    cluster: &Cluster,
) -> Result<Vec<(String, Labels)>, ClusterError> {
    let parse = |json: &str| {
        let service: serde_json::Value = from_json(json)?;
        let selector: Labels = serde::Deserialize::deserialize(&service["spec"]["selector"])?;
        Ok((
            service["metadata"]["namespace"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            selector,
        ))
    };
    let mut all = cluster.list(SERVICES, Query::default(), parse).await?;
    all.retain(|(_, selector)| selector.label(HASH_LABEL).is_some());
    Ok(all)
}

async fn pods_of(cluster: &Cluster, workload: &WorkloadName) -> Result<Vec<Pod>, ClusterError> {
    let parse = |json: &str| {
        let is_ours = pods::view(json, |pod| WorkloadName::of_pod(pod.metadata) == *workload)?;
        is_ours.then(|| from_json(json)).transpose()
    };
    let query = Query {
        namespace: &workload.namespace,
        ..Query::default()
    };
    Ok(cluster
        .list(PODS, query, parse)
        .await?
        .into_iter()
        .flatten()
        .collect())
}

fn unless_gone<T>(result: Result<T, ClusterError>) -> Result<Option<T>, ClusterError> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

fn among<'p>(pods: &'p [Pod], pod: &Resident) -> Option<&'p Pod> {
    pods.iter()
        .find(|other| other.metadata.uid.as_ref() == Some(&pod.uid))
}

pub(super) async fn begin(cluster: &Cluster, pod: &Resident) -> Result<(), ClusterError> {
    let deployment = cluster
        .within::<Deployment>(&pod.namespace)
        .get(&pod.workload.name)
        .await?;
    let siblings = pods_of(cluster, &pod.workload).await?;
    let patch = among(&siblings, pod)
        .and_then(|whole| surge::letting_go(whole, &deployment, &siblings, Timestamp::now()));
    if let Some(patch) = patch {
        cluster
            .within::<Pod>(&pod.namespace)
            .merge(&pod.name, &patch)
            .await?;
    }
    Ok(())
}

/// `generation` is the pool's.
pub(super) async fn carry_on(
    cluster: &Cluster,
    pod: &Resident,
    options: &EvictionOptions,
    is_called_off: bool,
    generation: i64,
) -> Result<Surged, ClusterError> {
    let namespace = &pod.namespace;
    let pods = pods_of(cluster, &pod.workload).await?;
    let Some((whole, record)) =
        among(&pods, pod).and_then(|whole| Some((whole, surge::record_of(whole)?)))
    else {
        return Ok(Surged::Waiting);
    };
    let deployment = unless_gone(
        cluster
            .within::<Deployment>(namespace)
            .get(&pod.workload.name)
            .await,
    )?;
    let old = unless_gone(
        cluster
            .within::<ReplicaSet>(namespace)
            .get(&record.owner.name)
            .await,
    )?;
    let old = old.filter(|old| old.metadata.uid.as_ref() == Some(&record.owner.uid));
    let family = Family {
        deployment: deployment.as_ref(),
        pods: &pods,
        old_replicas: old.and_then(|old| old.spec?.replicas).unwrap_or(0),
    };
    let now = Timestamp::now();
    let waited = u64::try_from(now.as_second().saturating_sub(record.since)).unwrap_or(0);
    let is_overdue = options
        .timeout
        .is_some_and(|timeout| waited > timeout.as_secs());
    let api = cluster.within::<Pod>(namespace);
    match surge::next_step(&record, &family, is_called_off || is_overdue, now) {
        Step::Wait => return Ok(Surged::Waiting),
        Step::Evict => {
            evictor::evict(cluster, pod, options, false).await?;
        }
        Step::Delete => {
            api.delete(&pod.name, &evictor::by_uid(pod, options))
                .await?
        }
        Step::Undo(replacements) => {
            let cheap = json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1000"}}});
            for name in replacements
                .iter()
                .filter_map(|pod| pod.metadata.name.as_ref())
            {
                unless_gone(api.merge(name, &cheap).await)?;
            }
            let own = deployment
                .as_ref()
                .and_then(|deployment| deployment.metadata.generation);
            api.merge(
                &pod.name,
                &surge::undoing(whole, &record, [generation, own.unwrap_or(0)]),
            )
            .await?;
            return Ok(Surged::Undone);
        }
    }
    Ok(Surged::Removed)
}

//! Carries out a step's actions. Pods are known by UID, so a replacement of the same name is never touched.

use std::collections::BTreeMap;

use berth_drain::surge::record::SurgeRecord;
use berth_drain::{
    ActionError, ActionKind, ActionResult, DrainPod, EvictionOptions, PodAction, ReadyPods, Removal,
};
use berth_scheduler::WorkloadName;
use futures::StreamExt;
use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Preconditions};
use tokio::sync::Semaphore;

use super::marks::{self, Marks};
use super::still_wanted::StillWanted;
use crate::cluster::{Cluster, ClusterError};
use crate::surge;

/// The API server says so with a 500.
const SEVERAL_BUDGETS: &str = "more than one PodDisruptionBudget";
pub(super) const CONCURRENT_CALLS: usize = 32;

impl From<ClusterError> for ActionError {
    fn from(error: ClusterError) -> Self {
        match &error {
            ClusterError::Status {
                code: 429,
                message,
                causes,
            } if message.contains("disruption budget") => {
                Self::RefusedByBudget(causes.first().unwrap_or(message).clone())
            }
            _ if error.to_string().contains(SEVERAL_BUDGETS) => Self::Denied(error.to_string()),
            _ if error.is_conflict() || error.is_not_found() => Self::Outdated,
            // An operator's webhook answers 429 while it moves the pod itself.
            _ if error.is_denial() && error.code() != Some(429) => Self::Denied(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// Gives the results in the order of `actions`.
pub(super) async fn run_all(
    cluster: &Cluster,
    options: &EvictionOptions,
    actions: &[PodAction],
    still_wanted: &StillWanted<'_>,
) -> Result<Vec<ActionResult>, ClusterError> {
    let mut by_workload: BTreeMap<&WorkloadName, Vec<(usize, &PodAction)>> = BTreeMap::new();
    for (index, action) in actions.iter().enumerate() {
        by_workload
            .entry(&action.pod.workload)
            .or_default()
            .push((index, action));
    }
    let runner = Runner {
        cluster,
        options,
        still_wanted,
        marks: Marks::write(cluster, actions).await?,
        calls: Semaphore::new(CONCURRENT_CALLS),
    };
    let batches: Vec<_> = by_workload
        .values()
        .map(|batch| runner.run_for_workload(batch))
        .collect();
    let batches = futures::stream::iter(batches).buffer_unordered(CONCURRENT_CALLS);
    let mut results: Vec<(usize, ActionResult)> = batches.concat().await;
    if let Some(marks) = runner.marks {
        marks.withdraw(cluster).await;
    }
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

struct Runner<'a> {
    cluster: &'a Cluster,
    options: &'a EvictionOptions,
    still_wanted: &'a StillWanted<'a>,
    marks: Option<Marks>,
    calls: Semaphore,
}

impl Runner<'_> {
    /// Reads the workload afresh first, if it can't spare every pod.
    async fn run_for_workload(&self, batch: &[(usize, &PodAction)]) -> Vec<(usize, ActionResult)> {
        let mut guards = batch
            .iter()
            .filter_map(|(_, action)| Some((&action.pod, action.guard()?)));
        let ready = match guards.find(|(_, guard)| guard.needed > 0) {
            Some((pod, guard)) => marks::ready_pods(self.cluster, pod, guard).await,
            None => Ok(ReadyPods::new()),
        };
        let mut runs = Vec::new();
        for (index, action) in batch {
            let ready = &ready;
            runs.push(async move { (*index, self.check_and_run(action, ready).await) });
        }
        join_all(runs).await
    }

    async fn check_and_run(
        &self,
        action: &PodAction,
        ready: &Result<ReadyPods, ClusterError>,
    ) -> ActionResult {
        let _permit = self.calls.acquire().await;
        if !self.still_wanted.ask(self.cluster).await? {
            return Err(ActionError::Outdated);
        }
        if let (Some(guard), Some(marks)) = (action.guard(), &self.marks) {
            marks.check(&action.pod, guard, ready.as_ref().map_err(Clone::clone)?)?;
        }
        run(self.cluster, self.options, action).await
    }
}

async fn run(cluster: &Cluster, options: &EvictionOptions, action: &PodAction) -> ActionResult {
    let pod = &action.pod;
    match action.kind {
        ActionKind::Evict { may_delete, .. } => {
            return evict(cluster, pod, options, may_delete).await.map(Some);
        }
        ActionKind::DeleteSurged => {
            surge::confirm_scaled_to_zero(cluster, pod).await?;
            delete(cluster, pod, options).await?;
            return Ok(Some(Removal::Evicted));
        }
        ActionKind::BeginSurge { ref known, until } => {
            let record = SurgeRecord::of_drain(known, until, Timestamp::now());
            surge::begin(cluster, pod, record).await?
        }
        ActionKind::RenewSurge { until } => surge::renew(cluster, pod, until).await?,
        ActionKind::UndoSurge(ref reason) => surge::undo(cluster, pod, reason).await?,
        ActionKind::ForgetSurge => surge::forget(cluster, pod).await?,
    }
    Ok(None)
}

fn by_uid(pod: &DrainPod, options: &EvictionOptions) -> DeleteParams {
    DeleteParams {
        grace_period_seconds: options.grace_seconds,
        preconditions: Some(Preconditions {
            uid: Some(pod.uid.clone()),
            resource_version: None,
        }),
        ..DeleteParams::default()
    }
}

async fn evict(
    cluster: &Cluster,
    pod: &DrainPod,
    options: &EvictionOptions,
    may_delete: bool,
) -> Result<Removal, ActionError> {
    let pods = cluster.within::<Pod>(&pod.namespace);
    match pods.evict(&pod.name, &by_uid(pod, options)).await {
        Ok(()) => Ok(Removal::Evicted),
        Err(error) if error.is_not_found() => Ok(Removal::AlreadyGone),
        Err(error) if may_delete && is_refusal(&error) => {
            delete(cluster, pod, options).await?;
            Ok(Removal::Deleted)
        }
        Err(error) => Err(error.into()),
    }
}

async fn delete(
    cluster: &Cluster,
    pod: &DrainPod,
    options: &EvictionOptions,
) -> Result<(), ClusterError> {
    let pods = cluster.within::<Pod>(&pod.namespace);
    pods.delete(&pod.name, &by_uid(pod, options)).await
}

/// Whether the eviction was weighed and refused. An API server that is busy or failing has refused nothing.
fn is_refusal(error: &ClusterError) -> bool {
    let is_by_budget = match error {
        ClusterError::Status {
            code: 429, message, ..
        } => message.contains("disruption budget"),
        ClusterError::Status {
            code: 500, message, ..
        } => message.contains(SEVERAL_BUDGETS),
        _ => false,
    };
    is_by_budget || error.is_admission_denial()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_lets_a_pod_be_deleted() {
        for (code, message, expected) in [
            (
                429,
                "Cannot evict pod as it would violate the pod's disruption budget.",
                true,
            ),
            (
                500,
                "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
                true,
            ),
            (
                429,
                "admission webhook \"a.example.com\" denied the request: migrating",
                true,
            ),
            (
                422,
                "ValidatingAdmissionPolicy 'a' with binding 'a' denied request: no",
                true,
            ),
            (429, "Too many requests, please try again later.", false),
            (503, "ServiceUnavailable", false),
            (
                500,
                "Internal error occurred: failed calling webhook \"a.example.com\"",
                false,
            ),
            (
                403,
                "User \"a\" cannot create resource \"pods/eviction\"",
                false,
            ),
            (409, "the UID in the precondition does not match", false),
        ] {
            let error = ClusterError::Status {
                code,
                message: message.into(),
                causes: Vec::new(),
            };
            assert_eq!(is_refusal(&error), expected, "{message}");
        }
    }
}

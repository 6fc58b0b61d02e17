//! Reads from a cluster what an explanation needs and its input doesn't give.

use std::collections::HashMap;

use berth_admission::decide::Rules;
use berth_admission::reserve::{Reservations, UseGrants};
use berth_diagnosis::drift::{SyncState, WorkloadCollector};
use berth_scheduler::manifest::{Explanation, ManifestWorkload, Manifests};
use berth_scheduler::{ClusterSnapshot, PodId, SchedulingResult, WorkloadName, trial};
use k8s_openapi::api::node::v1::RuntimeClass;

use crate::cli::terminal::warn;
use crate::cluster::rights::Right;
use crate::cluster::{Cluster, ClusterError, read};
use crate::snapshot::ask_admission;
use crate::snapshot::read::SnapshotReader;

/// Adds the workloads' namespaces and RuntimeClasses.
pub async fn fill_in(cluster: &Cluster, manifests: &mut Manifests) -> Result<(), ClusterError> {
    for workload in &manifests.workloads {
        if !manifests.namespaces.contains_key(&workload.namespace) {
            match read::namespace(cluster, &workload.namespace).await {
                Ok(found) => {
                    manifests
                        .namespaces
                        .insert(workload.namespace.clone(), found.labels);
                }
                Err(error) if error.is_not_found() => {}
                Err(error) => return Err(error),
            }
        }
        let pod = workload.pod.value();
        if let Some(name) = pod["spec"]["runtimeClassName"].as_str()
            && !manifests.runtime_classes.contains_key(name)
        {
            match cluster.global::<RuntimeClass>().get(name).await {
                Ok(class) => {
                    let scheduling = serde_json::to_value(class.scheduling)?;
                    manifests.runtime_classes.insert(name.into(), scheduling);
                }
                Err(cause) => warn(format_args!(
                    "RuntimeClass {name} is left out of account: {cause}"
                )),
            }
        }
    }
    Ok(())
}

/// The reserved pools that this user may put a bare pod in.
pub async fn grants(cluster: &Cluster, rules: &Rules) -> Result<UseGrants, ClusterError> {
    let mut grants = UseGrants::default();
    let reserved = rules.set.reserved_pools();
    let any = Right::to("use", "berthpools.berth.dev");
    grants.all = !reserved.is_empty() && cluster.may(any).await?;
    for pool in reserved {
        let name = &pool.name;
        if grants.all || cluster.may(Right { name, ..any }).await? {
            grants.pools.insert(pool.name.clone());
        }
    }
    Ok(grants)
}

/// The cluster that the workloads' pods would be scheduled in.
pub struct TargetCluster {
    snapshot: ClusterSnapshot,
    /// For each workload that has pods in scope, whether all are in sync.
    in_sync: HashMap<WorkloadName, bool>,
}

impl TargetCluster {
    pub async fn read(
        cluster: &Cluster,
        rules: &Rules,
        manifests: &Manifests,
    ) -> Result<Self, ClusterError> {
        let mut namespaces = manifests
            .workloads
            .iter()
            .map(|workload| workload.namespace.as_str());
        let first = namespaces.next();
        let focus = first.filter(|first| namespaces.all(|other| other == *first));
        let reader = SnapshotReader {
            cluster,
            rules: Ok(rules),
            focus,
        };
        let mut collector = WorkloadCollector::new(rules);
        let snapshot = reader
            .read_what_is_permitted(|pod, _| collector.add(pod))
            .await?;
        let in_scope = collector
            .rows()
            .filter(|row| row.state != SyncState::OutOfScope);
        let in_sync = in_scope
            .map(|row| (row.workload.clone(), row.in_sync))
            .collect();
        Ok(Self { snapshot, in_sync })
    }

    pub fn is_in_sync(&self, workload: &ManifestWorkload) -> Option<bool> {
        self.in_sync
            .get(&WorkloadName::new(
                &workload.kind,
                &workload.namespace,
                &workload.name,
            ))
            .copied()
    }

    pub fn reservations(&self) -> &Reservations {
        &self.snapshot.reservations
    }

    fn pods_of(&self, workload: &ManifestWorkload, is_stored: bool) -> Vec<PodId> {
        let ManifestWorkload {
            kind,
            namespace,
            name,
            ..
        } = workload;
        if kind == "Pod" && is_stored {
            let named = self
                .snapshot
                .pods_in(namespace)
                .filter(|(_, pod)| pod.name == *name);
            return named.map(|(id, _)| id).collect();
        }
        self.snapshot
            .pods_of(&WorkloadName::new(kind, namespace, name))
    }

    /// Puts the next pod of each stored workload to the API server. Says why, if some could not be.
    pub async fn ask_admission(
        &mut self,
        cluster: &Cluster,
        stored: &[ManifestWorkload],
    ) -> Option<String> {
        let pods: Vec<PodId> = stored
            .iter()
            .flat_map(|workload| self.pods_of(workload, true))
            .collect();
        trial::not_asked(
            &ask_admission::about_pods(cluster, &mut self.snapshot, pods, |_| ()).await,
        )
    }

    /// A stored workload is judged by its running pods if it has any, since they have their
    /// sidecars and defaults. Any other is judged by its template.
    pub fn next_pod(
        &mut self,
        workload: &ManifestWorkload,
        explanation: &Explanation,
        is_stored: bool,
    ) -> Option<SchedulingResult> {
        let running = self.pods_of(workload, is_stored);
        let snapshot = &mut self.snapshot;
        if is_stored && (workload.kind == "Pod" || !running.is_empty()) {
            return snapshot.next_pod(&running);
        }
        let new = explanation.replacement(workload)?;
        Some(snapshot.ask_in_place_of(&new, running.first().copied()))
    }
}

//! Reads from a cluster what an explanation needs and its input doesn't give.

use k8s_openapi::api::node::v1::RuntimeClass;

use super::world::WorldReader;
use crate::cluster::{Cluster, ClusterError, read};
use crate::domain::decide::Rules;
use crate::domain::fit::{Landing, WorkloadName, World};
use crate::domain::manifest::{Explanation, Manifests, Workload};
use crate::domain::reserve::{Grants, Reservations};

pub struct UnreadRuntimeClass {
    pub name: String,
    pub cause: ClusterError,
}

/// Adds the workloads' namespaces and RuntimeClasses.
pub async fn fill_in(
    cluster: &Cluster,
    manifests: &mut Manifests,
) -> Result<Vec<UnreadRuntimeClass>, ClusterError> {
    let mut unread = Vec::new();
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
        if let Some(name) = workload.pod["spec"]["runtimeClassName"].as_str()
            && !manifests.runtime_classes.contains_key(name)
        {
            match cluster.global::<RuntimeClass>().get(name).await {
                Ok(class) => {
                    let scheduling = serde_json::to_value(class.scheduling)?;
                    manifests.runtime_classes.insert(name.into(), scheduling);
                }
                Err(cause) => unread.push(UnreadRuntimeClass {
                    name: name.into(),
                    cause,
                }),
            }
        }
    }
    Ok(unread)
}

/// The reserved pools that this user may put a bare pod in.
pub async fn grants(cluster: &Cluster, rules: &Rules) -> Result<Grants, ClusterError> {
    let mut grants = Grants::default();
    let reserved = rules.set.reserved_pools();
    grants.all = !reserved.is_empty() && cluster.may_use("").await?;
    for pool in reserved {
        if grants.all || cluster.may_use(&pool.name).await? {
            grants.pools.insert(pool.name.clone());
        }
    }
    Ok(grants)
}

/// The cluster that the workloads' pods would land in.
pub struct Outlook(World);

impl Outlook {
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
        let reader = WorldReader {
            cluster,
            rules: Ok(rules),
            focus,
        };
        Ok(Self(reader.read().await?))
    }

    pub fn reservations(&self) -> &Reservations {
        &self.0.reservations
    }

    /// A stored workload is judged by its running pods if it has any, since they have their
    /// sidecars and defaults. Any other is judged by its template.
    pub fn next_pod(
        &mut self,
        workload: &Workload,
        explanation: &Explanation,
        is_stored: bool,
    ) -> Option<Landing> {
        let world = &mut self.0;
        if workload.kind == "Pod" && is_stored {
            let (id, _) = world
                .pods_in(&workload.namespace)
                .find(|(_, pod)| pod.name == workload.name)?;
            return world.next_pod(&[id]);
        }
        let running = world.pods_of(&WorkloadName::new(
            workload.kind,
            &workload.namespace,
            &workload.name,
        ));
        if is_stored && !running.is_empty() {
            return world.next_pod(&running);
        }
        let new = explanation.replacement(workload)?;
        Some(world.ask_in_place_of(&new, running.first().copied()))
    }
}

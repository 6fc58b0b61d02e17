//! Reads from a cluster what an explanation needs and its input doesn't give.

use std::collections::HashMap;

use k8s_openapi::api::node::v1::RuntimeClass;

use super::world::WorldReader;
use crate::cluster::{Cluster, ClusterError, read};
use crate::domain::decide::Rules;
use crate::domain::drift::{Standing, Tally};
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
        let pod = workload.pod.value();
        if let Some(name) = pod["spec"]["runtimeClassName"].as_str()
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
pub struct Outlook {
    world: World,
    /// For each workload that has pods in scope, whether all are in line.
    in_line: HashMap<WorkloadName, bool>,
}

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
        let mut tally = Tally::new(rules);
        let world = reader.read_what_is_permitted(|pod| tally.add(pod)).await?;
        let in_scope = tally.rows().filter(|row| row.state != Standing::OutOfScope);
        let in_line = in_scope.map(|row| (row.workload(), row.in_sync)).collect();
        Ok(Self { world, in_line })
    }

    pub fn is_in_line(&self, workload: &Workload) -> Option<bool> {
        self.in_line
            .get(&WorkloadName::new(
                &workload.kind,
                &workload.namespace,
                &workload.name,
            ))
            .copied()
    }

    pub fn reservations(&self) -> &Reservations {
        &self.world.reservations
    }

    /// A stored workload is judged by its running pods if it has any, since they have their
    /// sidecars and defaults. Any other is judged by its template.
    pub fn next_pod(
        &mut self,
        workload: &Workload,
        explanation: &Explanation,
        is_stored: bool,
    ) -> Option<Landing> {
        let world = &mut self.world;
        if workload.kind == "Pod" && is_stored {
            let (id, _) = world
                .pods_in(&workload.namespace)
                .find(|(_, pod)| pod.name == workload.name)?;
            return world.next_pod(&[id]);
        }
        let running = world.pods_of(&WorkloadName::new(
            &workload.kind,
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

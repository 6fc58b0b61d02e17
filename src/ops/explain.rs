//! Reads from a cluster what an explanation needs and its input doesn't give.

use k8s_openapi::api::node::v1::RuntimeClass;

use crate::cluster::{Cluster, ClusterError, read};
use crate::domain::manifest::Manifests;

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

//! Reads what the webhook goes by.

use std::collections::BTreeMap;

use crate::cluster::{Cluster, ClusterError, read};
use crate::domain::decide::Rules;
use crate::domain::install::{Install, InstallError};
use crate::domain::model::ClusterDefault;
use crate::domain::policy::PolicySet;

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Install(#[from] InstallError),
}

/// For the namespace `only`, or for all.
pub async fn read(
    cluster: &Cluster,
    set: PolicySet,
    install: Option<Install>,
    only: Option<&str>,
) -> Result<Rules, RulesError> {
    let cluster_default = match &install {
        Some(install) => install.cluster_default()?,
        None => ClusterDefault::default(),
    };
    let name_is_enough = only.is_some() && install.is_none() && !set.needs_namespace_labels();
    let namespaces = match read::namespaces(cluster, only).await {
        Err(error) if error.is_forbidden() && name_is_enough => BTreeMap::new(),
        result => result?,
    };
    let namespaces = namespaces
        .into_iter()
        .map(|(name, namespace)| (name, namespace.labels))
        .collect();
    Ok(Rules {
        set,
        install,
        namespaces,
        cluster_default,
    })
}

/// The cluster's own. None if Berth is not installed, or they can't be read.
pub async fn installed(cluster: &Cluster) -> Option<Rules> {
    let install = read::installs(cluster).await.ok()?.pop()?;
    let resources = read::resources(cluster).await.ok()?;
    read(cluster, resources.set, Some(install), None).await.ok()
}

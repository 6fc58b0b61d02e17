//! Reads what the webhook goes by.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_admission::decide::{NodeFacts, Rules};
use berth_admission::model::ClusterDefault;
use berth_admission::policy::{API_VERSION, PolicySet};
use berth_admission::webhook_configuration::WebhookConfiguration;
use jiff::Timestamp;

use crate::cluster::{Cluster, ClusterError, read};

/// For the namespace `only`, or for all.
pub async fn read(
    cluster: &Cluster,
    set: PolicySet,
    configuration: Option<WebhookConfiguration>,
    only: Option<&str>,
) -> anyhow::Result<Rules> {
    let cluster_default = match &configuration {
        Some(configuration) => configuration.cluster_default()?,
        None => ClusterDefault::default(),
    };
    let name_is_enough = only.is_some() && configuration.is_none() && !set.needs_namespace_labels();
    let namespaces = match read::namespaces(cluster, only).await {
        Err(error) if error.is_forbidden() && name_is_enough => BTreeMap::new(),
        result => result?,
    };
    let namespaces = namespaces
        .into_iter()
        .map(|(name, namespace)| (name, namespace.labels))
        .collect();
    Ok(Rules {
        nodes: node_facts(cluster, &set).await?,
        set,
        configuration,
        namespaces,
        cluster_default,
    })
}

pub async fn node_facts(cluster: &Cluster, set: &PolicySet) -> Result<NodeFacts, ClusterError> {
    if !set.has_spread() {
        return Ok(NodeFacts::default());
    }
    match read::nodes(cluster, "").await {
        Err(error) if error.is_forbidden() => Ok(NodeFacts::unknown()),
        nodes => {
            let nodes = Vec::from_iter(nodes?.into_iter().map(Arc::new));
            let facts = NodeFacts::of(set, nodes.iter().map(Arc::as_ref));
            Ok(facts.with_outage(nodes.into_iter(), Timestamp::now))
        }
    }
}

/// The cluster's own, or why they can't be read. Where Berth is not installed, there are none.
pub async fn installed(cluster: &Cluster) -> Result<Rules, String> {
    let unread = |error| format!("Berth's policies can't be read: {error}");
    read_installed(cluster).await.map_err(unread)
}

async fn read_installed(cluster: &Cluster) -> anyhow::Result<Rules> {
    if !cluster.serves(API_VERSION).await? {
        return Ok(Rules::default());
    }
    let set = read::resources(cluster).await?.set;
    match read::configurations(cluster).await?.pop() {
        Some(configuration) => read(cluster, set, Some(configuration), None).await,
        None => Ok(Rules::default()),
    }
}

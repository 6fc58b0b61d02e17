//! What commands read from a cluster, once.

use std::collections::BTreeMap;

use berth_admission::model::Node;
use berth_admission::model::daemon_set::DaemonSet;
use berth_admission::model::namespace::Namespace;
use berth_admission::policy::{Kind, PolicySet};
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_admission::webhook_configuration::{ENABLED_LABEL, Scope};
use berth_scheduler::lease::{self, NodeLease};
use k8s_openapi::api::core::v1 as core;
use kube::core::PartialObjectMeta;

use super::berth_resources::{self, Stored};
use super::collection::{
    Collection, DAEMON_SETS, LEASES, NAMESPACES, NODES, WEBHOOK_CONFIGURATIONS,
};
use super::{Cluster, ClusterError, Query, from_json};

#[derive(Default)]
pub struct BerthResources {
    /// Those that are valid.
    pub set: PolicySet,
    /// What is wrong with each of the others.
    pub invalid: Vec<String>,
}

pub async fn resources(cluster: &Cluster) -> Result<BerthResources, ClusterError> {
    of_kinds(cluster, &Kind::BOTH).await
}

pub async fn stored(cluster: &Cluster, kind: Kind) -> Result<Vec<Stored>, ClusterError> {
    cluster
        .list(Collection::of(kind), Query::default(), Stored::parser(kind))
        .await
}

/// By a list, which needs no right besides those of a watch.
async fn by_name<T>(
    cluster: &Cluster,
    collection: Collection,
    name: &str,
    parse: fn(&str) -> serde_json::Result<T>,
) -> Result<Option<T>, ClusterError> {
    let fields = format!("metadata.name={name}");
    let query = Query::default().fields(&fields);
    Ok(cluster.list(collection, query, parse).await?.pop())
}

pub async fn pool(cluster: &Cluster, name: &str) -> Result<Option<Stored>, ClusterError> {
    by_name(
        cluster,
        Collection::of(Kind::Pool),
        name,
        Stored::parser(Kind::Pool),
    )
    .await
}

pub async fn node(cluster: &Cluster, name: &str) -> Result<Option<Node>, ClusterError> {
    by_name(cluster, NODES, name, Node::parse).await
}

/// The valid pools alone.
pub async fn pools(cluster: &Cluster) -> Result<PolicySet, ClusterError> {
    Ok(of_kinds(cluster, &[Kind::Pool]).await?.set)
}

async fn of_kinds(cluster: &Cluster, kinds: &[Kind]) -> Result<BerthResources, ClusterError> {
    let mut all = Vec::new();
    for &kind in kinds {
        all.extend(stored(cluster, kind).await?);
    }
    let mut invalid = Vec::new();
    for item in &all {
        if let Some(problem) = item.problem() {
            let kind = item.kind.name();
            invalid.push(format!(
                "{kind} {} is invalid and left out: {problem}",
                item.name
            ));
        }
    }
    let set = berth_resources::compile(&all);
    Ok(BerthResources { set, invalid })
}

/// The webhook configurations that have Berth's entry. There should be one.
pub async fn configurations(cluster: &Cluster) -> Result<Vec<WebhookConfiguration>, ClusterError> {
    let mut all: Vec<WebhookConfiguration> = cluster
        .list(WEBHOOK_CONFIGURATIONS, Query::default(), from_json)
        .await?;
    all.retain(|configuration| configuration.pods_entry().is_some());
    Ok(all)
}

pub async fn namespace(cluster: &Cluster, name: &str) -> Result<Namespace, ClusterError> {
    let object = cluster.global::<core::Namespace>().get(name).await?;
    Ok(object.metadata.into())
}

/// One namespace, or all, by name.
pub async fn namespaces(
    cluster: &Cluster,
    only: Option<&str>,
) -> Result<BTreeMap<String, Namespace>, ClusterError> {
    if let Some(name) = only {
        return Ok(BTreeMap::from([(
            name.into(),
            namespace(cluster, name).await?,
        )]));
    }
    let query = Query {
        metadata_only: true,
        ..Query::default()
    };
    let parse = |json: &str| {
        let object: PartialObjectMeta = from_json(json)?;
        let name = object.metadata.name.clone().unwrap_or_default();
        Ok((name, object.metadata.into()))
    };
    Ok(cluster
        .list(NAMESPACES, query, parse)
        .await?
        .into_iter()
        .collect())
}

pub async fn nodes(cluster: &Cluster, labels: &str) -> Result<Vec<Node>, ClusterError> {
    let query = Query::default().labels(labels);
    cluster.list(NODES, query, Node::parse).await
}

pub async fn daemon_sets(cluster: &Cluster) -> Result<Vec<DaemonSet>, ClusterError> {
    cluster
        .list(DAEMON_SETS, Query::default(), DaemonSet::parse)
        .await
}

/// By node, the seconds since its Lease was renewed, by the API server's clock.
pub async fn lease_silences(cluster: &Cluster) -> Result<BTreeMap<String, i64>, ClusterError> {
    // The time comes first, so that a slow list can't make a Lease look older.
    let now = cluster.time().await?;
    let query = Query {
        namespace: lease::NAMESPACE,
        metadata_only: true,
        ..Query::default()
    };
    let leases = cluster.list(LEASES, query, NodeLease::parse).await?;
    Ok(leases
        .iter()
        .filter_map(|lease| Some((lease.node.clone(), lease.silence(now)?)))
        .collect())
}

/// A hint for a user who may not read the webhook's scope. None if the namespace is opted in, or can't be read.
pub async fn lack_of_opt_in(cluster: &Cluster, name: &str) -> Option<String> {
    let labels = namespace(cluster, name).await.ok()?.labels;
    (!Scope::OptIn.includes(&labels)).then(|| format!("the namespace {name} lacks the label {ENABLED_LABEL}=true, without which Berth leaves it alone unless its scope is OptOut"))
}

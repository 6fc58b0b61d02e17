//! Pods as commands read them.

use std::collections::HashSet;

use berth_admission::model::pod::PodRef;
use berth_admission::model::{Node, Pod};
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;

use super::collection::PODS;
use super::raw::Raw;
use super::transport::Warnings;
use super::{Cluster, ClusterError, Query};

/// Before 1.31 each list by node scans every pod, so beyond a few nodes one list of all is cheaper.
pub const MAX_LISTS_BY_NODE: usize = 4;

#[derive(Deserialize)]
struct PodLocation {
    spec: PodLocationView,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodLocationView {
    #[serde(default)]
    node_name: String,
}

/// What a walk had to leave out.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("you may not list the pods of namespace {0}")]
    Namespace(String),
    #[error("pod {name} in {namespace} can't be read: {cause}")]
    Pod {
        name: Value,
        namespace: Value,
        /// Empty if it has none.
        node: String,
        cause: serde_json::Error,
    },
}

impl Unread {
    pub fn is_in(&self, name: &str) -> bool {
        match self {
            Self::Namespace(namespace) => namespace == name,
            Self::Pod { namespace, .. } => namespace == name,
        }
    }
}

pub async fn may_list_all(cluster: &Cluster) -> Result<bool, ClusterError> {
    let api = kube::Api::<k8s_openapi::api::core::v1::Pod>::all(cluster.client.clone());
    let one = kube::api::ListParams::default().limit(1);
    match cluster.call(api.list_metadata(&one)).await {
        Ok(_) => Ok(true),
        Err(error) if error.is_forbidden() => Ok(false),
        Err(error) => Err(error),
    }
}

/// What `keep` takes from each readable pod that has no node.
pub async fn unscheduled<T>(
    cluster: &Cluster,
    keep: &(impl Fn(PodRef<'_>) -> Option<T> + Sync),
) -> Result<Vec<T>, ClusterError> {
    let query = Query::default().fields("spec.nodeName=");
    let kept = cluster
        .list(PODS, query, |json| Ok(view(json, keep).ok().flatten()))
        .await?;
    Ok(kept.into_iter().flatten().collect())
}

/// Hands `visit` the pod in `json`.
pub fn view<R>(json: &str, visit: impl FnOnce(PodRef<'_>) -> R) -> serde_json::Result<R> {
    let pod: Pod<'_> = serde_json::from_str(json)?;
    Ok(visit(pod.parts()?))
}

/// Visits the pods of one namespace or of all, each with its JSON. If they may not be listed all
/// together, it tries each of `namespaces`, and fails if it knows of none.
pub async fn walk(
    cluster: &Cluster,
    only: Option<&str>,
    namespaces: &[&str],
    mut visit: impl FnMut(PodRef<'_>, &str),
) -> Result<Vec<Unread>, ClusterError> {
    let mut undecodable = Vec::new();
    let mut each = |json: &str| {
        if let Err(cause) = view(json, |pod| visit(pod, json)) {
            let pod: Value = serde_json::from_str(json)?;
            undecodable.push(Unread::Pod {
                name: pod["metadata"]["name"].clone(),
                namespace: pod["metadata"]["namespace"].clone(),
                node: pod["spec"]["nodeName"].as_str().unwrap_or_default().into(),
                cause,
            });
        }
        Ok(())
    };

    let mut unread = Vec::new();
    match cluster
        .each(PODS, Query::within(only.unwrap_or_default()), &mut each)
        .await
    {
        Err(error) if error.is_forbidden() && only.is_none() && !namespaces.is_empty() => {
            for namespace in namespaces {
                match cluster
                    .each(PODS, Query::within(namespace), &mut each)
                    .await
                {
                    Err(error) if error.is_forbidden() => {
                        unread.push(Unread::Namespace((*namespace).into()));
                    }
                    result => result?,
                }
            }
        }
        result => result?,
    }
    unread.append(&mut undecodable);
    Ok(unread)
}

/// What `keep` takes from each pod on `nodes`. A pod there that can't be read is an error.
pub async fn on_nodes<T>(
    cluster: &Cluster,
    nodes: &[Node],
    keep: &(impl Fn(PodRef<'_>) -> Option<T> + Sync),
) -> Result<Vec<T>, ClusterError> {
    let names: HashSet<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
    let mut selectors = Vec::new();
    if names.len() <= MAX_LISTS_BY_NODE {
        selectors.extend(names.iter().map(|name| format!("spec.nodeName={name}")));
    } else {
        selectors.push("spec.nodeName!=".to_owned());
    }
    let parse = |json: &str| {
        let placed: PodLocation = serde_json::from_str(json)?;
        if names.contains(placed.spec.node_name.as_str()) {
            view(json, keep)
        } else {
            Ok(None)
        }
    };
    let mut lists = Vec::new();
    for fields in &selectors {
        let query = Query::default().fields(fields);
        lists.push(cluster.list(PODS, query, &parse));
    }
    let lists = try_join_all(lists).await?;
    Ok(lists.into_iter().flatten().flatten().collect())
}

/// Hands `visit` the pod as the API server would store it. It is sent untyped, since a type would
/// drop fields that are newer than Berth, and what is left may be invalid.
pub async fn try_out<R>(
    cluster: &Cluster,
    namespace: &str,
    pod: &Value,
    visit: impl FnOnce(PodRef<'_>, &str) -> R,
) -> Result<R, ClusterError> {
    let pod = serde_json::from_str(&pod.to_string())?;
    let admitted = cluster.untyped(PODS, namespace).dry_run(&pod).await?;
    Ok(view(admitted.json(), |pod| visit(pod, admitted.json()))?)
}

/// What admission warns of, when it is asked about `pod`.
pub async fn warnings_about(
    cluster: &Cluster,
    namespace: &str,
    pod: &Value,
) -> Result<Vec<String>, ClusterError> {
    let url = PODS
        .api::<Raw>(&cluster.client, namespace)
        .resource_url()
        .to_owned();
    let params = kube::api::PostParams {
        dry_run: true,
        ..Default::default()
    };
    let warnings = Warnings::default();
    let ask = async {
        let mut request = kube::core::Request::new(url)
            .create(&params, pod.to_string().into())
            .map_err(kube::Error::BuildRequest)?;
        request.extensions_mut().insert(warnings.clone());
        cluster.client.request_text(request).await
    };
    cluster.call(ask).await?;
    Ok(warnings.0.lock().clone())
}

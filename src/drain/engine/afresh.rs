//! Reads afresh what a step's actions rest on, into the step's own copy of the cache.

use std::collections::BTreeSet;

use berth_admission::model::owners::ARGO;
use berth_admission::policy::Kind;
use berth_drain::Basis;
use berth_scheduler::PrunedPod;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::actions::CONCURRENT_CALLS;
use crate::cluster::kind_cache::Parsed;
use crate::cluster::pods::MAX_LISTS_BY_NODE;
use crate::cluster::{ClusterError, Query};
use crate::snapshot::cache::ClusterCache;

/// The first version whose API server lists a node's pods from an index.
const INDEXED_LISTS_SINCE: u32 = 31;

/// Each says whether the copy differed.
type Reads<'a> = Vec<BoxFuture<'a, Result<bool, ClusterError>>>;

/// Says whether `copy` differed from the API server.
pub(super) async fn read(
    copy: &ClusterCache,
    basis: &BTreeSet<Basis>,
) -> Result<bool, ClusterError> {
    let mut reads = vec![pods_by_node(copy, basis).boxed()];
    for part in basis {
        add_reads(&mut reads, copy, part);
    }
    let reads = futures::stream::iter(reads).buffer_unordered(CONCURRENT_CALLS);
    Ok(reads.try_collect::<Vec<bool>>().await?.contains(&true))
}

fn add_reads<'a>(reads: &mut Reads<'a>, copy: &'a ClusterCache, part: &'a Basis) {
    let cluster = &copy.cluster;
    let objects = |kinds: &[&str], namespace: &'a str, name: &'a str| -> Reads<'a> {
        let stores = copy
            .objects()
            .filter(|(source, _)| kinds.contains(&source.kind));
        stores
            .map(|(_, store)| store.read_part_afresh(cluster, namespace, name).boxed())
            .collect()
    };
    match part {
        Basis::Rules => {
            for kind in Kind::BOTH {
                reads.push(
                    copy.resources(kind)
                        .read_part_afresh(cluster, "", "")
                        .boxed(),
                );
            }
            let kinds = [
                "MutatingWebhookConfiguration",
                "ValidatingWebhookConfiguration",
                "CSIDriver",
            ];
            reads.extend(objects(&kinds, "", ""));
        }
        Basis::Namespace(name) => {
            reads.extend(objects(&["Namespace"], "", name));
            reads.extend(objects(
                &["ResourceQuota", "LimitRange", "Service"],
                name,
                "",
            ));
            reads.push(copy.budgets().read_part_afresh(cluster, name, "").boxed());
        }
        Basis::Workload(owner) => match owner.group.as_str() {
            "" => reads.extend(objects(&[&owner.kind], &owner.namespace, &owner.name)),
            // A Rollout is known by its ReplicaSets.
            ARGO => reads.extend(objects(&["ReplicaSet"], &owner.namespace, "")),
            _ => {}
        },
        Basis::Claim { namespace, name } => {
            reads.extend(objects(&["PersistentVolumeClaim"], namespace, name))
        }
        Basis::Volume(name) => reads.extend(objects(&["PersistentVolume"], "", name)),
        Basis::AttachLimit(node) => reads.extend(objects(&["CSINode"], "", node)),
        Basis::Node(name) => reads.push(copy.nodes().read_part_afresh(cluster, "", name).boxed()),
        Basis::PodsIn(namespace) => {
            reads.push(copy.pods().read_part_afresh(cluster, namespace, "").boxed())
        }
        // See `pods_by_node`.
        Basis::UnscheduledPods => {}
        // No store holds these.
        Basis::Template(_) | Basis::Room(_) => {}
    }
}

/// One list at a time. Where the API server can't use its index, as on an old etcd, each scans every
/// pod, and several at once can starve the renewal of the controller's own Lease.
async fn pods_by_node(copy: &ClusterCache, basis: &BTreeSet<Basis>) -> Result<bool, ClusterError> {
    let cluster = &copy.cluster;
    let nodes = Vec::from_iter(basis.iter().filter_map(|part| match part {
        Basis::Node(name) => Some(name),
        _ => None,
    }));
    if nodes.len() > MAX_LISTS_BY_NODE && cluster.minor().await < Some(INDEXED_LISTS_SINCE) {
        return copy.pods().read_part_afresh(cluster, "", "").await;
    }
    let mut differed = false;
    // First, so that a pod which gets its node meanwhile is in one list or the other.
    if basis.contains(&Basis::UnscheduledPods) {
        differed |= pods_on(copy, "").await?;
    }
    for node in nodes {
        differed |= pods_on(copy, node).await?;
    }
    Ok(differed)
}

/// With "", those that have no node. These are only added, since one that has just got a node must
/// not go missing between two lists.
async fn pods_on(copy: &ClusterCache, node: &str) -> Result<bool, ClusterError> {
    let query = Query {
        fields: &format!("spec.nodeName={node}"),
        ..Query::default()
    };
    let has_node = !node.is_empty();
    let is_there = |_: &str, pod: &Parsed<PrunedPod>| {
        has_node && pod.as_ref().is_ok_and(|pod| &*pod.node == node)
    };
    copy.pods()
        .read_afresh(&copy.cluster, query, is_there, |_| has_node)
        .await
}

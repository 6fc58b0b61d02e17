//! The writes and reads by which drains keep out of each other's way. `eviction_mark` has the protocol.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use berth_drain::eviction_mark::{self, Marker};
use berth_drain::{ActionError, AvailabilityGuard, DrainPod, PodAction, ReadyPods};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use crate::cluster::collection::PODS;
use crate::cluster::{Cluster, ClusterError, Query, nodes, pods, read};

/// The marks of one step.
pub(super) struct Marks {
    marker: Marker,
    /// By this machine's clock, which runs on while it is suspended.
    begun: Timestamp,
    /// The nodes that were to be written to, each with why that failed.
    written: BTreeMap<String, Result<bool, ClusterError>>,
    /// The siblings' nodes, as they were once all marks were written.
    nodes: Result<HashMap<String, Node>, ClusterError>,
}

impl Marks {
    /// Marks the pods whose evictions have a guard. None if there are none.
    pub async fn write(
        cluster: &Cluster,
        actions: &[PodAction],
    ) -> Result<Option<Self>, ClusterError> {
        let mut pods: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let mut sibling_nodes = BTreeSet::new();
        for action in actions {
            if let Some(guard) = action.guard() {
                pods.entry(action.pod.node.clone())
                    .or_default()
                    .insert(action.pod.uid.clone());
                sibling_nodes.extend(guard.siblings.values());
            }
        }
        if pods.is_empty() {
            return Ok(None);
        }
        let begun = Timestamp::now();
        let marker = Marker {
            id: format!("{:016x}", RandomState::new().hash_one(begun)),
            now: cluster.time().await?,
        };
        let mark = |node: &str, view: &NodeView<'_>| marker.patch(view, &pods[node]);
        let written = nodes::edit_each(cluster, pods.keys().cloned().collect(), mark).await;
        let written = BTreeMap::from_iter(written);
        let nodes = read_all(cluster, sibling_nodes).await;
        Ok(Some(Self {
            marker,
            begun,
            written,
            nodes,
        }))
    }

    /// `ready` is the pod's workload, read since the marks were written.
    pub fn check(
        &self,
        pod: &DrainPod,
        guard: &AvailabilityGuard,
        ready: &ReadyPods,
    ) -> Result<(), ActionError> {
        if let Some(Err(error)) = self.written.get(&pod.node) {
            return Err(ActionError::Failed(format!(
                "its node can't be written to: {error}"
            )));
        }
        let now = Timestamp::now();
        if now.duration_since(self.begun).unsigned_abs() > eviction_mark::USE {
            return Err(ActionError::Outdated);
        }
        guard.check(
            pod,
            &self.marker,
            self.nodes.as_ref().map_err(Clone::clone)?,
            ready,
            now,
        )
    }

    /// One that can't be taken back expires.
    pub async fn withdraw(self, cluster: &Cluster) {
        let unmark = |_: &str, view: &NodeView<'_>| self.marker.patch(view, &BTreeSet::new());
        nodes::edit_each(cluster, self.written.keys().cloned().collect(), unmark).await;
    }
}

async fn read_all(
    cluster: &Cluster,
    names: BTreeSet<&String>,
) -> Result<HashMap<String, Node>, ClusterError> {
    let reads: Vec<_> = names
        .into_iter()
        .map(|name| read::node(cluster, name))
        .collect();
    let reads = futures::stream::iter(reads).buffer_unordered(nodes::CONCURRENT_WRITES);
    let found: Vec<Option<Node>> = reads.try_collect().await?;
    Ok(found
        .into_iter()
        .flatten()
        .map(|node| (node.name.clone(), node))
        .collect())
}

pub(super) async fn ready_pods(
    cluster: &Cluster,
    pod: &DrainPod,
    guard: &AvailabilityGuard,
) -> Result<ReadyPods, ClusterError> {
    let query = Query::within(&pod.namespace).labels(&guard.selector);
    let parse = |json: &str| {
        pods::view(json, |pod| {
            let is_ready = pod.is_alive() && pod.status().is_ready();
            is_ready.then(|| (pod.metadata.uid.to_string(), pod.status().ready_since()))
        })
    };
    Ok(cluster
        .list(PODS, query, parse)
        .await?
        .into_iter()
        .flatten()
        .collect())
}

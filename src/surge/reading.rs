//! Reads afresh what a surged pod's removal rests on.

use std::collections::{BTreeSet, HashMap};

use berth_admission::model::Node;
use berth_drain::DrainPod;
use berth_drain::surge::reading::{self, Reading};
use berth_scheduler::NodeInfo;
use berth_scheduler::Workload;
use futures::future::try_join_all;
use jiff::Timestamp;

use super::writes::{read_deployment, siblings};
use crate::cluster::kind_cache::Parsed;
use crate::cluster::store::Objects;
use crate::cluster::{Cluster, ClusterError, read};
use crate::runner::context::{Context, Silence};

/// A node by its name, unless it is unknown or in doubt.
pub(crate) type NodeLookup<'a> = &'a (dyn Fn(&str) -> Option<Node> + Sync);

/// The controller's, from its cache and its lookout.
pub(crate) fn undoubted(
    context: &Context,
    cached: Objects<Parsed<NodeInfo>>,
) -> impl Fn(&str) -> Option<Node> + Sync {
    let silence = context.silence.clone();
    move |name| {
        let is_doubted = |silence: &Silence| silence.findings.doubts.contains_key(name);
        let is_doubted = silence
            .as_ref()
            .is_some_and(|silence| silence.borrow().as_ref().is_some_and(is_doubted));
        let info = cached.get(name)?.as_ref().as_ref().ok()?;
        (!is_doubted).then(|| info.node.clone())
    }
}

/// The Deployment of `pod` and its pods are fresh, and their nodes are those of `nodes`.
pub(crate) async fn read(
    cluster: &Cluster,
    pod: &DrainPod,
    nodes: NodeLookup<'_>,
) -> Result<Reading, ClusterError> {
    let deployment = read_deployment(cluster, pod).await?;
    let pods = siblings(cluster, pod, &deployment).await?;
    let (_, workload) = Workload::parse("Deployment", &serde_json::to_string(&deployment)?)?;
    Ok(Reading {
        live_nodes: live(pods.iter().filter_map(|pod| nodes(reading::node_of(pod)?))),
        min_ready: workload
            .needs
            .or(&pod.needs)
            .min_ready(reading::replicas(&deployment)),
        now: Timestamp::now(),
        deployment,
        pods,
    })
}

fn live(nodes: impl Iterator<Item = Node>) -> HashMap<String, Node> {
    let live = nodes.filter(|node| node.ready && !node.has_silent_taint());
    live.map(|node| (node.name.clone(), node)).collect()
}

/// Reads afresh the nodes that the reading counts on.
pub(crate) async fn confirm(cluster: &Cluster, reading: &mut Reading) -> Result<(), ClusterError> {
    let mut confirmed = BTreeSet::new();
    loop {
        let names = &BTreeSet::from_iter(reading.nodes_counted_on().map(String::from)) - &confirmed;
        if names.is_empty() {
            return Ok(());
        }
        let fresh = try_join_all(names.iter().map(|name| read::node(cluster, name))).await?;
        reading.live_nodes.retain(|name, _| !names.contains(name));
        reading.live_nodes.extend(live(fresh.into_iter().flatten()));
        confirmed.extend(names);
    }
}

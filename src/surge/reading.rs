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
use crate::runner::context::Context;

/// The Deployment of `pod` and its pods are fresh, and their nodes are those of `cached`.
pub(crate) async fn read(
    context: &Context,
    cluster: &Cluster,
    pod: &DrainPod,
    cached: Objects<Parsed<NodeInfo>>,
) -> Result<Reading, ClusterError> {
    let deployment = read_deployment(cluster, pod).await?;
    let pods = siblings(cluster, pod, &deployment).await?;
    let (_, workload) = Workload::parse("Deployment", &serde_json::to_string(&deployment)?)?;
    let needs = workload.needs.or(&pod.needs);

    let silence = context.silence.as_ref().map(|silence| silence.borrow());
    let findings = silence
        .as_ref()
        .and_then(|silence| Some(&silence.as_ref()?.findings));
    let nodes = pods
        .iter()
        .filter_map(|pod| cached.get(reading::node_of(pod)?)?.as_ref().as_ref().ok());
    let nodes = nodes
        .map(|info| &info.node)
        .filter(|node| !findings.is_some_and(|findings| findings.doubts.contains_key(&node.name)));
    Ok(Reading {
        live_nodes: live(nodes.cloned()),
        min_ready: needs.min_ready(reading::replicas(&deployment)),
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

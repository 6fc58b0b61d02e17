//! Reads one Deployment afresh, and makes the writes that end its surges.

use std::collections::{BTreeSet, HashMap};

use berth_admission::model::Node;
use berth_drain::surge::ending::{Ending, Reading, Write};
use berth_drain::surge::record::SurgeRecord;
use berth_drain::{ActionError, DrainPod};
use futures::future::try_join_all;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::writes::{by_uid, read_deployment, siblings};
use crate::cluster::events::{About, Notice};
use crate::cluster::{Cluster, ClusterError, read};
use crate::runner::context::Context;

/// Beyond those that a workload needs, so many pods' nodes are read afresh.
const SPARE_NODES: usize = 4;

/// The surged pods and the spares of one ReplicaSet.
pub(super) struct Group<'a> {
    /// Any of them, with its record.
    pub example: (&'a DrainPod, &'a SurgeRecord),
    /// By uid.
    pub endings: HashMap<String, Ending>,
    pub min_ready: usize,
    /// Of its Deployment's pods, as the cache has them.
    pub live_nodes: HashMap<String, Node>,
}

/// Says whether anything was written.
pub(super) async fn end(context: &Context, mut group: Group<'_>) -> Result<bool, ActionError> {
    let (cluster, (pod, record)) = (context.model.cluster(), group.example);
    let deployment = read_deployment(cluster, pod).await?;
    let replica_sets = cluster.within::<ReplicaSet>(&pod.namespace);
    let replica_set = replica_sets.find(&record.owner.name).await?;
    let pods = siblings(cluster, pod, &deployment).await?;
    let cached = group.live_nodes.clone();
    let mut reading = Reading {
        deployment: &deployment,
        owner: &record.owner.uid,
        replica_set: replica_set.as_ref(),
        pods: &pods,
        live_nodes: &cached,
        min_ready: group.min_ready,
        now: Timestamp::now(),
    };
    let mut writes = reading.writes(&group.endings);
    if writes
        .iter()
        .any(|(_, write)| matches!(write, Write::Evict | Write::Discard))
    {
        let counted = reading.available().filter(|node| !node.is_being_drained());
        let counted = counted
            .take(group.min_ready + SPARE_NODES)
            .map(|node| node.name.clone());
        refresh(cluster, counted.collect(), &mut group.live_nodes).await?;
        reading.live_nodes = &group.live_nodes;
        writes = reading.writes(&group.endings);
    }
    for (pod, write) in &writes {
        carry_out(context, pod, write).await?;
    }
    Ok(!writes.is_empty())
}

async fn refresh(
    cluster: &Cluster,
    names: BTreeSet<String>,
    live: &mut HashMap<String, Node>,
) -> Result<(), ClusterError> {
    let fresh = try_join_all(names.iter().map(|name| read::node(cluster, name))).await?;
    live.retain(|name, _| !names.contains(name));
    let still_live = fresh
        .into_iter()
        .flatten()
        .filter(|node| node.ready && !node.has_silent_taint());
    live.extend(still_live.map(|node| (node.name.clone(), node)));
    Ok(())
}

async fn carry_out(context: &Context, pod: &Pod, write: &Write) -> Result<(), ActionError> {
    let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
    let pods = context.model.cluster().within::<Pod>(&namespace);
    let notice = match write {
        Write::MarkSpare(patch) | Write::UnmarkSpare(patch) => {
            pods.merge(&name, patch).await?;
            return Ok(());
        }
        Write::GiveBack(patch) => {
            pods.merge(&name, patch).await?;
            context.metrics.pods_given_back.inc();
            Notice::normal(
                "GivenBack",
                "Given back to its ReplicaSet, which drops its replacement",
            )
        }
        Write::Evict => {
            pods.evict(&name, &by_uid(pod)).await?;
            Notice::normal("Evicted", "Evicted, as its surge is over")
        }
        Write::Discard => {
            match pods
                .evict(&name, &by_uid(pod))
                .await
                .map_err(ActionError::from)
            {
                Err(ActionError::RefusedByBudget(_)) => pods.delete(&name, &by_uid(pod)).await?,
                result => result?,
            }
            Notice::normal("Evicted", "Evicted, as its ReplicaSet wants no pod")
        }
    };
    let uid = &pod.uid().unwrap_or_default();
    context.events.publish(
        About::Pod {
            namespace: &namespace,
            name: &name,
            uid,
        },
        notice,
    );
    Ok(())
}

//! Reads one Deployment afresh, and makes the writes that end its surges.

use std::collections::{BTreeMap, HashMap};

use berth_drain::surge::ending::{Ending, Write};
use berth_drain::surge::record::SurgeRecord;
use berth_drain::{ActionError, DrainPod};
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::reading::{self, NodeLookup};
use super::writes::by_uid;
use crate::cluster::Cluster;

/// The surged pods and the spares of one ReplicaSet, each with its record. It is never empty.
pub(crate) type Members<'a> = Vec<(&'a DrainPod, &'a SurgeRecord)>;

/// By the uid of the ReplicaSet.
pub(crate) fn by_owner(pods: &[DrainPod]) -> BTreeMap<&str, Members<'_>> {
    let mut groups: BTreeMap<&str, Members<'_>> = BTreeMap::new();
    for (pod, record) in pods
        .iter()
        .filter_map(|pod| Some((pod, pod.surge.as_ref()?)))
    {
        groups
            .entry(&record.owner.uid)
            .or_default()
            .push((pod, record));
    }
    groups
}

/// `endings` is by uid, and `report` hears of each write that is made.
pub(crate) async fn end(
    cluster: &Cluster,
    members: &Members<'_>,
    endings: &HashMap<String, Ending>,
    nodes: NodeLookup<'_>,
    report: impl Fn(&Pod, &Write),
) -> Result<(), ActionError> {
    let (pod, record) = members[0];
    let mut reading = reading::read(cluster, pod, nodes).await?;
    let replica_set = cluster
        .within::<ReplicaSet>(&pod.namespace)
        .find(&record.owner.name)
        .await?;
    let (owner, replica_set) = (&record.owner.uid, replica_set.as_ref());
    let is_removal = |(_, write): &(&Pod, Write)| matches!(write, Write::Evict | Write::Discard);
    if reading
        .writes(owner, replica_set, endings)
        .iter()
        .any(is_removal)
    {
        reading::confirm(cluster, &mut reading).await?;
    }
    for (pod, write) in reading.writes(owner, replica_set, endings) {
        carry_out(cluster, pod, &write).await?;
        report(pod, &write);
    }
    Ok(())
}

async fn carry_out(cluster: &Cluster, pod: &Pod, write: &Write) -> Result<(), ActionError> {
    let (pods, name) = (
        cluster.within::<Pod>(&pod.namespace().unwrap_or_default()),
        pod.name_any(),
    );
    match write {
        Write::MarkSpare(patch) | Write::UnmarkSpare(patch) | Write::GiveBack(patch) => {
            _ = pods.merge(&name, patch).await?
        }
        Write::Evict => pods.evict(&name, &by_uid(pod)).await?,
        Write::Discard => match pods
            .evict(&name, &by_uid(pod))
            .await
            .map_err(ActionError::from)
        {
            Err(ActionError::RefusedByBudget(_)) => pods.delete(&name, &by_uid(pod)).await?,
            result => result?,
        },
    }
    Ok(())
}

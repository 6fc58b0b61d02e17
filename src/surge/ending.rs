//! Reads one Deployment afresh, and makes the writes that end its surges.

use std::collections::HashMap;

use berth_drain::surge::ending::{Ending, Write};
use berth_drain::surge::record::SurgeRecord;
use berth_drain::{ActionError, DrainPod};
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::reading;
use super::writes::by_uid;
use crate::cluster::events::{About, Notice};
use crate::runner::context::Context;

/// The surged pods and the spares of one ReplicaSet.
pub(super) struct Group<'a> {
    /// Any of them, with its record.
    pub example: (&'a DrainPod, &'a SurgeRecord),
    /// By uid.
    pub endings: HashMap<String, Ending>,
}

pub(super) async fn end(context: &Context, group: Group<'_>) -> Result<(), ActionError> {
    let (cluster, (pod, record)) = (context.model.cluster(), group.example);
    let mut reading = reading::read(
        context,
        cluster,
        pod,
        context.model.cache.nodes().current()?,
    )
    .await?;
    let replica_set = cluster
        .within::<ReplicaSet>(&pod.namespace)
        .find(&record.owner.name)
        .await?;
    let (owner, replica_set) = (&record.owner.uid, replica_set.as_ref());
    let is_removal = |(_, write): &(&Pod, Write)| matches!(write, Write::Evict | Write::Discard);
    if reading
        .writes(owner, replica_set, &group.endings)
        .iter()
        .any(is_removal)
    {
        reading::confirm(cluster, &mut reading).await?;
    }
    for (pod, write) in reading.writes(owner, replica_set, &group.endings) {
        carry_out(context, pod, &write).await?;
    }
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

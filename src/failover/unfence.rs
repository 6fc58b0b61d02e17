//! Takes Berth's out-of-service taint off nodes that have restarted.

use std::collections::HashSet;

use berth_forecast::fence::{UnfenceRefusal, may_unfence, unfence_patch};
use berth_scheduler::{ClusterSnapshot, NodeInfo};
use k8s_openapi::api::storage::v1::VolumeAttachment;

use super::fence::missing_rights;
use crate::cli::terminal::{safe, say};
use crate::cluster::collection::VOLUME_ATTACHMENTS;
use crate::cluster::{Cluster, ClusterError, Query, from_json, nodes, read};
use crate::runner::control::RunError;
use crate::snapshot::read::SnapshotReader;

pub struct Unfence {
    pub nodes: Vec<NodeInfo>,
    pub not_fenced: Vec<String>,
    pub refusals: Vec<(String, UnfenceRefusal)>,
    pub missing_rights: Vec<String>,
}

/// A volume whose pod or claim can't be read counts as unused.
fn unused_attachments(
    node: &str,
    all: &[VolumeAttachment],
    snapshot: &ClusterSnapshot,
) -> Vec<String> {
    let pods = snapshot
        .node_named(node)
        .into_iter()
        .flat_map(|id| snapshot.node_info(id).pods());
    let mut used = HashSet::new();
    for pod in pods
        .map(|id| snapshot.pod(*id))
        .filter(|pod| pod.deletion.is_none())
    {
        let claims = pod.requirements.claims.iter();
        used.extend(claims.filter_map(|claim| {
            snapshot
                .objects
                .storage
                .claim(&pod.requirements.namespace, claim)?
                .volume
                .clone()
        }));
    }
    let here = all
        .iter()
        .filter(|attachment| attachment.spec.node_name == node);
    let volumes = here.filter_map(|attachment| {
        attachment
            .spec
            .source
            .persistent_volume_name
            .clone()
            .or(attachment.metadata.name.clone())
    });
    volumes.filter(|volume| !used.contains(volume)).collect()
}

impl Unfence {
    pub async fn plan(cluster: &Cluster, chosen: Vec<NodeInfo>) -> Result<Self, ClusterError> {
        let (nodes, not_fenced): (Vec<_>, Vec<_>) =
            chosen.into_iter().partition(|info| info.node.is_fenced());
        let attachments: Vec<VolumeAttachment> = cluster
            .list(VOLUME_ATTACHMENTS, Query::default(), from_json)
            .await?;
        let reader = SnapshotReader {
            cluster,
            rules: Err("they are not needed"),
            focus: None,
        };
        let snapshot = reader.read().await?;
        let silences = read::lease_silences(cluster).await?;
        let refusal = |info: &NodeInfo| {
            let name = &info.node.name;
            let verdict = may_unfence(
                info,
                silences.get(name).copied(),
                unused_attachments(name, &attachments, &snapshot),
            );
            Some((name.clone(), verdict.err()?))
        };
        Ok(Self {
            refusals: nodes.iter().filter_map(refusal).collect(),
            missing_rights: missing_rights(cluster, &nodes).await?,
            not_fenced: not_fenced.into_iter().map(|info| info.node.name).collect(),
            nodes,
        })
    }

    pub async fn run(&self, cluster: &Cluster) -> Result<(), RunError> {
        for info in &self.nodes {
            let name = &info.node.name;
            if !nodes::edit(cluster, name, &|view| unfence_patch(view, info)).await? {
                return Err(RunError::Outdated(format!(
                    "node {name} has gone, or no longer has Berth's taint"
                )));
            }
            say(format_args!("Unfenced {}.", safe(name)));
        }
        Ok(())
    }
}

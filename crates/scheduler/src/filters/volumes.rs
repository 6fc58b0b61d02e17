//! Bound volumes: the nodes and zones that they reach, and claims that only one pod may use.

use berth_admission::model::node::TOPOLOGY_LABELS;

use super::context::FilterContext;
use super::failure::{Filter, Passed};
use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::PodId;
use crate::scheduling_requirements::SchedulingRequirements;
use crate::storage::VolumeInfo;
use crate::unknown_reason::ObjectKind;

/// Each with the name of its claim.
#[derive(Default)]
pub(super) struct Volumes<'w> {
    missing: Option<&'w str>,
    bound: Vec<(&'w str, &'w VolumeInfo)>,
    holders: Vec<(&'w str, Vec<PodId>)>,
}

impl<'w> Volumes<'w> {
    pub fn prepare(snapshot: &'w ClusterSnapshot, pod: &'w SchedulingRequirements) -> Self {
        let mut volumes = Self::default();
        let storage = &snapshot.objects.storage;
        for name in &pod.claims {
            let claim = storage.claim(&pod.namespace, name);
            let Some(claim) = claim.filter(|claim| !claim.is_being_deleted) else {
                if !pod.brings_claims && snapshot.objects.lacks(ObjectKind::Claims).is_none() {
                    volumes.missing = Some(name);
                }
                continue;
            };
            if let Some(volume) = storage.volume_of(&pod.namespace, name) {
                volumes.bound.push((name, volume));
            }
            if claim.is_for_one_pod {
                let holders = snapshot.pods_in(&pod.namespace).filter(|(_, other)| {
                    other.node_id.is_some() && other.requirements.claims.contains(name)
                });
                volumes
                    .holders
                    .push((name, holders.map(|(id, _)| id).collect()));
            }
        }
        volumes
    }

    pub fn check(&self, context: FilterContext<'_, '_>) -> Passed<'w> {
        if let Some(claim) = self.missing {
            return Err(Filter::MissingClaim.about(claim));
        }
        let node = &context.node_info.node;
        for (claim, volume) in &self.bound {
            if !volume.affinity.admits(&node.name, &node.labels) {
                return Err(Filter::VolumeAffinity.about(claim));
            }
            if !is_in_zone(volume, context) {
                return Err(Filter::VolumeZone.about(claim));
            }
        }
        for (claim, holders) in &self.holders {
            if context.count(holders) > 0 {
                return Err(Filter::ClaimInUse.about(claim));
            }
        }
        Ok(())
    }
}

/// A node with no such label at all is in a cluster of one zone.
fn is_in_zone(volume: &VolumeInfo, context: FilterContext<'_, '_>) -> bool {
    let is_met = |(key, zones): (&str, &str)| {
        let newer_key = key.replace("failure-domain.beta.", "topology.");
        let own = context.label(key).or(context.label(&newer_key));
        zones.split("__").any(|zone| Some(zone) == own)
    };
    volume.topology.iter().all(is_met)
        || TOPOLOGY_LABELS
            .iter()
            .all(|key| context.label(key).is_none())
}

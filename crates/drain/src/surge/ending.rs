//! Ends the surges of one ReplicaSet that are no drain's, from a fresh reading of its Deployment.

use std::cmp::Reverse;
use std::collections::HashMap;

use berth_admission::model::Node;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::patch;
use super::record::SurgeRecord;
use crate::action::UndoReason;
use crate::step_clock::has_been_ready_for;
use crate::wait_reasons::ActionError;

/// What a surge's cause wants for its pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// Nothing, unless it is of an old version.
    NodeIsDown,
    Wait,
    /// Its replacement is the one to go.
    GiveBack,
    /// Once its Deployment is whole without it.
    Evict,
}

pub struct Reading<'a> {
    pub deployment: &'a Deployment,
    /// The uid of the ReplicaSet, and the one of its name, if that exists.
    pub owner: &'a str,
    pub replica_set: Option<&'a ReplicaSet>,
    /// All those of the Deployment.
    pub pods: &'a [Pod],
    /// Of their nodes, those that are Ready and in no doubt, by name.
    pub live_nodes: &'a HashMap<String, Node>,
    pub min_ready: usize,
    pub now: Timestamp,
}

/// Each is made only if those before it were.
#[derive(Debug, PartialEq)]
pub enum Write {
    MarkSpare(Value),
    UnmarkSpare(Value),
    GiveBack(Value),
    Evict,
    /// An eviction that no budget may stop, since a ReplicaSet would just delete the pod.
    Discard,
}

fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

fn has_ended(pod: &Pod) -> bool {
    let phase = pod
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

fn owner_of(pod: &Pod) -> Option<(&str, &str)> {
    let mut owners = pod.metadata.owner_references.iter().flatten();
    let owner = owners.find(|owner| owner.controller == Some(true))?;
    Some((&owner.kind, &owner.uid))
}

impl<'a> Reading<'a> {
    fn staying(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.pods
            .iter()
            .filter(|pod| pod.metadata.deletion_timestamp.is_none())
    }

    fn is_on_a_dead_node(&self, pod: &Pod) -> bool {
        node_of(pod).is_some_and(|node| !self.live_nodes.contains_key(node))
    }

    /// The node of each attached pod that is available.
    pub fn available(&self) -> impl Iterator<Item = &'a Node> {
        let seconds = patch::min_ready_seconds(self.deployment);
        self.staying().filter_map(move |pod| {
            let is_attached = matches!(owner_of(pod), Some(("ReplicaSet", _)));
            let is_available = has_been_ready_for(patch::ready_since(pod)?, seconds, self.now);
            self.live_nodes
                .get(node_of(pod)?)
                .filter(|_| is_attached && is_available)
        })
    }

    fn replicas(&self) -> usize {
        let replicas = self.deployment.spec.as_ref().and_then(|spec| spec.replicas);
        usize::try_from(replicas.unwrap_or(1)).unwrap_or(0)
    }

    /// A drain marks its node first, so it sees this eviction, or else this sees its mark.
    fn is_up(&self) -> bool {
        let safe = self.available().filter(|node| !node.is_being_drained());
        safe.count() >= self.min_ready.min(self.replicas())
    }

    fn is_whole(&self) -> bool {
        self.is_up() && self.available().count() >= self.replicas()
    }

    /// `endings` is by uid.
    pub fn writes(&self, endings: &HashMap<String, Ending>) -> Vec<(&'a Pod, Write)> {
        let mut surged = Vec::from_iter(self.staying().filter_map(|pod| {
            let record = patch::record_of(pod)
                .filter(|record| record.cause.is_some() && record.owner.uid == self.owner)?;
            Some((pod, record, *endings.get(pod.metadata.uid.as_ref()?)?))
        }));
        surged.sort_by_key(|(pod, ..)| &pod.metadata.creation_timestamp);
        let wanted = match patch::wanted_by(self.owner, self.deployment, self.replica_set) {
            Ok(wanted) => wanted,
            Err(ActionError::Outdated) => return Vec::new(),
            Err(_) => {
                // An old version must not come back into service, but nor may the only one that serves go.
                let can_do_without = self.is_up() || !patch::may_surge(self.deployment);
                surged.retain(|(pod, ..)| {
                    can_do_without
                        || self.is_on_a_dead_node(pod)
                        || patch::ready_since(pod).is_none()
                });
                return surged
                    .into_iter()
                    .map(|(pod, ..)| (pod, Write::Discard))
                    .collect();
            }
        };
        surged.retain(|(pod, ..)| !self.is_on_a_dead_node(pod));
        let returning = surged.extract_if(.., |(pod, _, ending)| {
            *ending == Ending::GiveBack && !has_ended(pod)
        });
        let (mut writes, surplus) = self.give_back(
            wanted,
            returning.map(|(pod, record, _)| (pod, record)).collect(),
        );
        let leaving = surged
            .into_iter()
            .filter(|(.., ending)| matches!(ending, Ending::Evict | Ending::GiveBack));
        // A spare that this makes its ReplicaSet drop must not count.
        let is_whole = writes.is_empty() && self.is_whole();
        let leaving = leaving
            .map(|(pod, ..)| pod)
            .chain(surplus)
            .filter(|pod| is_whole || has_ended(pod));
        writes.extend(leaving.map(|pod| (pod, Write::Evict)));
        writes
    }

    /// Also returns those for which the ReplicaSet has neither room nor a spare.
    fn give_back(
        &self,
        wanted: usize,
        mut returning: Vec<(&'a Pod, SurgeRecord)>,
    ) -> (Vec<(&'a Pod, Write)>, Vec<&'a Pod>) {
        let is_its_own =
            |pod: &&Pod| owner_of(pod) == Some(("ReplicaSet", self.owner)) && !has_ended(pod);
        let mut own = Vec::from_iter(self.staying().filter(is_its_own));
        // The ReplicaSet has yet to drop the last spare.
        let Some(mut room) = wanted.checked_sub(own.len()) else {
            return Default::default();
        };
        // It would drop that one, and not the spare.
        if own.iter().any(|pod| self.is_on_a_dead_node(pod)) {
            returning.clear();
        }
        // In the ReplicaSet's own order, and then the newest.
        own.sort_by_key(|pod| {
            let (is_ready, is_marked) = (
                patch::ready_since(pod).is_some(),
                patch::spare_of(pod).is_some(),
            );
            (
                node_of(pod).is_some(),
                is_ready,
                !is_marked,
                Reverse(pod.metadata.creation_timestamp.clone()),
            )
        });
        let (mut marks, mut returns, mut surplus) = (Vec::new(), Vec::new(), Vec::new());
        for (pod, record) in returning {
            let is_spare = |other: &&Pod| {
                patch::ready_since(other).is_none()
                    || other.metadata.creation_timestamp >= pod.metadata.creation_timestamp
            };
            if room > 0 {
                room -= 1;
            } else if patch::ready_since(pod).is_none() {
                // The ReplicaSet drops this one, or another that serves no one.
            } else if let Some(index) = own.iter().position(is_spare) {
                let spare = own.remove(index);
                if patch::spare_of(spare).is_none() {
                    marks.push((spare, Write::MarkSpare(patch::mark_spare(spare, &record))));
                }
            } else {
                surplus.push(pod);
                continue;
            }
            returns.push((
                pod,
                Write::GiveBack(patch::reattach(
                    pod,
                    &record,
                    &UndoReason::Cancelled,
                    self.deployment,
                )),
            ));
        }
        own.retain(|pod| patch::spare_of(pod).is_some());
        marks.extend(
            own.into_iter()
                .map(|pod| (pod, Write::UnmarkSpare(patch::annotate(pod, None)))),
        );
        marks.extend(returns);
        (marks, surplus)
    }
}

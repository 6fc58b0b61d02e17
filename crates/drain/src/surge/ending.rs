//! Ends the surges of one ReplicaSet that are no drain's, from a fresh reading of its Deployment.

use std::cmp::Reverse;
use std::collections::HashMap;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::patch;
use super::reading::{Reading, node_of, owner_of};
use super::record::SurgeRecord;
use crate::action::UndoReason;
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
    /// Its eviction is held, and is due once its Deployment has its `min-ready` without it.
    Leave,
    /// The same, but no one waits any more, so until then it may go back.
    LeaveOrGiveBack,
    /// No controller will wait for its node. It goes back if that is alive, and else is evicted.
    Now,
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

fn has_ended(pod: &Pod) -> bool {
    let phase = pod
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

impl Reading {
    /// `owner` is the uid of the ReplicaSet, and `replica_set` the one of its name. `endings` is by uid.
    pub fn writes(
        &self,
        owner: &str,
        replica_set: Option<&ReplicaSet>,
        endings: &HashMap<String, Ending>,
    ) -> Vec<(&Pod, Write)> {
        let mut surged = Vec::from_iter(self.staying().filter_map(|pod| {
            let record = patch::record_of(pod)
                .filter(|record| record.cause.is_some() && record.owner.uid == owner)?;
            Some((pod, record, *endings.get(pod.metadata.uid.as_ref()?)?))
        }));
        surged.sort_by_key(|(pod, ..)| &pod.metadata.creation_timestamp);
        let wanted = match patch::wanted_by(owner, &self.deployment, replica_set) {
            Ok(wanted) => wanted,
            Err(ActionError::Outdated) => return Vec::new(),
            Err(_) => {
                // An old version must not come back into service, but nor may the only one that serves go.
                let can_do_without = self.is_up() || !patch::may_surge(&self.deployment);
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
        surged.retain_mut(|(pod, _, ending)| {
            let is_dead = self.is_on_a_dead_node(pod);
            match ending {
                Ending::Now if is_dead => *ending = Ending::Evict,
                Ending::Now => *ending = Ending::GiveBack,
                _ => return !is_dead,
            }
            true
        });
        let is_held = |ending: &Ending| matches!(ending, Ending::Leave | Ending::LeaveOrGiveBack);
        let is_up = self.is_up();
        let due = surged
            .iter()
            .filter(|(pod, _, ending)| is_held(ending) && (is_up || has_ended(pod)));
        let due = Vec::from_iter(due.map(|(pod, ..)| (*pod, Write::Evict)));
        if !due.is_empty() {
            return due;
        }
        let returning = surged.extract_if(.., |(pod, _, ending)| {
            matches!(ending, Ending::GiveBack | Ending::LeaveOrGiveBack) && !has_ended(pod)
        });
        let (mut writes, surplus) = self.give_back(
            owner,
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
    fn give_back<'a>(
        &'a self,
        owner: &str,
        wanted: usize,
        mut returning: Vec<(&'a Pod, SurgeRecord)>,
    ) -> (Vec<(&'a Pod, Write)>, Vec<&'a Pod>) {
        let is_its_own =
            |pod: &&Pod| owner_of(pod) == Some(("ReplicaSet", owner)) && !has_ended(pod);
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
                    &self.deployment,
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

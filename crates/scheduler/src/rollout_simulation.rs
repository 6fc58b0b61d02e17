//! A rollout, simulated to its end or to the pod that holds it up.

use std::collections::VecDeque;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::PodId;
use crate::recovery::Recovery;
use crate::replacement::Replacement;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    /// A StatefulSet's: each pod goes before its replacement comes, with the same claims.
    #[default]
    OneByOne,
    /// A Deployment's: old pods go only while no more than so many are unavailable.
    Rolling { unavailable: usize },
}

impl ClusterSnapshot {
    /// Replaces `pods` by pods like `new`, and gives the worst answer on the way.
    pub fn roll(
        &mut self,
        pods: &[PodId],
        new: &Replacement,
        strategy: Strategy,
    ) -> Option<Recovery> {
        let recoveries = match strategy {
            Strategy::OneByOne => self.roll_one_by_one(pods, new),
            Strategy::Rolling { unavailable } => self.roll_with_surge(pods, new, unavailable),
        };
        recoveries.into_iter().rev().max_by_key(Recovery::severity)
    }

    fn roll_one_by_one(&mut self, pods: &[PodId], new: &Replacement) -> Vec<Recovery> {
        let mut recoveries = Vec::new();
        for id in pods.iter().rev() {
            let Some(own) = self.pod(*id).next.clone() else {
                continue;
            };
            let new = new.with(|requirements| {
                requirements.claims = own.requirements.claims.clone();
                requirements.labels = own.requirements.labels.clone();
            });
            recoveries.push(self.recover(*id, &new, 0).0);
        }
        recoveries
    }

    fn roll_with_surge(
        &mut self,
        pods: &[PodId],
        new: &Replacement,
        unavailable: usize,
    ) -> Vec<Recovery> {
        // The controller takes unready pods first. Of the rest, assume those that free no useful capacity.
        let mut old = pods.to_vec();
        old.sort_by_key(|id| {
            let pod = self.pod(*id);
            (
                pod.ready,
                pod.node_id
                    .is_some_and(|node_id| new.requirements.selects(&self.node_info(node_id).node)),
            )
        });
        let mut old = VecDeque::from(old);
        let needed = pods.len().saturating_sub(unavailable);
        let mut recoveries: Vec<Recovery> = Vec::new();
        loop {
            while let Some(id) = old.front().copied()
                && (!self.pod(id).ready || old.len() + recoveries.len() > needed)
            {
                self.evict(id);
                old.pop_front();
            }
            if recoveries.len() == pods.len() {
                return recoveries;
            }
            let (recovery, _) = self.recreate(pods[0], new, 0);
            if recovery.is_no() {
                return vec![recovery];
            }
            recoveries.push(recovery);
        }
    }
}

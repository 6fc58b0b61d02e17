//! Whether a removed pod comes back: its owner must make another, admission must take that, and
//! the scheduler must find it a node. Drains, restarts and forecasts all ask here.

use std::collections::HashSet;

use berth_admission::model::owners::Replaces;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::job_failure_policy::OnDisruption;
use crate::node_info::PodId;
use crate::pod_info::PodInfo;
use crate::replacement::Replacement;
use crate::scheduling_result::SchedulingResult;
use crate::unknown_reason::ObjectKind;
use crate::workload::{Workload, ordinal};

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Recovery {
    NotRecreated(OwnerBlocker),
    /// With what admission and the scheduler make of the new pod.
    #[display("its replacement {_0}")]
    Recreated(SchedulingResult),
}

/// Why a pod's owner would make no other.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum OwnerBlocker {
    #[error("no controller would replace it")]
    NoController,
    #[error("its loss counts as a failure, and uses up its Job's backoffLimit")]
    BackoffLimit,
    #[error("its Job's podFailurePolicy does not retry a pod that is disrupted")]
    PodFailurePolicy,
    #[error("its StatefulSet makes pods in order, and {0} is not ready")]
    LowerOrdinal(String),
    #[error("its {0} runs it only once, unless that has retries, which Berth can't read")]
    RunsOnce(String),
}

impl Recovery {
    pub fn scheduling(&self) -> Option<&SchedulingResult> {
        match self {
            Self::NotRecreated(_) => None,
            Self::Recreated(scheduling) => Some(scheduling),
        }
    }

    pub fn is_no(&self) -> bool {
        self.scheduling().is_none_or(SchedulingResult::is_no)
    }

    /// Preempting another pod is not sure, and nor is a fit that is unknown.
    pub fn is_sure(&self) -> bool {
        self.scheduling()
            .is_some_and(|scheduling| scheduling.fits_without_preemption())
    }

    /// Sorts the worst last.
    pub fn severity(&self) -> u8 {
        self.scheduling()
            .map_or(u8::MAX, SchedulingResult::severity)
    }
}

impl ClusterSnapshot {
    /// Evicts `old` unless that is done, and puts `new` where it would be scheduled. Also returns
    /// the new pod, if it has a node. `passed_over` is as in `place_and_find`.
    pub fn recover(
        &mut self,
        old: PodId,
        new: &Replacement,
        passed_over: usize,
    ) -> (Recovery, Option<PodId>) {
        if !self.pod(old).is_gone {
            self.evict(old);
        }
        self.recreate(old, new, passed_over)
    }

    /// The same, but `old` stays, as in a rollout that surges.
    pub fn recreate(
        &mut self,
        old: PodId,
        new: &Replacement,
        passed_over: usize,
    ) -> (Recovery, Option<PodId>) {
        if let Some(blocker) = self.owner_blocker(self.pod(old), 1) {
            return (Recovery::NotRecreated(blocker), None);
        }
        let (scheduling, placed) = self.place_and_find(new, Some(old), passed_over);
        (Recovery::Recreated(scheduling), placed)
    }

    /// `recover`, with the pod's own replacement.
    pub fn replace(&mut self, old: PodId) -> Recovery {
        match self.pod(old).next.clone() {
            Some(next) => self.recover(old, &next, 0).0,
            None => {
                self.evict(old);
                Recovery::NotRecreated(OwnerBlocker::NoController)
            }
        }
    }

    /// Evicts `pods` together, then places their replacements in turn. Gives an answer for each
    /// that has a controller.
    pub fn replace_together(&mut self, pods: &[PodId]) -> Vec<(PodId, Recovery)> {
        for id in pods {
            self.evict(*id);
        }
        let mut recoveries = Vec::new();
        for id in self.in_order_of_placing(pods) {
            if self.pod(id).next.is_some() {
                recoveries.push((id, self.replace(id)));
            }
        }
        recoveries
    }

    /// The first step of a recovery, if the workload loses at least `lost` pods. An owner that was
    /// not read is taken to replace its pod.
    pub fn owner_blocker(&self, pod: &PodInfo, lost: usize) -> Option<OwnerBlocker> {
        if pod.next.is_none() {
            return Some(OwnerBlocker::NoController);
        }
        let controller = || self.objects.workloads.get(&pod.workload);
        match pod.workload.replaces()? {
            Replaces::AsAJob => self.job_blocker(pod, controller()?, lost),
            Replaces::WhenGone => self.unready_lower_ordinal(pod, controller()?),
            Replaces::Never => Some(OwnerBlocker::RunsOnce(pod.workload.shown_kind())),
            Replaces::AtOnce | Replaces::OnItsNode => None,
        }
    }

    /// Whether `pod`'s Job can lose a pod now, and none more once it has lost `lost`.
    pub fn uses_last_retry(&self, pod: &PodInfo, lost: usize) -> bool {
        let Some(Workload { job, .. }) = self.objects.workloads.get(&pod.workload) else {
            return false;
        };
        pod.workload.replaces() == Some(Replaces::AsAJob)
            && job.on_disruption == OnDisruption::Count
            && self.owner_blocker(pod, 1).is_none()
            && !job.has_retries_left(lost + 1, pod.index_failures as usize + 1)
    }

    fn job_blocker(&self, pod: &PodInfo, job: &Workload, lost: usize) -> Option<OwnerBlocker> {
        match job.job.on_disruption {
            OnDisruption::Ignore => None,
            OnDisruption::Fail => Some(OwnerBlocker::PodFailurePolicy),
            OnDisruption::Count => {
                let pods = self.pods_ever_of(&pod.workload);
                let removed = pods.filter(|pod| pod.is_gone || pod.deletion.is_some());
                let lost = removed.count().max(lost);
                let is_retried = job.job.has_retries_left(lost, pod.index_failures as usize);
                (!is_retried).then_some(OwnerBlocker::BackoffLimit)
            }
        }
    }

    fn is_awaiting_replacement(&self, pod: &PodInfo) -> bool {
        pod.node_id()
            .is_some_and(|id| self.recovering_nodes.contains(&id))
    }

    /// A ready pod that a simulation has removed counts as ready: it has an answer of its own.
    fn unready_lower_ordinal(&self, pod: &PodInfo, set: &Workload) -> Option<OwnerBlocker> {
        if set.is_parallel || self.objects.lacks(ObjectKind::Pods).is_some() {
            return None;
        }
        let ready: HashSet<usize> = self
            .pods_ever_of(&pod.workload)
            .filter(|other| {
                (other.ready && !other.is_terminating()) || self.is_awaiting_replacement(other)
            })
            .filter_map(|other| ordinal(&other.name))
            .collect();
        let unready =
            (set.first_ordinal..ordinal(&pod.name)?).find(|lower| !ready.contains(lower))?;
        let name = format!("{}-{unready}", pod.workload.name);
        Some(OwnerBlocker::LowerOrdinal(name))
    }
}

//! Finds the node that a pod would be scheduled on, and puts it there.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_admission::model::Failure;
use berth_admission::model::effect::NO_SCHEDULE;

use crate::cluster_snapshot::{Checkpoint, ClusterSnapshot};
use crate::filters::{FilterFailure, Filters};
use crate::node_info::{NodeId, PodId};
use crate::pod_constraints::PodTerm;
use crate::pod_info::PodInfo;
use crate::replacement::Replacement;
use crate::resource_list::{CPU, MEMORY};
use crate::scheduling_requirements::SchedulingRequirements;
use crate::scheduling_result::{FilteredNodes, FitError, SchedulingResult, Victim};
use crate::unknown_reason::{ObjectKind, UnknownReason};
use crate::{admission, preemption};

const DEVICE_CLASS_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

/// Where the filters would put a pod.
struct Candidate {
    node_id: NodeId,
    victims: Vec<PodId>,
}

impl ClusterSnapshot {
    pub fn ask(&self, pod: &Replacement) -> SchedulingResult {
        self.weigh(pod, admission::objection(self, pod), 0).0
    }

    /// The same for a pod that admission lets through.
    pub fn ask_scheduler(&self, pod: &Replacement) -> SchedulingResult {
        self.weigh(pod, None, 0).0
    }

    /// Schedules `pod` in place of `old`. A pod whose result is unknown takes up capacity too.
    pub fn place(&mut self, pod: &Replacement, old: Option<PodId>) -> SchedulingResult {
        self.place_and_find(pod, old, 0).0
    }

    /// The same, with the new pod if it has a node. It passes over so many emptier nodes if it can,
    /// as the scheduler's scores may.
    pub(super) fn place_and_find(
        &mut self,
        pod: &Replacement,
        old: Option<PodId>,
        passed_over: usize,
    ) -> (SchedulingResult, Option<PodId>) {
        let (scheduling, candidate) = self.weigh(pod, admission::objection(self, pod), passed_over);
        let Some(Candidate { node_id, victims }) = candidate else {
            return (scheduling, None);
        };
        for victim in victims {
            self.remove(victim);
        }
        let old = old.map(|old| self.pod(old).clone()).unwrap_or_default();
        let new = self.add(PodInfo {
            requirements: pod.requirements.clone(),
            node_id: Some(node_id),
            deletion: None,
            unschedulable: None,
            started: None,
            ..old
        });
        (scheduling, Some(new))
    }

    /// The worst answer for any one of `pods`, were it alone replaced. None if none would be.
    pub fn next_pod(&mut self, pods: &[PodId]) -> Option<SchedulingResult> {
        let mut results = Vec::new();
        let mut asked = None;
        for id in pods {
            let pod = self.pod(*id);
            let Some(next) = pod.next.clone() else {
                continue;
            };
            // Pods that are alike and have like nodes get like answers.
            let case = (
                next.clone(),
                pod.node_id
                    .is_some_and(|node_id| self.node_info(node_id).is_open()),
            );
            if asked.as_ref() != Some(&case) {
                results.push(self.ask_in_place_of(&next, Some(*id)));
                asked = Some(case);
            }
        }
        SchedulingResult::worst(results)
    }

    pub fn ask_in_place_of(&mut self, pod: &Replacement, old: Option<PodId>) -> SchedulingResult {
        self.simulate(|snapshot| {
            if let Some(old) = old {
                snapshot.evict(old);
            }
            snapshot.ask(pod)
        })
    }

    /// Whether a pod that had no place at `mark` may have one now.
    pub fn is_worth_retrying(&self, pod: &SchedulingRequirements, mark: Checkpoint) -> bool {
        let Some(arrivals) = self.only_arrivals(mark, &pod.namespace) else {
            return true;
        };
        // Another pod's arrival helps only by meeting an affinity, or by evening out a spread.
        let mut selectors = pod.spread.iter().flat_map(|rule| &rule.label_selector);
        !pod.affinity.is_empty()
            || selectors.any(|selector| {
                arrivals
                    .iter()
                    .any(|new| selector.matches(&new.requirements.labels))
            })
    }

    /// Whether Berth would confine each one's replacement to nodes of which its own is one.
    pub fn run_where_they_should(&self, pods: &[PodId]) -> bool {
        !pods.is_empty() && pods.iter().all(|id| self.runs_where_it_should(*id))
    }

    fn runs_where_it_should(&self, id: PodId) -> bool {
        let pod = self.pod(id);
        let (Some(next), Some(node_id)) = (&pod.next, pod.node_id) else {
            return false;
        };
        let node = &self.node_info(node_id).node;
        next.added_selector.is_some()
            && next.requirements.selects(node)
            && node.lets_in(&next.requirements.tolerations)
    }

    /// By priority, and then the largest first.
    pub fn in_order_of_placing(&self, pods: &[PodId]) -> Vec<PodId> {
        let mut sorted = pods.to_vec();
        sorted.sort_by_key(|id| {
            let requirements = &self.pod(*id).requirements;
            let size = (
                requirements.requests.get(CPU),
                requirements.requests.get(MEMORY),
            );
            (Reverse(requirements.rank()), Reverse(size), *id)
        });
        sorted
    }

    fn weigh(
        &self,
        pod: &Replacement,
        objection: Option<SchedulingResult>,
        passed_over: usize,
    ) -> (SchedulingResult, Option<Candidate>) {
        let pod = &*pod.admitted_in(self);

        if let Some(refused @ SchedulingResult::Refused(_)) = objection {
            return (refused, None);
        }
        let requirements = &pod.requirements;
        let voiding = self.voids_the_filters(requirements);
        if let Some(unknown_reason) = self.objects.lacks(ObjectKind::Nodes).or(voiding) {
            return (SchedulingResult::Unknown(unknown_reason), None);
        }
        let candidate = match self.find_candidate(requirements, passed_over) {
            Ok(candidate) => candidate,
            Err(failures) => return (self.no(failures, pod), None),
        };
        let unreadable = self
            .node_info(candidate.node_id)
            .unreadable_pod
            .clone()
            .map(UnknownReason::Unread);
        let scheduling = match (
            objection,
            self.unknown_reason(requirements)
                .or(unreadable)
                .or_else(|| self.dead_candidate(requirements))
                .or_else(|| self.candidate_of_another_os(requirements))
                .or_else(|| self.candidate_without_driver(requirements)),
        ) {
            (Some(unknown), _) => unknown,
            (None, Some(unknown_reason)) => SchedulingResult::Unknown(unknown_reason),
            (None, None) => self.fits(&candidate),
        };
        (scheduling, Some(candidate))
    }

    /// What makes even a "no" from the filters unsure. Other doubts can only rule out more nodes.
    fn voids_the_filters(&self, pod: &SchedulingRequirements) -> Option<UnknownReason> {
        if let Some(name) = &pod.other_scheduler
            && !self.scheduler_names.iter().any(|known| **known == **name)
        {
            return Some(UnknownReason::OtherScheduler(name.to_string()));
        }
        if pod.unknown_reason == Some(UnknownReason::Gates) {
            return Some(UnknownReason::Gates);
        }
        let is_device = |resource: &str| {
            self.device_resources.contains(resource) || resource.starts_with(DEVICE_CLASS_PREFIX)
        };
        let (resource, _) = pod
            .requests
            .iter()
            .find(|(resource, amount)| *amount > 0 && is_device(resource))?;
        Some(UnknownReason::DeviceResource(resource.into()))
    }

    /// They sort last, so this looks at no other node.
    pub(super) fn unready_nodes(&self) -> impl Iterator<Item = NodeId> {
        let last = self.emptiest_first().rev();
        last.take_while(|id| self.node_info(*id).load().0)
    }

    /// The scheduler goes by a node's taints and not by its health, and a dead node is often the emptiest.
    fn dead_candidate(&self, pod: &SchedulingRequirements) -> Option<UnknownReason> {
        let tolerates = |failure: &Failure| {
            pod.tolerations
                .iter()
                .any(|toleration| toleration.tolerates(failure.key(), "", NO_SCHEDULE))
        };
        if !Failure::BOTH.iter().any(tolerates) {
            return None;
        }
        let filters = Filters::prepare(self, pod);
        let found = self
            .unready_nodes()
            .find(|id| filters.fails_only_for_health(*id))?;
        Some(UnknownReason::DeadNode(
            self.node_info(found).node.name.clone(),
        ))
    }

    /// The scheduler doesn't ask whether a node has a volume's driver, and the pod never starts there.
    fn candidate_without_driver(&self, pod: &SchedulingRequirements) -> Option<UnknownReason> {
        let storage = &self.objects.storage;
        let driver = storage.partly_installed(pod).find(|driver| {
            let filters = Filters::prepare(self, pod);
            self.node_infos().any(|(id, info)| {
                storage.lacks_driver(&info.node.name, driver)
                    && filters.first_failure(id, &[]).is_none()
            })
        })?;
        Some(UnknownReason::NeedsDriver(driver.clone()))
    }

    /// If there is none, gives the filter that each node fails.
    fn find_candidate<'w>(
        &'w self,
        pod: &'w SchedulingRequirements,
        passed_over: usize,
    ) -> Result<Candidate, Vec<FilterFailure<'w>>> {
        let filters = Filters::prepare(self, pod);
        let mut open = Vec::new();
        let mut failures = Vec::new();
        for node_id in self.emptiest_first() {
            match filters.first_failure(node_id, &[]) {
                Some(first_failure) => failures.push(first_failure),
                None => open.push(node_id),
            }
            if open.len() > passed_over {
                break;
            }
        }
        let (node_id, victims) = match open.pop() {
            Some(node_id) => (node_id, Vec::new()),
            None => preemption::best(self, &filters, pod).ok_or(failures)?,
        };
        Ok(Candidate { node_id, victims })
    }

    fn fits(&self, candidate: &Candidate) -> SchedulingResult {
        let victim = |id: &PodId| Victim {
            id: *id,
            title: self.pod(*id).title(),
        };
        SchedulingResult::Fits {
            node: self.node_info(candidate.node_id).node.name.clone(),
            preempts: candidate.victims.iter().map(victim).collect(),
        }
    }

    fn no(&self, failures: Vec<FilterFailure<'_>>, pod: &Replacement) -> SchedulingResult {
        let mut counts = BTreeMap::new();
        for first_failure in failures {
            *counts.entry(first_failure).or_insert(0) += 1;
        }
        let mut fit_error = FitError::default();
        for (first_failure, nodes) in counts {
            fit_error.nodes.push(FilteredNodes {
                filter: first_failure.filter,
                about: first_failure.about.into(),
                nodes,
            });
        }
        if let Some(added_selector) = &pod.added_selector {
            let free = added_selector.lifted_from(&pod.requirements);
            if self.find_candidate(&free, 0).is_ok() {
                fit_error.added_selector = Some(added_selector.clone().into());
            }
        }
        let requirements = &pod.requirements;
        let mut filtered_nodes = fit_error.nodes.iter();
        if !filtered_nodes.any(|filtered| filtered.filter.is_about_capacity()) {
            SchedulingResult::NoNode(fit_error)
        } else if requirements.priority.is_none() && !requirements.priority_class.is_empty() {
            SchedulingResult::Unknown(UnknownReason::Priority(requirements.priority_class.clone()))
        } else {
            SchedulingResult::NoRoom(fit_error)
        }
    }

    /// What may yet keep a pod off a node that passes the filters.
    fn unknown_reason(&self, pod: &SchedulingRequirements) -> Option<UnknownReason> {
        let objects = &self.objects;
        let general = objects
            .lacks(ObjectKind::Pods)
            .or(objects.lacks(ObjectKind::Policies));
        if let Some(unknown_reason) = pod.unknown_reason.clone().or(general) {
            return Some(unknown_reason);
        }
        if pod.pod_terms().any(PodTerm::needs_namespace_labels)
            && let Some(unknown_reason) = objects.lacks(ObjectKind::Namespaces)
        {
            return Some(unknown_reason);
        }
        let storage = &objects.storage;
        if let Some(driver) = storage.required_driver(pod) {
            return Some(UnknownReason::NeedsDriver(driver.clone()));
        }
        let is_settled = |name: &&String| {
            let claim = storage.claim(&pod.namespace, name);
            claim.is_some_and(|claim| !claim.is_being_deleted)
                && storage.volume_of(&pod.namespace, name).is_some()
        };
        let unsettled = pod.claims.iter().find(|name| !is_settled(name))?;
        let unread = objects
            .lacks(ObjectKind::Claims)
            .or(objects.lacks(ObjectKind::Volumes));
        Some(unread.unwrap_or(UnknownReason::UnboundClaim(unsettled.clone())))
    }
}

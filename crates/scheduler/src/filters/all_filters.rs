//! All the filters, prepared for one pod.

use berth_admission::model::taint::{NOT_READY, UNREACHABLE};

use super::context::FilterContext;
use super::failure::{Filter, FilterFailure, Passed};
use super::pod_affinity::PodAffinityCounts;
use super::topology_spread::Skew;
use super::volumes::Volumes;
use super::{attach_limits, host_ports, node_affinity, node_resources, taints};
use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::{NodeId, PodId};
use crate::pod_constraints::PodTerm;
use crate::scheduling_requirements::SchedulingRequirements;
use crate::unknown_reason::ObjectKind;

pub struct Filters<'w> {
    snapshot: &'w ClusterSnapshot,
    pod: &'w SchedulingRequirements,
    volumes: Volumes<'w>,
    spread: Vec<Skew<'w>>,
    neighbours: PodAffinityCounts<'w>,
    /// A pod that can't be seen may be what affinity wants, or may even out a spread.
    sees_all_pods: bool,
}

type FilterStep<'w> = fn(&Filters<'w>, FilterContext<'w, '_>) -> Passed<'w>;

impl<'w> Filters<'w> {
    /// Capacity is checked last, so that a node which lacks it is known to pass the other filters.
    const STEPS: [FilterStep<'w>; 10] = [
        |filters, context| node_affinity::check(filters.pod, &context.node_info.node),
        |filters, context| taints::check(filters.pod, &context.node_info.node),
        |filters, context| node_affinity::check_os(filters.pod, &context.node_info.node),
        |filters, context| filters.volumes.check(context),
        |filters, context| host_ports::check(filters.pod, context),
        |filters, context| {
            filters
                .spread
                .iter()
                .try_for_each(|skew| skew.check(context))
        },
        Self::check_affinity,
        |filters, context| filters.neighbours.check_anti_affinity(context),
        |filters, context| node_resources::check(filters.pod, context),
        |filters, context| attach_limits::check(filters.pod, context),
    ];

    pub fn prepare(snapshot: &'w ClusterSnapshot, pod: &'w SchedulingRequirements) -> Self {
        let objects = &snapshot.objects;
        let mut filters = Self {
            snapshot,
            pod,
            volumes: Volumes::prepare(snapshot, pod),
            spread: Vec::new(),
            neighbours: PodAffinityCounts::default(),
            sees_all_pods: objects.lacks(ObjectKind::Pods).is_none(),
        };
        // The kubelet minds neither spread nor affinity.
        if pod.node_name.is_some() {
            return filters;
        }
        let can_select_namespaces = objects.lacks(ObjectKind::Namespaces).is_none();
        if can_select_namespaces || !pod.pod_terms().any(PodTerm::needs_namespace_labels) {
            filters.neighbours = PodAffinityCounts::prepare(snapshot, pod);
        }
        if filters.sees_all_pods {
            for rule in &pod.spread {
                filters.spread.push(Skew::prepare(snapshot, pod, rule));
            }
        }
        filters
    }

    /// The first filter that a node fails, with the pods `without` gone from it.
    pub fn first_failure(&self, node_id: NodeId, without: &[PodId]) -> Option<FilterFailure<'w>> {
        self.failures(node_id, without).next()
    }

    /// Whether the node is marked as dead, and the scheduler would bind the pod there all the same.
    pub fn fails_only_for_health(&self, node_id: NodeId) -> bool {
        let node = &self.snapshot.node_info(node_id).node;
        let is_marked = node
            .taints
            .iter()
            .any(|taint| [NOT_READY, UNREACHABLE].contains(&taint.key.as_str()));
        !node.ready
            && is_marked
            && taints::tolerated(self.pod, node).is_ok()
            && self
                .failures(node_id, &[])
                .all(|failure| failure.filter == Filter::NotReady)
    }

    /// The topology key of a hard spread that the pods which exist are past.
    pub fn exceeded_spread(&self) -> Option<&'w str> {
        Some(&self.spread.iter().find_map(Skew::exceeded)?.topology_key)
    }

    /// One from each filter that rules the node out.
    pub fn failures(
        &self,
        node_id: NodeId,
        without: &[PodId],
    ) -> impl Iterator<Item = FilterFailure<'w>> {
        let context = FilterContext {
            snapshot: self.snapshot,
            node_info: self.snapshot.node_info(node_id),
            without,
        };
        Self::STEPS
            .into_iter()
            .filter_map(move |step| step(self, context).err())
    }

    fn check_affinity(&self, context: FilterContext<'w, '_>) -> Passed<'w> {
        if self.sees_all_pods {
            self.neighbours.check_affinity(context)?;
        }
        Ok(())
    }
}

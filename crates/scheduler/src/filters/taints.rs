//! A node's health, its cordon and its taints.

use berth_admission::model::{Node, Taint, taint};

use super::failure::{Filter, Passed};
use crate::scheduling_requirements::SchedulingRequirements;

pub(super) fn check<'w>(pod: &SchedulingRequirements, node: &'w Node) -> Passed<'w> {
    // The scheduler binds a pod to such a node if it tolerates the taints, but it won't run there.
    if !node.ready {
        return Err(Filter::NotReady.about(""));
    }
    tolerated(pod, node)
}

pub(super) fn tolerated<'w>(pod: &SchedulingRequirements, node: &'w Node) -> Passed<'w> {
    if node.cordoned && pod.node_name.is_none() && !taint::tolerates_cordon(&pod.tolerations) {
        return Err(Filter::Cordon.about(""));
    }
    match untolerated(pod, node) {
        Some(taint) => Err(Filter::Taint.about(&taint.key)),
        None => Ok(()),
    }
}

pub(super) fn untolerated<'w>(pod: &SchedulingRequirements, node: &'w Node) -> Option<&'w Taint> {
    let keeps_off = |taint: &Taint| match pod.node_name {
        // The kubelet minds only NoExecute.
        Some(_) => taint.evicts(),
        None => taint.repels(),
    };
    let mut taints = node.taints.iter();
    taints.find(|taint| keeps_off(taint) && !taint.tolerated_by(&pod.tolerations))
}

//! The node that a pod names, its selector, and its required node affinity.

use berth_admission::model::Node;

use super::failure::{Filter, Passed};
use crate::scheduling_requirements::SchedulingRequirements;

pub(super) fn check<'w>(pod: &'w SchedulingRequirements, node: &Node) -> Passed<'w> {
    if let Some(name) = &pod.node_name
        && *name != node.name
    {
        return Err(Filter::NodeName.about(name));
    }
    if !pod.selects(node) {
        return Err(Filter::NodeAffinity.about(""));
    }
    Ok(())
}

/// It is the kubelet's check, and not the scheduler's.
pub(super) fn check_os<'w>(pod: &'w SchedulingRequirements, node: &Node) -> Passed<'w> {
    match &pod.os {
        Some(os) if !pod.can_run_on(node) => Err(Filter::Os.about(os)),
        _ => Ok(()),
    }
}

//! The node that a pod names, its selector, and its required node affinity.

use super::obstacle::{Filter, Passed};
use crate::domain::fit::shape::Shape;
use crate::domain::model::Node;

pub(super) fn check<'w>(pod: &'w Shape, node: &Node) -> Passed<'w> {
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

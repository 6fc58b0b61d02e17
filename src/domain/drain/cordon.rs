//! Cordons, and the `berth.dev/cordoned` annotation that tells Berth's from anyone else's.

use crate::domain::model::Patch;
use crate::domain::model::node::NodeView;
use crate::domain::model::{Labelled, Node};

/// A stored format. Its value is the command that cordoned the node.
pub const ANNOTATION: &str = "berth.dev/cordoned";
pub const BY_DRAIN: &str = "drain";
pub const BY_ENROLL: &str = "enroll";

/// The command that cordoned `node`, if Berth did. The annotation alone won't do: it outlives a
/// `kubectl uncordon`, after which someone else may cordon the node for a reason of their own.
pub fn cordoned_by(node: &Node) -> Option<&str> {
    if !node.cordoned || node.cordoned_by_another {
        return None;
    }
    node.annotations.label(ANNOTATION)
}

/// A node that someone else has cordoned stays theirs, and a drain's cordon stays a drain's.
pub fn cordon(view: &NodeView<'_>, command: &str) -> Patch {
    let node = Node::from(view);
    let mut patch = Patch::default();
    if !node.cordoned || (cordoned_by(&node) == Some(BY_ENROLL) && command == BY_DRAIN) {
        patch.add(&["spec", "unschedulable"], true);
        patch.annotate(
            view.metadata.annotations.is_present(),
            ANNOTATION,
            Some(command),
        );
    }
    patch
}

/// Lifts the cordon if `lifts` accepts the command that set it.
pub fn uncordon(view: &NodeView<'_>, lifts: impl Fn(Option<&str>) -> bool) -> Patch {
    let node = Node::from(view);
    let mut patch = Patch::default();
    if node.cordoned && lifts(cordoned_by(&node)) {
        patch.remove(&["spec", "unschedulable"]);
        if node.annotations.label(ANNOTATION).is_some() {
            patch.annotate(true, ANNOTATION, None);
        }
    }
    patch
}

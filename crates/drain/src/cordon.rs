//! Cordons, and the `berth.dev/cordoned` annotation that tells Berth's from anyone else's.

use berth_admission::model::node::NodeView;
use berth_admission::model::{Labelled, Node, Patch};

/// A stored format. Its value is the command that cordoned the node.
pub const ANNOTATION: &str = "berth.dev/cordoned";
pub(super) const HELD_ANNOTATION: &str = "berth.dev/held";
pub const BY_DRAIN: &str = "drain";
pub const BY_ENROLL: &str = "enroll";
pub const BY_STATE: &str = "state";

/// The command that cordoned `node`, if Berth did. The annotation alone won't do: it outlives a
/// `kubectl uncordon`, after which someone else may cordon the node for a reason of their own.
pub fn cordoned_by(node: &Node) -> Option<&str> {
    if !node.cordoned || node.cordoned_by_another {
        return None;
    }
    node.annotations.label(ANNOTATION)
}

/// A node that someone else has cordoned stays theirs. A drain takes over Berth's other cordons, so
/// that they outlast an enrollment or a pool's state.
pub fn cordon(view: &NodeView<'_>, command: &str) -> Patch {
    let node = Node::from(view);
    let mut patch = Patch::default();
    if !node.cordoned
        || (command == BY_DRAIN && matches!(cordoned_by(&node), Some(BY_ENROLL | BY_STATE)))
    {
        patch.add(&["spec", "unschedulable"], true);
        view.annotate(&mut patch, ANNOTATION, Some(command));
    }
    patch
}

/// Lifts the cordon if `lifts` accepts the command that set it. No pool holds the node after that.
pub fn uncordon(view: &NodeView<'_>, lifts: impl Fn(Option<&str>) -> bool) -> Patch {
    let node = Node::from(view);
    let mut patch = Patch::default();
    if node.cordoned && lifts(cordoned_by(&node)) {
        patch.remove(&["spec", "unschedulable"]);
        view.annotate(&mut patch, ANNOTATION, None);
        view.annotate(&mut patch, HELD_ANNOTATION, None);
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_admission::fixtures::node_object;

    const OURS: &str =
        "spec: {unschedulable: true}, metadata: {annotations: {berth.dev/cordoned: enroll}}";
    const THEIRS: &str = "spec: {unschedulable: true}";
    const THEIRS_AFTER_OURS: &str = "spec: {unschedulable: true}, metadata: {annotations: {berth.dev/cordoned: drain}, \
        managedFields: [{manager: kubectl, fieldsV1: {'f:spec': {'f:unschedulable': {}}}}]}";

    fn after(fields: &str, edit: impl Fn(&NodeView<'_>) -> Patch) -> Node {
        let mut object = node_object("a", "spec: {}");
        json_patch::merge(&mut object, &berth_admission::fixtures::map(fields));
        let json = object.to_string();
        edit(&serde_json::from_str(&json).unwrap())
            .apply_to(&mut object)
            .unwrap();
        Node::parse(&object.to_string()).unwrap()
    }

    #[test]
    fn whose_cordon_it_is_after_a_drain() {
        for (name, fields, owner) in [
            ("an open node", "", Some(BY_DRAIN)),
            ("a drain takes over an enrollment's", OURS, Some(BY_DRAIN)),
            (
                "and a pool's",
                &OURS.replace("enroll", "state"),
                Some(BY_DRAIN),
            ),
            ("someone else's stays theirs", THEIRS, None),
            ("an old annotation proves nothing", THEIRS_AFTER_OURS, None),
        ] {
            let node = after(fields, |view| cordon(view, BY_DRAIN));
            assert!(node.cordoned, "{name}");
            assert_eq!(cordoned_by(&node), owner, "{name}");
        }
    }

    #[test]
    fn only_berths_own_cordon_is_lifted() {
        for (name, fields, stays) in [
            ("Berth's", OURS, false),
            ("someone else's", THEIRS, true),
            ("someone else's, after Berth's", THEIRS_AFTER_OURS, true),
        ] {
            let node = after(fields, |view| uncordon(view, |by| by.is_some()));
            assert_eq!(node.cordoned, stays, "{name}");
        }
    }
}

//! Berth's out-of-service taint, and the annotation `berth.dev/fenced` that goes with it.
//!
//! The annotation is a stored format. Version 1 must stay readable for as long as a node may carry it.

use berth_admission::model::effect::NO_EXECUTE;
use berth_admission::model::node::NodeView;
use berth_admission::model::stored;
use berth_admission::model::taint::OUT_OF_SERVICE;
use berth_admission::model::{Labelled, Node, Patch, Taint};
use berth_scheduler::NodeInfo;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const ANNOTATION: &str = "berth.dev/fenced";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct FenceRecord {
    at: String,
    /// Another one proves that the machine has restarted since.
    #[serde(rename = "bootID")]
    pub boot_id: String,
}

impl FenceRecord {
    /// One that can't be read counts as none.
    pub fn of(node: &Node) -> Option<Self> {
        stored::read(node.annotations.label(ANNOTATION)?)
    }
}

pub fn taint() -> Taint {
    Taint {
        key: OUT_OF_SERVICE.into(),
        value: "berth".into(),
        effect: NO_EXECUTE.into(),
    }
}

/// Empty unless `view` is still the node that was planned for, silent and not fenced.
pub fn fence_patch(view: &NodeView<'_>, planned: &NodeInfo, now: Timestamp) -> Patch {
    let mut patch = Patch::default();
    if view.metadata.uid == planned.uid.as_str()
        && view.status.is_silent()
        && !Node::from(view).is_fenced()
    {
        let record = FenceRecord {
            at: format!("{now:.0}"),
            boot_id: planned.boot_id.clone(),
        };
        view.add_taints(&mut patch, &[taint().added_at(now)]);
        view.annotate(&mut patch, ANNOTATION, Some(&stored::write(&record)));
    }
    patch
}

/// Empty unless `view` is still the node that was planned for, with Berth's taint.
pub fn unfence_patch(view: &NodeView<'_>, planned: &NodeInfo) -> Patch {
    let mut patch = Patch::default();
    let position = Node::from(view)
        .taints
        .iter()
        .position(|own| *own == taint());
    if let Some(index) = position
        && view.metadata.uid == planned.uid.as_str()
    {
        patch.remove(&["spec", "taints", &index.to_string()]);
        view.annotate(&mut patch, ANNOTATION, None);
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_admission::fixtures::{node_object, now};

    #[test]
    fn it_writes_the_first_format_and_only_to_the_node_that_was_planned_for() {
        let dead = |uid: &str| {
            node_object(
                "a",
                &format!(
                    "metadata: {{uid: {uid}}}, status: {{nodeInfo: {{bootID: b}}, conditions: [{{type: Ready, status: Unknown}}]}}"
                ),
            )
        };
        let planned = NodeInfo::parse(&dead("one").to_string()).unwrap();
        let patch = |object: &serde_json::Value| {
            fence_patch(
                &serde_json::from_str(&object.to_string()).unwrap(),
                &planned,
                now(),
            )
        };
        assert!(patch(&dead("two")).is_empty());
        let mut node = dead("one");
        patch(&node).apply_to(&mut node).unwrap();
        assert_eq!(
            node["metadata"]["annotations"][ANNOTATION],
            r#"{"v":1,"at":"2030-01-01T12:00:00Z","bootID":"b"}"#
        );
        assert_eq!(
            FenceRecord::of(&Node::parse(&node.to_string()).unwrap())
                .unwrap()
                .boot_id,
            "b"
        );
        assert!(patch(&node).is_empty());
    }
}

//! The node annotation `berth.dev/evicting`, by which drains that run at once keep out of each
//! other's way.
//!
//! A drain marks the pods that it is about to evict, then reads the marks on their siblings' nodes,
//! then reads the siblings, and counts on none that is marked. Of two drains, the later to write
//! sees the other's mark, or else its eviction. The marks are on nodes, which every drain may patch.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_admission::model::node::NodeView;
use berth_admission::model::stored;
use berth_admission::model::{Labelled, Node, Patch};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::step_clock::still_holds;

pub const ANNOTATION: &str = "berth.dev/evicting";
/// After so many seconds a mark is a dead drain's.
const LIFE: i64 = 60;
/// How long a drain may evict on a mark. The rest of its life is for the calls in flight.
pub const USE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    /// In seconds since the epoch, by the API server's clock.
    until: i64,
    /// Their uids.
    pods: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredMarks {
    drains: BTreeMap<String, Mark>,
}

/// One step of one drain.
#[derive(Clone, Debug)]
pub struct Marker {
    /// Random, and so also its rank.
    pub id: String,
    /// By the API server's clock.
    pub now: Timestamp,
}

impl Marker {
    fn rivals(&self, node: &Node) -> BTreeMap<String, Mark> {
        let text = node.annotations.label(ANNOTATION).unwrap_or_default();
        let mut marks =
            stored::read(text).map_or_else(BTreeMap::new, |StoredMarks { drains }| drains);
        marks.retain(|id, mark| *id != self.id && still_holds(mark.until, self.now));
        marks
    }

    /// The first of the other drains that have marked the pod `uid` on `node`.
    pub(super) fn rival_for(&self, node: &Node, uid: &str) -> Option<String> {
        let mut rivals = self.rivals(node).into_iter();
        Some(rivals.find(|(_, mark)| mark.pods.contains(uid))?.0)
    }

    /// The annotation that marks `pods`, or with none takes the mark back. Dead drains' marks go too.
    pub(super) fn annotation(&self, node: &Node, pods: &BTreeSet<String>) -> Option<String> {
        let mut drains = self.rivals(node);
        if !pods.is_empty() {
            let mark = Mark {
                until: self.now.as_second() + LIFE,
                pods: pods.clone(),
            };
            drains.insert(self.id.clone(), mark);
        }
        (!drains.is_empty()).then(|| stored::write(&StoredMarks { drains }))
    }

    pub fn patch(&self, view: &NodeView<'_>, pods: &BTreeSet<String>) -> Patch {
        let node = Node::from(view);
        let wanted = self.annotation(&node, pods);
        let mut patch = Patch::default();
        view.annotate(&mut patch, ANNOTATION, wanted.as_deref());
        patch
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_admission::fixtures::{node, now};

    #[test]
    fn only_a_live_mark_of_another_drain_counts() {
        let marker = Marker {
            id: "me".into(),
            now: now(),
        };
        let stored = |id: &str, left: i64| {
            let until = now().as_second() + left;
            format!(r#"{{"v":1,"drains":{{"{id}":{{"until":{until},"pods":["u"]}}}}}}"#)
        };
        for (name, text, counts) in [
            ("another's", stored("other", 60), true),
            ("its own", stored("me", 60), false),
            ("a dead drain's", stored("other", 0), false),
            ("one that lasts a day", stored("other", 86_400), false),
            ("not JSON", "{".into(), false),
        ] {
            let fields = format!("metadata: {{annotations: {{{ANNOTATION}: '{text}'}}}}");
            let node = node("a", &fields);
            assert_eq!(marker.rival_for(&node, "u").is_some(), counts, "{name}");
            assert_eq!(marker.rival_for(&node, "v"), None, "{name}");
            let left = marker.annotation(&node, &BTreeSet::new());
            assert_eq!(left, counts.then_some(text), "{name}");
        }
    }
}

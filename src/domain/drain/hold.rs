//! The `berth.dev/held` annotation: the pools whose state keeps a node cordoned.
//!
//! It is a stored format. Version 1 must stay readable for as long as a node may carry it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cordon::{self, BY_STATE};
use crate::domain::model::node::NodeView;
use crate::domain::model::{Labelled, Node, Patch};

pub const ANNOTATION: &str = "berth.dev/held";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// The pool's, so that a new pool of the same name starts its own clock.
    pub uid: String,
    /// In seconds since the epoch.
    pub since: i64,
    /// By workload, how many pods that tolerate a cordon were evicted from this node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub evictions: BTreeMap<String, usize>,
}

/// By pool.
pub type Holds = BTreeMap<String, Hold>;

#[derive(Serialize, Deserialize)]
struct StoredHolds {
    v: u32,
    pools: Holds,
}

pub fn of(node: &Node) -> Holds {
    let stored = node
        .annotations
        .label(ANNOTATION)
        .and_then(|text| serde_json::from_str::<StoredHolds>(text).ok());
    stored
        .filter(|stored| stored.v == VERSION)
        .map(|stored| stored.pools)
        .unwrap_or_default()
}

fn encode(pools: Holds) -> Option<String> {
    if pools.is_empty() {
        return None;
    }
    serde_json::to_string(&StoredHolds { v: VERSION, pools }).ok()
}

/// What the pools want of one node. One that is in neither list leaves it as it is.
#[derive(Default)]
pub struct Wishes<'p> {
    /// Each with its uid.
    pub holding: Vec<(&'p str, &'p str)>,
    pub releasing: Vec<&'p str>,
}

impl Wishes<'_> {
    fn holds(&self, node: &Node, now: Timestamp) -> Holds {
        let mut holds = of(node);
        holds.retain(|name, _| !self.releasing.contains(&name.as_str()));
        for (name, uid) in &self.holding {
            if !node.cordoned || holds.get(*name).is_none_or(|hold| hold.uid != *uid) {
                let hold = Hold {
                    uid: (*uid).into(),
                    since: now.as_second(),
                    evictions: BTreeMap::new(),
                };
                holds.insert((*name).into(), hold);
            }
        }
        holds
    }

    pub fn changes(&self, node: &Node, now: Timestamp) -> bool {
        self.holds(node, now) != of(node) || (!self.holding.is_empty() && !node.cordoned)
    }

    pub fn patch(&self, view: &NodeView<'_>, now: Timestamp) -> Patch {
        let node = Node::from(view);
        let mut patch = Patch::default();
        if !self.changes(&node, now) {
            return patch;
        }
        let record = encode(self.holds(&node, now));
        let mut annotations = vec![(ANNOTATION, record.as_deref())];
        if !self.holding.is_empty() && !node.cordoned {
            patch.add(&["spec", "unschedulable"], true);
            annotations.push((cordon::ANNOTATION, Some(BY_STATE)));
        } else if record.is_none() && cordon::cordoned_by(&node) == Some(BY_STATE) {
            patch.remove(&["spec", "unschedulable"]);
            annotations.push((cordon::ANNOTATION, None));
        }
        patch.edit_map(
            &["metadata", "annotations"],
            view.metadata.annotations.is_present(),
            annotations,
        );
        patch
    }
}

pub fn count_eviction(view: &NodeView<'_>, pool: &str, workload: &str) -> Patch {
    let mut holds = of(&Node::from(view));
    let mut patch = Patch::default();
    if let Some(hold) = holds.get_mut(pool) {
        let count = hold.evictions.entry(workload.into()).or_default();
        *count = count.saturating_add(1);
        patch.annotate(true, ANNOTATION, encode(holds).as_deref());
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::fixtures::{node_object, now};

    #[test]
    fn a_node_loses_only_the_cordon_that_a_state_gave_it() {
        let first_format = r#"berth.dev/held: '{"v":1,"pools":{"old":{"uid":"u","since":7}}}'"#;
        let held = |by: &str| {
            format!(
                "spec: {{unschedulable: true}}, metadata: {{annotations: {{{first_format}, {by}}}}}"
            )
        };
        let ours = held("berth.dev/cordoned: state");
        for (name, fields, holding, releasing, cordoned, since) in [
            (
                "a member",
                "spec: {}",
                vec![("old", "u")],
                vec![],
                true,
                vec![now().as_second()],
            ),
            (
                "already held",
                &ours,
                vec![("old", "u")],
                vec![],
                true,
                vec![7],
            ),
            (
                "a new pool of that name",
                &ours,
                vec![("old", "v")],
                vec![],
                true,
                vec![now().as_second()],
            ),
            ("back to Active", &ours, vec![], vec!["old"], false, vec![]),
            (
                "another pool holds it",
                &ours,
                vec![("other", "w")],
                vec!["old"],
                true,
                vec![now().as_second()],
            ),
            ("its pool is gone", &ours, vec![], vec![], true, vec![7]),
            (
                "someone else's cordon",
                &held(""),
                vec![],
                vec!["old"],
                true,
                vec![],
            ),
            (
                "a command's cordon",
                &held("berth.dev/cordoned: drain"),
                vec![],
                vec!["old"],
                true,
                vec![],
            ),
        ] {
            let mut object = node_object("a", fields);
            let json = object.to_string();
            let patch =
                Wishes { holding, releasing }.patch(&serde_json::from_str(&json).unwrap(), now());
            patch.apply_to(&mut object).unwrap();
            let node = Node::parse(&object.to_string()).unwrap();
            let times: Vec<i64> = of(&node).values().map(|hold| hold.since).collect();
            assert_eq!((node.cordoned, times), (cordoned, since), "{name}");
        }
    }
}

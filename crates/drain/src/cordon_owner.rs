//! The `berth.dev/held` annotation: the pools whose state keeps a node cordoned.
//!
//! It is a stored format. Version 1 must stay readable for as long as a node may carry it.

use std::collections::BTreeMap;

use berth_admission::model::node::NodeView;
use berth_admission::model::stored;
use berth_admission::model::{Labelled, Node, Patch};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cordon::{self, BY_STATE};
use crate::drain_record::DrainRecord;

pub const ANNOTATION: &str = cordon::HELD_ANNOTATION;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CordonOwner {
    /// The pool's `metadata.uid`, so that a new pool of the same name starts afresh.
    pub uid: String,
    /// When the pool cordoned the node, in seconds since the epoch.
    pub since: i64,
    #[serde(flatten)]
    pub drain: DrainRecord,
}

/// By pool.
pub type CordonOwners = BTreeMap<String, CordonOwner>;

#[derive(Serialize, Deserialize)]
struct StoredOwners {
    pools: CordonOwners,
}

pub fn of(node: &Node) -> CordonOwners {
    let found = node.annotations.label(ANNOTATION).and_then(stored::read);
    found.map_or_else(CordonOwners::new, |StoredOwners { pools }| pools)
}

/// Whether the pool of this name and uid has the node cordoned.
pub fn is_held_by(node: &Node, pool: &str, uid: &str) -> bool {
    node.cordoned && of(node).get(pool).is_some_and(|owner| owner.uid == uid)
}

fn encode(pools: CordonOwners) -> Option<String> {
    (!pools.is_empty()).then(|| stored::write(&StoredOwners { pools }))
}

/// A pool that wants a node cordoned.
pub struct HoldingPool<'p> {
    pub name: &'p str,
    pub uid: &'p str,
    pub is_draining: bool,
}

/// What the pools want of one node. A pool that is in neither list leaves it as it is.
#[derive(Default)]
pub struct DesiredCordon<'p> {
    pub holding: Vec<HoldingPool<'p>>,
    pub releasing: Vec<&'p str>,
}

impl DesiredCordon<'_> {
    fn owners(&self, node: &Node, now: Timestamp) -> CordonOwners {
        // Once someone has lifted the cordon, a pool that was deleted meanwhile has no claim.
        let mut owners = if node.cordoned {
            of(node)
        } else {
            CordonOwners::new()
        };
        owners.retain(|name, _| !self.releasing.contains(&name.as_str()));
        for pool in &self.holding {
            let own = owners
                .remove(pool.name)
                .filter(|owner| owner.uid == pool.uid);
            let mut owner = own.unwrap_or_else(|| CordonOwner {
                uid: pool.uid.into(),
                since: now.as_second(),
                drain: DrainRecord::default(),
            });
            if pool.is_draining {
                // Rounded up, so that no deadline comes early.
                owner
                    .drain
                    .draining_since
                    .get_or_insert(now.as_second() + 1);
            } else {
                owner.drain = DrainRecord::default();
            }
            owners.insert(pool.name.into(), owner);
        }
        owners
    }

    pub fn changes(&self, node: &Node, now: Timestamp) -> bool {
        self.owners(node, now) != of(node) || (!self.holding.is_empty() && !node.cordoned)
    }

    pub fn patch(&self, view: &NodeView<'_>, now: Timestamp) -> Patch {
        let node = Node::from(view);
        let mut patch = Patch::default();
        if !self.changes(&node, now) {
            return patch;
        }
        let record = encode(self.owners(&node, now));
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

/// Stores `record` for `pool`, unless the node has gone on to another drain.
pub fn save_record(view: &NodeView<'_>, pool: &str, record: &DrainRecord) -> Patch {
    let mut owners = of(&Node::from(view));
    let mut patch = Patch::default();
    if let Some(owner) = owners.get_mut(pool)
        && owner.drain.draining_since == record.draining_since
        && owner.drain != *record
    {
        owner.drain = record.clone();
        patch.annotate(true, ANNOTATION, encode(owners).as_deref());
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_admission::fixtures::{node_object, now};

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
            (
                "uncordoned after its pool was deleted",
                &format!("spec: {{}}, metadata: {{annotations: {{{first_format}}}}}"),
                vec![("other", "w")],
                vec![],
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
            let holding = holding.into_iter().map(|(name, uid)| HoldingPool {
                name,
                uid,
                is_draining: false,
            });
            let holding = holding.collect();
            let patch = DesiredCordon { holding, releasing }
                .patch(&serde_json::from_str(&json).unwrap(), now());
            patch.apply_to(&mut object).unwrap();
            let node = Node::parse(&object.to_string()).unwrap();
            let times: Vec<i64> = of(&node).values().map(|hold| hold.since).collect();
            assert_eq!((node.cordoned, times), (cordoned, since), "{name}");
        }
    }

    #[test]
    fn deadlines_count_from_the_drain_and_not_from_an_earlier_cordon() {
        let held = r#"{"v":1,"pools":{"old":{"uid":"u","since":7,"evictions":{"Job a/b":2}}}}"#;
        let mut object = node_object(
            "a",
            &format!(
                "spec: {{unschedulable: true}}, metadata: {{annotations: {{berth.dev/held: '{held}'}}}}"
            ),
        );
        let first = now().as_second();
        for (seconds_later, is_draining, since, evictions) in [
            (0, true, Some(first + 1), 1),
            (10, true, Some(first + 1), 1),
            (20, false, None, 0),
            (30, true, Some(first + 31), 0),
        ] {
            let desired = DesiredCordon {
                holding: vec![HoldingPool {
                    name: "old",
                    uid: "u",
                    is_draining,
                }],
                releasing: Vec::new(),
            };
            let (json, now) = (
                object.to_string(),
                Timestamp::from_second(first + seconds_later).unwrap(),
            );
            let patch = desired.patch(&serde_json::from_str(&json).unwrap(), now);
            patch.apply_to(&mut object).unwrap();
            let owner = &of(&Node::parse(&object.to_string()).unwrap())["old"];
            assert_eq!(
                (
                    owner.since,
                    owner.drain.draining_since,
                    owner.drain.evictions.len()
                ),
                (7, since, evictions)
            );
        }
    }
}

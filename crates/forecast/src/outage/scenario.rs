//! The nodes that fail together.

use std::collections::{BTreeMap, BTreeSet};

use berth_admission::enroll;
use berth_admission::model::node::{HOSTNAME_LABEL, TOPOLOGY_LABELS};
use berth_admission::model::{Node, Selector};
use berth_admission::policy::{PolicySet, Pool};
use berth_admission::wording::nearest;
use berth_scheduler::{ClusterSnapshot, NodeId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    clap::ValueEnum,
)]
#[strum(serialize_all = "lowercase")]
pub enum FailureKind {
    Node,
    Zone,
    Pool,
    #[value(skip)]
    Selection,
}

impl FailureKind {
    /// The label over which pods are spread to survive such a failure.
    pub(super) fn topology_key(self) -> Option<&'static str> {
        match self {
            Self::Node => Some(HOSTNAME_LABEL),
            Self::Zone => Some(TOPOLOGY_LABELS[0]),
            Self::Pool | Self::Selection => None,
        }
    }
}

/// Some nodes, as a user names them.
#[derive(Clone, Debug)]
pub enum NodeSelection {
    Node(String),
    Zone(String),
    Pool(String),
    Labels { text: String, selector: Selector },
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub extent: FailureKind,
    pub name: String,
    pub node_ids: Vec<NodeId>,
    /// Set if they have failed already. Times then count from this.
    pub now: Option<Timestamp>,
}

impl NodeSelection {
    fn title(&self) -> (FailureKind, &str) {
        match self {
            Self::Node(name) => (FailureKind::Node, name),
            Self::Zone(name) => (FailureKind::Zone, name),
            Self::Pool(name) => (FailureKind::Pool, name),
            Self::Labels { text, .. } => (FailureKind::Selection, text),
        }
    }

    fn includes(&self, node: &Node, set: &PolicySet) -> bool {
        match self {
            Self::Node(name) => node.name == *name,
            Self::Zone(name) => node.zone() == Some(name),
            Self::Pool(name) => set
                .pool(name)
                .is_some_and(|pool| enroll::is_member(pool, node)),
            Self::Labels { selector, .. } => selector.matches(&node.labels),
        }
    }

    fn error(&self, snapshot: &ClusterSnapshot, set: &PolicySet) -> anyhow::Error {
        let (extent, name) = self.title();
        let others = Scenario::each(extent, snapshot, set);
        let near = nearest(name, others.iter().map(|other| other.name.as_str()));
        let hint = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
        anyhow::anyhow!("the {extent} {name:?} matches no node{hint}")
    }
}

impl Scenario {
    /// The nodes that are not Ready.
    pub fn ongoing(snapshot: &ClusterSnapshot, now: Timestamp) -> Self {
        Self {
            extent: FailureKind::Selection,
            name: "now".into(),
            node_ids: nodes_where(snapshot, |node| !node.ready),
            now: Some(now),
        }
    }

    /// All that `choices` name, at once.
    pub fn of(
        choices: &[NodeSelection],
        snapshot: &ClusterSnapshot,
        set: &PolicySet,
    ) -> anyhow::Result<Self> {
        let mut node_ids = BTreeSet::new();
        for choice in choices {
            let chosen = nodes_where(snapshot, |node| choice.includes(node, set));
            if chosen.is_empty() {
                return Err(choice.error(snapshot, set));
            }
            node_ids.extend(chosen);
        }
        let names: Vec<&str> = choices.iter().map(|choice| choice.title().1).collect();
        let extent = match choices {
            [only] => only.title().0,
            _ => FailureKind::Selection,
        };
        Ok(Self {
            extent,
            name: names.join(", "),
            node_ids: Vec::from_iter(node_ids),
            now: None,
        })
    }

    /// One for each node, zone or pool that has a ready node. A zone that is the whole cluster is left out.
    pub fn each(extent: FailureKind, snapshot: &ClusterSnapshot, set: &PolicySet) -> Vec<Self> {
        let mut groups: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
        for (id, node_info) in snapshot.node_infos() {
            let node = &node_info.node;
            let has_it = |pool: &&Pool| enroll::is_member(pool, node);
            let names = match extent {
                FailureKind::Node => vec![node.name.as_str()],
                FailureKind::Zone => Vec::from_iter(node.zone()),
                FailureKind::Pool => set.pools().filter(has_it).map(|pool| &*pool.name).collect(),
                FailureKind::Selection => Vec::new(),
            };
            for name in names {
                groups.entry(name).or_default().push(id);
            }
        }
        let all = snapshot.node_infos().count();
        groups.retain(|_, node_ids| {
            let is_everything = extent == FailureKind::Zone && node_ids.len() == all;
            !is_everything && node_ids.iter().any(|id| snapshot.node_info(*id).node.ready)
        });
        let scenario = |(name, node_ids): (&str, _)| Self {
            extent,
            name: name.into(),
            node_ids,
            now: None,
        };
        groups.into_iter().map(scenario).collect()
    }
}

fn nodes_where(snapshot: &ClusterSnapshot, wanted: impl Fn(&Node) -> bool) -> Vec<NodeId> {
    let node_ids = snapshot
        .node_infos()
        .filter(|(_, node_info)| wanted(&node_info.node));
    node_ids.map(|(id, _)| id).collect()
}

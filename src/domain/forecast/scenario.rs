//! The nodes that fail together.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::domain::enroll;
use crate::domain::fit::{HostId, World};
use crate::domain::model::{Node, Selector};
use crate::domain::policy::{PolicySet, Pool};
use crate::domain::wording::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Extent {
    Node,
    Zone,
    Pool,
    Selection,
}

impl Extent {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Zone => "zone",
            Self::Pool => "pool",
            Self::Selection => "selection",
        }
    }
}

/// Some nodes, as a user names them.
#[derive(Clone, Debug)]
pub enum Choice {
    Node(String),
    Zone(String),
    Pool(String),
    Labels { text: String, selector: Selector },
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub extent: Extent,
    pub name: String,
    pub hosts: Vec<HostId>,
}

#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    #[error("the {noun} {name:?} matches no node")]
    NoNode { noun: &'static str, name: String },
    #[error("the {noun} {name:?} matches no node; did you mean `{near}`?")]
    Misspelt {
        noun: &'static str,
        name: String,
        near: String,
    },
}

impl Choice {
    fn title(&self) -> (Extent, &str) {
        match self {
            Self::Node(name) => (Extent::Node, name),
            Self::Zone(name) => (Extent::Zone, name),
            Self::Pool(name) => (Extent::Pool, name),
            Self::Labels { text, .. } => (Extent::Selection, text),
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

    fn error(&self, world: &World, set: &PolicySet) -> ScenarioError {
        let (extent, name) = self.title();
        let others = Scenario::each(extent, world, set);
        let near = nearest(name, others.iter().map(|other| other.name.as_str()));
        let (noun, name) = (extent.noun(), name.to_owned());
        match near {
            Some(near) => ScenarioError::Misspelt {
                noun,
                name,
                near: near.into(),
            },
            None => ScenarioError::NoNode { noun, name },
        }
    }
}

impl Scenario {
    /// All that `choices` name, at once.
    pub fn of(choices: &[Choice], world: &World, set: &PolicySet) -> Result<Self, ScenarioError> {
        let mut hosts = BTreeSet::new();
        for choice in choices {
            let chosen = hosts_where(world, |node| choice.includes(node, set));
            if chosen.is_empty() {
                return Err(choice.error(world, set));
            }
            hosts.extend(chosen);
        }
        let names: Vec<&str> = choices.iter().map(|choice| choice.title().1).collect();
        let extent = match choices {
            [only] => only.title().0,
            _ => Extent::Selection,
        };
        Ok(Self {
            extent,
            name: names.join(", "),
            hosts: Vec::from_iter(hosts),
        })
    }

    /// One for each node, zone or pool that has a ready node. A zone that is the whole cluster is left out.
    pub fn each(extent: Extent, world: &World, set: &PolicySet) -> Vec<Self> {
        let mut groups: BTreeMap<&str, Vec<HostId>> = BTreeMap::new();
        for (id, host) in world.hosts() {
            let node = &host.node;
            let has_it = |pool: &&Pool| enroll::is_member(pool, node);
            let names = match extent {
                Extent::Node => vec![node.name.as_str()],
                Extent::Zone => Vec::from_iter(node.zone()),
                Extent::Pool => set.pools().filter(has_it).map(|pool| &*pool.name).collect(),
                Extent::Selection => Vec::new(),
            };
            for name in names {
                groups.entry(name).or_default().push(id);
            }
        }
        let all = world.hosts().count();
        groups.retain(|_, hosts| {
            let is_everything = extent == Extent::Zone && hosts.len() == all;
            !is_everything && hosts.iter().any(|id| world.host(*id).node.ready)
        });
        let scenario = |(name, hosts): (&str, _)| Self {
            extent,
            name: name.into(),
            hosts,
        };
        groups.into_iter().map(scenario).collect()
    }
}

fn hosts_where(world: &World, wanted: impl Fn(&Node) -> bool) -> Vec<HostId> {
    let hosts = world.hosts().filter(|(_, host)| wanted(&host.node));
    hosts.map(|(id, _)| id).collect()
}

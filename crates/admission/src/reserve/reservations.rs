//! All of a cluster's reservations, as a command has read them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{EntryFields, Exclusions, MemberNames, Violation};
use crate::model::labels::NamedLabels;
use crate::model::{Labels, Node};
use crate::policy::Pool;

#[derive(Clone, Debug, Default)]
pub struct Reservations {
    /// Each with its members, if they are known.
    pools: Vec<(Arc<Pool>, Option<MemberNames>)>,
    exclusions: Exclusions,
    namespaces: BTreeMap<String, Labels>,
}

impl Reservations {
    /// `nodes` is None if they can't be read.
    pub fn new(
        pools: &[Arc<Pool>],
        exclusions: Exclusions,
        namespaces: &BTreeMap<String, Labels>,
        nodes: Option<&[&Node]>,
    ) -> Self {
        if pools.is_empty() {
            return Self::default();
        }
        let members = |pool: &Pool| nodes.map(|nodes| MemberNames::of(pool, nodes.iter().copied()));
        Self {
            pools: pools
                .iter()
                .map(|pool| (pool.clone(), members(pool)))
                .collect(),
            exclusions,
            namespaces: namespaces.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pools.is_empty()
    }

    /// What stands against a new pod, unless its sender lifts it.
    pub fn violations(&self, namespace: &str, pod: EntryFields<'_>) -> Vec<Violation> {
        let namespace = NamedLabels::new(namespace, self.namespaces.get(namespace));
        if self.exclusions.has(namespace) {
            return Vec::new();
        }
        let closed = self
            .pools
            .iter()
            .filter(|(pool, _)| pool.is_closed_to(namespace));
        closed
            .filter_map(|(pool, members)| pod.violation(pool, members.as_ref()))
            .collect()
    }
}

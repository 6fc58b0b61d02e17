//! The compiled policy set. A namespace finds its policies, and a node its pools, through an index
//! of labels, so either costs the same among a thousand as among one.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::label_index::{Anchor, LabelIndex};
use super::{Mode, PolicySpec, PoolSpec};
use crate::model::labels::{NAMESPACE_NAME, NamedLabels};
use crate::model::{Labels, Taint, Toleration};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: String,
    pub spec: PolicySpec,
}

impl Policy {
    /// Whether choosing its namespaces takes more than their names.
    pub fn needs_namespace_labels(&self) -> bool {
        self.spec
            .namespace_selector
            .keys()
            .any(|key| key != NAMESPACE_NAME)
    }

    fn anchors(&self) -> Vec<Anchor<'_>> {
        match &self.spec.namespaces {
            Some(names) => vec![Anchor::one_of(NAMESPACE_NAME, names)],
            None => Anchor::of_selector(&self.spec.namespace_selector),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub name: String,
    pub spec: PoolSpec,
    pub tolerations: Vec<Toleration<'static>>,
}

impl Pool {
    /// Whether its state keeps its nodes cordoned.
    pub fn holds_nodes(&self) -> bool {
        matches!(
            self.spec.state,
            Some(super::PoolState::Cordoned | super::PoolState::Drained)
        )
    }

    /// None unless it is reserved.
    pub fn reservation_mode(&self) -> Option<Mode> {
        Some(self.spec.reserved_for.as_ref()?.mode)
    }

    pub fn is_closed_to(&self, namespace: NamedLabels<'_>) -> bool {
        let reserved = self.spec.reserved_for.as_ref();
        reserved.is_some_and(|reserved| !reserved.admits(namespace))
    }

    fn needs_namespace_labels(&self) -> bool {
        let selectors = self
            .spec
            .reserved_for
            .iter()
            .flat_map(|reserved| &reserved.namespace_selector);
        selectors
            .flat_map(|selector| selector.keys())
            .any(|key| key != NAMESPACE_NAME)
    }

    pub fn new(name: String, spec: PoolSpec) -> Self {
        let tolerations = spec.taints.iter().map(Taint::toleration).collect();
        Self {
            name,
            spec,
            tolerations,
        }
    }
}

#[derive(Debug, Default)]
pub struct PolicySet {
    /// In the order of search.
    policies: Vec<Arc<Policy>>,
    /// In the order of their names.
    pools: Vec<Arc<Pool>>,
    reserved: Vec<Arc<Pool>>,
    policy_index: LabelIndex,
    /// Built at its first use, since most sets never meet a node.
    pool_index: OnceLock<LabelIndex>,
    needs_namespace_labels: bool,
}

impl PolicySet {
    pub fn new(
        policies: impl IntoIterator<Item = Arc<Policy>>,
        pools: impl IntoIterator<Item = Arc<Pool>>,
    ) -> Self {
        let mut policies: Vec<_> = policies.into_iter().collect();
        policies.sort_by(|a, b| {
            (Reverse(a.spec.priority), &a.name).cmp(&(Reverse(b.spec.priority), &b.name))
        });
        let by_name: BTreeMap<_, _> = pools
            .into_iter()
            .map(|pool| (pool.name.clone(), pool))
            .collect();
        let pools: Vec<_> = by_name.into_values().collect();
        let mut reserved = pools.clone();
        reserved.retain(|pool| pool.spec.reserved_for.is_some());
        let anchors = policies.iter().map(|policy| policy.anchors());
        Self {
            policy_index: LabelIndex::new(&Vec::from_iter(anchors.enumerate())),
            pool_index: OnceLock::new(),
            needs_namespace_labels: policies
                .iter()
                .any(|policy| policy.needs_namespace_labels())
                || reserved.iter().any(|pool| pool.needs_namespace_labels()),
            policies,
            pools,
            reserved,
        }
    }

    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.policies.iter().map(|policy| &**policy)
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().map(|pool| &**pool)
    }

    /// Every pool whose `nodeSelector` or `enroll` matches a node with these labels, and few others.
    pub fn pools_near(&self, labels: &Labels) -> impl Iterator<Item = &Pool> + use<'_> {
        let index = self.pool_index.get_or_init(|| {
            let mut selectors = Vec::new();
            for (position, pool) in self.pools().enumerate() {
                selectors.push((position, Anchor::of_labels(&pool.spec.node_selector)));
                if let Some(enroll) = &pool.spec.enroll {
                    selectors.push((position, Anchor::of_selector(enroll)));
                }
            }
            LabelIndex::new(&selectors)
        });
        let positions = index.candidates(labels.iter()).into_iter();
        positions.map(|position| &*self.pools[position])
    }

    /// Whether a decision may depend on the nodes.
    pub fn has_spread(&self) -> bool {
        self.policies()
            .any(|policy| policy.spec.spreads().next().is_some())
    }

    pub fn reserved_pools(&self) -> &[Arc<Pool>] {
        &self.reserved
    }

    pub fn pool(&self, name: &str) -> Option<&Pool> {
        let position = self
            .pools
            .binary_search_by(|pool| pool.name.as_str().cmp(name));
        Some(&self.pools[position.ok()?])
    }

    /// A sentence for each pool that a policy names and the set lacks.
    pub fn missing_pools(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for policy in self.policies() {
            let names = policy
                .spec
                .all_settings()
                .filter_map(super::Settings::pool_name);
            for name in std::collections::BTreeSet::from_iter(names) {
                if self.pool(name).is_none() {
                    sentences.push(format!(
                        "policy {} names the pool {name}, which doesn't exist",
                        policy.name
                    ));
                }
            }
        }
        sentences
    }

    pub fn needs_namespace_labels(&self) -> bool {
        self.needs_namespace_labels
    }

    /// The policies that cover a namespace, in the order of search. Of `labels`, the name label is
    /// not needed.
    pub fn covering(&self, name: &str, labels: &Labels) -> Vec<&Policy> {
        let others = labels.iter().filter(|(key, _)| *key != NAMESPACE_NAME);
        let found = self
            .policy_index
            .candidates(others.chain([(NAMESPACE_NAME, name)]));
        let namespace = NamedLabels { name, labels };
        let candidates = found.into_iter().map(|position| &*self.policies[position]);
        candidates
            .filter(|policy| policy.spec.namespace_selector.matches(&namespace))
            .collect()
    }
}

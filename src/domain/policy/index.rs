//! The compiled policy set. A namespace finds its policies through an index of labels, so a
//! request costs the same among a thousand policies as among one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Mode, PolicySpec, PoolSpec};
use crate::domain::model::labels::{NAMESPACE_NAME, NamedLabels};
use crate::domain::model::{Labels, Taint, Toleration};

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

    /// Conditions of which any one is necessary for the policy to cover a namespace.
    fn anchors(&self) -> Vec<Anchor<'_>> {
        if let Some(names) = &self.spec.namespaces {
            return vec![Anchor::one_of(NAMESPACE_NAME, names)];
        }
        let selector = &self.spec.namespace_selector;
        let mut anchors = Vec::new();
        for (key, value) in selector.match_labels.iter() {
            anchors.push(Anchor {
                key,
                values: Some(vec![value]),
            });
        }
        for requirement in &selector.match_expressions {
            let key = &requirement.key;
            match requirement.operator.as_str() {
                "In" => anchors.push(Anchor::one_of(key, &requirement.values)),
                "Exists" => anchors.push(Anchor { key, values: None }),
                _ => {}
            }
        }
        anchors
    }
}

/// A label that a namespace must have.
#[derive(PartialEq, Eq, Hash)]
struct Anchor<'a> {
    key: &'a str,
    /// None if any value will do.
    values: Option<Vec<&'a str>>,
}

impl<'a> Anchor<'a> {
    fn one_of(key: &'a str, values: &'a [String]) -> Self {
        Self {
            key,
            values: Some(values.iter().map(String::as_str).collect()),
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
struct KeyIndex {
    any_value: Vec<usize>,
    by_value: HashMap<String, Vec<usize>>,
}

#[derive(Debug, Default)]
pub struct PolicySet {
    /// In the order of search.
    policies: Vec<Arc<Policy>>,
    pools: BTreeMap<String, Arc<Pool>>,
    reserved: Vec<Arc<Pool>>,
    by_label: HashMap<String, KeyIndex>,
    unanchored: Vec<usize>,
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
        let mut set = Self {
            pools: pools
                .into_iter()
                .map(|pool| (pool.name.clone(), pool))
                .collect(),
            needs_namespace_labels: policies
                .iter()
                .any(|policy| policy.needs_namespace_labels()),
            ..Self::default()
        };
        let reserved = set
            .pools
            .values()
            .filter(|pool| pool.spec.reserved_for.is_some());
        set.reserved = reserved.cloned().collect();
        set.needs_namespace_labels |= set
            .reserved
            .iter()
            .any(|pool| pool.needs_namespace_labels());

        let mut uses: HashMap<Anchor<'_>, usize> = HashMap::new();
        for anchor in policies.iter().flat_map(|policy| policy.anchors()) {
            *uses.entry(anchor).or_default() += 1;
        }
        for (position, policy) in policies.iter().enumerate() {
            // Of `env=prod` and `team=a`, the one that fewer policies share leaves fewer to test.
            let Some(Anchor { key, values }) = policy
                .anchors()
                .into_iter()
                .min_by_key(|anchor| uses[anchor])
            else {
                set.unanchored.push(position);
                continue;
            };
            let index = set.by_label.entry(key.into()).or_default();
            match values {
                None => index.any_value.push(position),
                Some(values) => {
                    for value in values {
                        index
                            .by_value
                            .entry(value.into())
                            .or_default()
                            .push(position);
                    }
                }
            }
        }
        set.policies = policies;
        set
    }

    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.policies.iter().map(|policy| &**policy)
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.values().map(|pool| &**pool)
    }

    pub fn reserved_pools(&self) -> &[Arc<Pool>] {
        &self.reserved
    }

    pub fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.get(name).map(|pool| &**pool)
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
        let mut found = self.unanchored.clone();
        for (key, value) in labels
            .iter()
            .filter(|(key, _)| *key != NAMESPACE_NAME)
            .chain([(NAMESPACE_NAME, name)])
        {
            if let Some(index) = self.by_label.get(key) {
                found.extend(&index.any_value);
                if let Some(positions) = index.by_value.get(value) {
                    found.extend(positions);
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        let namespace = NamedLabels { name, labels };
        let candidates = found.into_iter().map(|position| &*self.policies[position]);
        candidates
            .filter(|policy| policy.spec.namespace_selector.matches(&namespace))
            .collect()
    }
}

//! Hard topology spread.

use std::collections::HashMap;

use berth_admission::model::{Labelled, Node};

use super::context::FilterContext;
use super::failure::{Filter, Passed};
use super::taints;
use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::{NodeId, PodId};
use crate::pod_constraints::Spread;
use crate::scheduling_requirements::SchedulingRequirements;

pub(super) struct Skew<'w> {
    rule: &'w Spread,
    /// The pods that count, by domain. A domain with none is left out.
    pods: HashMap<&'w str, Vec<PodId>>,
    fewest: usize,
    counts_itself: bool,
}

impl<'w> Skew<'w> {
    pub fn prepare(
        snapshot: &'w ClusterSnapshot,
        pod: &'w SchedulingRequirements,
        rule: &'w Spread,
    ) -> Self {
        let selector = rule.label_selector.as_ref();
        let mut pods: HashMap<&str, Vec<PodId>> = HashMap::new();
        // An empty selector counts no other pod here, unlike anywhere else.
        if let Some(selector) = selector.filter(|selector| !selector.is_empty()) {
            for (id, other) in snapshot.pods_in(&pod.namespace) {
                if other.deletion.is_none()
                    && selector.matches(&other.requirements.labels)
                    && let Some(node_id) = other.node_id
                    && let Some(domain) = domain(pod, rule, &snapshot.node_info(node_id).node)
                {
                    pods.entry(domain).or_default().push(id);
                }
            }
        }
        Self {
            rule,
            fewest: fewest(snapshot, pod, rule, &pods),
            counts_itself: selector.is_some_and(|selector| selector.matches(&pod.labels)),
            pods,
        }
    }

    /// The rule, if the pods that exist are further apart than it allows.
    pub fn exceeded(&self) -> Option<&'w Spread> {
        let most = self.pods.values().map(Vec::len).max()?;
        (most.saturating_sub(self.fewest) > self.rule.max_skew).then_some(self.rule)
    }

    pub fn check(&self, context: FilterContext<'_, '_>) -> Passed<'w> {
        let key = &self.rule.topology_key;
        let Some(domain) = context.label(key) else {
            return Err(Filter::SpreadKey.about(key));
        };
        let here = self.pods.get(domain).map_or(0, |pods| context.count(pods));
        let skew = here.saturating_sub(self.fewest) + usize::from(self.counts_itself);
        if skew > self.rule.max_skew {
            return Err(Filter::Spread.about(key));
        }
        Ok(())
    }
}

/// None if the node doesn't count for this rule.
fn domain<'w>(pod: &SchedulingRequirements, rule: &Spread, node: &'w Node) -> Option<&'w str> {
    let has_key = |rule: &Spread| node.labels.label(&rule.topology_key).is_some();
    let counts = pod.spread.iter().all(has_key)
        && (!rule.honours_affinity() || pod.selects(node))
        && (!rule.honours_taints() || taints::untolerated(pod, node).is_none());
    if !counts {
        return None;
    }
    node.labels.label(&rule.topology_key)
}

/// The count of the emptiest domain.
fn fewest(
    snapshot: &ClusterSnapshot,
    pod: &SchedulingRequirements,
    rule: &Spread,
    pods: &HashMap<&str, Vec<PodId>>,
) -> usize {
    let counts = |node_id: &NodeId| domain(pod, rule, &snapshot.node_info(*node_id).node).is_some();
    for (name, node_ids) in snapshot.topology.domains(&rule.topology_key) {
        if !pods.contains_key(name) && node_ids.iter().any(counts) {
            return 0;
        }
    }
    if pods.len() < rule.min_domains.unwrap_or(1) {
        return 0;
    }
    pods.values().map(Vec::len).min().unwrap_or(0)
}

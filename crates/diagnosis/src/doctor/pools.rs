//! Whether each pool exists, has nodes, and has been enrolled.

use std::collections::BTreeSet;

use berth_admission::decide::NodeFacts;
use berth_admission::model::daemon_set::DaemonSet;
use berth_admission::model::{Labelled, Node};
use berth_admission::policy::PolicySet;
use berth_admission::policy::Resolution;
use berth_admission::policy::Strength;
use berth_admission::policy::WantedPlacement;
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_admission::wording::{counted, listed};
use berth_admission::{enroll, shell};

use super::Check;
use crate::health::PoolCounts;

const KARPENTER: &str = "karpenter.sh/nodepool";
const NAME: &str = "pools";

pub fn pools(
    set: &PolicySet,
    configuration: Option<&WebhookConfiguration>,
    nodes: &[Node],
    daemon_sets: &[DaemonSet],
) -> Vec<Check> {
    let missing = set.missing_pools().into_iter();
    let mut checks = Vec::from_iter(missing.map(|message| Check::failed(NAME, message)));
    checks.extend(unmet_selectors(set, nodes));
    let facts = NodeFacts::of(set, nodes);
    for policy in set.policies() {
        for missing in facts.missing_keys(policy) {
            checks.push(Check::warning(
                "spread",
                format!("policy {}: {missing}", policy.name),
            ));
        }
    }
    let nodes = Vec::from_iter(nodes);
    let counts = PoolCounts::take(set, &nodes, &Vec::from_iter(daemon_sets));
    let enrollment_is_off = configuration.is_some_and(|configuration| !configuration.enrolls());
    for pool in set.pools() {
        let name = &pool.name;
        let census = counts.census(name).unwrap_or_default();
        checks.push(match census.nodes {
            0 => Check::failed(
                NAME,
                format!("pool {name} has no nodes, so pods that require it stay Pending"),
            ),
            _ if census.ready == 0 => Check::failed(
                NAME,
                format!("pool {name} has no ready node, so pods that require it stay Pending"),
            ),
            count => match counts.why_unusable(name) {
                Some(why) => Check::failed(NAME, why),
                None => Check::ok(NAME, format!("pool {name} has {}", counted(count, "node"))),
            },
        });
        if pool.spec.enroll.is_some() && enrollment_is_off {
            let fix = "set the chart's enroll.enabled";
            checks.push(Check::warning(
                NAME,
                format!("pool {name} has `enroll`, but enrollment is off; {fix}"),
            ));
        }
        let mut warn =
            |text: String| checks.push(Check::warning(NAME, format!("pool {name}: {text}")));
        let is_karpenters =
            |node: &&Node| enroll::enrolls(pool, node) && node.labels.label(KARPENTER).is_some();
        if nodes.iter().any(is_karpenters)
            || pool
                .spec
                .enroll
                .iter()
                .any(|selector| selector.keys().any(|key| key == KARPENTER))
        {
            warn("see that its Karpenter NodePool has the same taints and labels, or Karpenter launches nodes without end for pods that can't use them".into());
        }
        for conflict in counts.conflicts(name) {
            warn(conflict);
        }
        for deferred_taints in counts.deferred_taints(name) {
            let enroll = shell::inline(format_args!("berth pool enroll {name}"));
            warn(format!("{deferred_taints}; run {enroll}"));
        }
        let untainted = nodes.iter().filter(|node| {
            enroll::is_member(pool, node)
                && !enroll::enrolls(pool, node)
                && enroll::lacks_a_taint(pool, node)
        });
        let untainted = Vec::from_iter(untainted.map(|node| &node.name));
        if pool.spec.enroll.is_some() && !untainted.is_empty() {
            warn(format!(
                "its `enroll` does not select these members, and they lack its taints, so other pods can be scheduled on them: {}",
                listed(untainted)
            ));
        }
        for shut_out in enroll::shut_out(pool, &nodes, daemon_sets, |_, _| true) {
            warn(shut_out.to_string());
        }
    }
    checks
}

/// A selector that no node has is most often misspelt.
fn unmet_selectors(set: &PolicySet, nodes: &[Node]) -> Vec<Check> {
    let mut checks = Vec::new();
    for policy in set.policies() {
        let selectors = policy
            .spec
            .all_settings()
            .filter_map(|settings| settings.node_selector.as_ref());
        for selector in selectors {
            if !nodes.iter().any(|node| selector.all_on(&node.labels)) {
                let message = format!(
                    "policy {} selects {selector}, which no node has",
                    policy.name
                );
                checks.push(Check::warning(NAME, message));
            }
        }
        let sections = policy.spec.components.iter().map(Some).chain([None]);
        let placements =
            sections.filter_map(|section| Resolution::of_place(policy, section).placement);
        let unmet = placements.filter_map(|wanted| unmet_affinity(wanted, set, nodes));
        checks.extend(
            BTreeSet::from_iter(unmet)
                .into_iter()
                .map(|message| Check::warning(NAME, message)),
        );
    }
    checks
}

fn unmet_affinity(wanted: WantedPlacement<'_>, set: &PolicySet, nodes: &[Node]) -> Option<String> {
    let required = &wanted.node_affinity.required;
    let labels = wanted
        .labels(set)
        .filter(|labels| wanted.strength == Strength::Required && !labels.is_empty());
    let meets = |node: &Node| {
        required.iter().all(|r| r.holds_on(&node.labels))
            && labels.iter().all(|labels| labels.all_on(&node.labels))
    };
    if required.is_empty() || nodes.iter().any(meets) {
        return None;
    }
    let among = labels
        .map(|labels| format!(" with {labels}"))
        .unwrap_or_default();
    Some(format!(
        "policy {} requires {}, which no node{among} meets",
        wanted.origin.policy,
        listed(required)
    ))
}

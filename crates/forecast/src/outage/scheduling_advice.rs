//! The fix for a replacement that the scheduler finds no node for.

use std::sync::Arc;

use berth_admission::model::Labels;
use berth_admission::model::Node;
use berth_admission::model::node::TOPOLOGY_LABELS;
use berth_admission::wording::listed;
use berth_scheduler::AddedSelector;
use berth_scheduler::node_template::renamed;
use berth_scheduler::resource_list::{self, CPU};
use berth_scheduler::{ClusterSnapshot, Filter, FilteredNodes, FitError, PodInfo, Replacement};
use berth_scheduler::{NodeId, NodeInfo};

use super::advice::fence;
use super::fix::{Fix, FixKind};
use super::scenario::FailureKind;
use super::workload_impact::WorkloadImpact;

// `missing` is how many of the workload's pods have no node.
/// Gives the fix for the filter that the nearest misses failed, and applies it to `next` or to `snapshot`.
pub(super) fn apply_fix(
    fit_error: &FitError,
    next: &mut Replacement,
    impact: &WorkloadImpact,
    failure: FailureKind,
    snapshot: &mut ClusterSnapshot,
) -> Option<Fix> {
    let before = next.clone();
    let pod = Arc::make_mut(&mut next.requirements);
    if pod.node_name.take().is_some() {
        return Some(FixKind::RemoveNodeName.says("take nodeName out of its pod template"));
    }
    let FilteredNodes { filter, about, .. } = fit_error.nodes.last()?;
    let place = place(&before) + &narrowing(&fit_error.nodes);
    let has_none = |node: &NodeInfo| node.allocatable.get(about) == 0 || !pod.selects(&node.node);
    if let Some(added) = fit_error.added_selector.as_ref().filter(|_| {
        *filter == Filter::Resource && snapshot.node_infos().all(|(_, info)| has_none(info))
    }) {
        *pod = added.lifted_from(pod);
        return Some(loosen(added));
    }
    Some(match filter {
        Filter::Resource => {
            pod.requests.set(about, 0);
            let more = more(&before, about, impact.lost.len() - impact.replaced);
            FixKind::AddCapacity.says(format!("keep {more} free {place}"))
        }
        Filter::PodCount | Filter::AttachLimit => {
            FixKind::AddNode.says(format!("add a node {place}"))
        }
        Filter::Spread if spreads_over_tainted_nodes(&before, about) => {
            let rules = pod
                .spread
                .iter_mut()
                .filter(|rule| rule.topology_key == *about);
            rules.for_each(|rule| rule.set_honours_taints(true));
            next.spread.relaxes = false;
            FixKind::HonorTaints.says(format!(
                "set nodeTaintsPolicy: Honor on its topology spread over {about}"
            ))
        }
        Filter::Spread | Filter::SpreadKey => {
            pod.spread.retain(|rule| rule.topology_key != *about);
            FixKind::SoftenSpread.says(format!("set whenUnsatisfiable: ScheduleAnyway, and no minDomains, on its topology spread over {about}"))
        }
        Filter::AntiAffinity => {
            // Its siblings lose the term too.
            if pod
                .anti_affinity
                .iter()
                .any(|term| term.topology_key == *about && term.selects(&pod.labels))
            {
                pod.labels = Labels::default();
            }
            pod.anti_affinity.retain(|term| term.topology_key != *about);
            FixKind::SoftenAntiAffinity.says(format!("make its anti-affinity on {about} preferred"))
        }
        Filter::OthersAntiAffinity => {
            // No term selects a pod with no labels.
            pod.labels = Labels::default();
            FixKind::SoftenOthersAntiAffinity.says(format!(
                "make other pods' anti-affinity against it on {about} preferred"
            ))
        }
        Filter::PodAffinity => {
            pod.affinity.retain(|term| term.topology_key != *about);
            FixKind::SoftenAffinity.says(format!("make its pod affinity on {about} preferred"))
        }
        Filter::VolumeAffinity | Filter::VolumeZone => {
            pod.claims.retain(|claim| claim != about);
            let reach = if failure == FailureKind::Zone {
                "zones"
            } else {
                "nodes"
            };
            FixKind::UseSharedVolume.says(format!(
                "run a replica outside this failure, on a volume of its own, or move its PVC {about} to a disk that spans {reach}"
            ))
        }
        Filter::MissingClaim => return None,
        Filter::ClaimInUse => {
            impact.lost.iter().for_each(|id| snapshot.remove(*id));
            fence()
        }
        Filter::HostPort => {
            pod.ports.retain(|port| port.port != *about);
            FixKind::RemoveHostPort
                .says(format!("take the hostPort {about} out of its pod template"))
        }
        Filter::NodeName
        | Filter::NodeAffinity
        | Filter::NotReady
        | Filter::Cordon
        | Filter::Taint
        | Filter::Os => {
            let own_node = lost_node(snapshot.pod(impact.example.removal.id), snapshot)?;
            let new_node = like_it_outside(&snapshot.node_info(own_node).node, failure, snapshot);
            let could_grow = failure != FailureKind::Pool && pod.selects(&new_node);
            let added = fit_error
                .added_selector
                .as_deref()
                .or(before.added_selector.as_ref().filter(|_| !could_grow));
            if let Some(added) = added {
                *pod = added.lifted_from(pod);
                next.added_selector = None;
                loosen(added)
            } else if could_grow {
                let id = snapshot.add_node_like(&snapshot.node_template(own_node));
                snapshot.edit_node(id, |node| *node = new_node);
                let os = if *filter == Filter::Os {
                    format!(" that runs {about}")
                } else {
                    String::new()
                };
                FixKind::AddNode.says(format!("add a node{os} {place}"))
            } else {
                (pod.node_selector, pod.node_affinity) = (Labels::default(), None);
                FixKind::WidenSelector
                    .says("widen its nodeSelector or node affinity to a node outside this failure")
            }
        }
    })
}

fn loosen(added: &AddedSelector) -> Fix {
    let policy = &added.policy;
    if added.required.is_empty() {
        return FixKind::PreferPool.says(format!("set strength: Preferred in policy {policy}"));
    }
    let too = if added.selector.is_empty() {
        ""
    } else {
        ", and set strength: Preferred"
    };
    let required = listed(&added.required);
    FixKind::WidenSelector.says(format!(
        "in policy {policy}, make the nodeAffinity {required} preferred{too}"
    ))
}

fn nodes(snapshot: &ClusterSnapshot) -> impl Iterator<Item = &Node> {
    snapshot.node_infos().map(|(_, info)| &info.node)
}

/// The pod's own node. For a replacement that is Pending already, a dead node that it selects.
fn lost_node(pod: &PodInfo, snapshot: &ClusterSnapshot) -> Option<NodeId> {
    let is_it = |info: &NodeInfo| !info.node.ready && pod.requirements.selects(&info.node);
    pod.node_id().or_else(|| {
        snapshot
            .node_infos()
            .find(|(_, info)| is_it(info))
            .map(|(id, _)| id)
    })
}

/// A new node that is like `own`, and outside the failure.
fn like_it_outside(own: &Node, failure: FailureKind, snapshot: &ClusterSnapshot) -> Node {
    let mut node = renamed(own, "(new)");
    let takes_the_zone = match failure {
        FailureKind::Zone => true,
        FailureKind::Selection => {
            !nodes(snapshot).any(|node| node.ready && node.zone() == own.zone())
        }
        FailureKind::Node | FailureKind::Pool => false,
    };
    if takes_the_zone {
        let [zone, _, older_zone, _] = TOPOLOGY_LABELS;
        node.labels = node
            .labels
            .iter()
            .chain([(zone, "(other)"), (older_zone, "(other)")])
            .collect();
    }
    node
}

fn more(next: &Replacement, resource: &str, pods: usize) -> String {
    let amount = next
        .requirements
        .requests
        .get(resource)
        .saturating_mul(pods.try_into().unwrap_or(1));
    match (resource, amount) {
        (CPU, 1000) => "1 more core".into(),
        (CPU, _) => format!("{} more cores", amount as f64 / 1000.0),
        _ => format!(
            "{} more {resource}",
            resource_list::written(resource, amount)
        ),
    }
}

/// Capacity helps only on the nodes that pass the pod's other filters.
fn narrowing(filtered_nodes: &[FilteredNodes]) -> String {
    let condition = |FilteredNodes { filter, about, .. }: &FilteredNodes| match filter {
        Filter::VolumeAffinity | Filter::VolumeZone => {
            Some(format!(", on a node that can reach its volume {about}"))
        }
        Filter::Spread => Some(format!(", in a {about} that its topology spread allows")),
        Filter::PodAffinity | Filter::AntiAffinity | Filter::OthersAntiAffinity => {
            Some(format!(", in a {about} that affinity allows"))
        }
        _ => None,
    };
    filtered_nodes
        .iter()
        .find_map(condition)
        .unwrap_or_default()
}

fn spreads_over_tainted_nodes(next: &Replacement, key: &str) -> bool {
    let mut rules = next.requirements.spread.iter();
    rules.any(|rule| {
        rule.topology_key == key && !rule.honours_taints() && rule.min_domains.unwrap_or(1) <= 1
    })
}

fn place(next: &Replacement) -> String {
    let selector = &next.requirements.node_selector;
    match &next.added_selector {
        Some(added_selector) if !added_selector.pool.is_empty() => {
            format!("in pool {}, outside this failure", added_selector.pool)
        }
        _ if !selector.is_empty() => format!("where {selector}, outside this failure"),
        Some(added) if !added.required.is_empty() => {
            format!("where {}, outside this failure", listed(&added.required))
        }
        _ => "outside this failure".into(),
    }
}

//! The fix for a replacement that the scheduler finds no node for.

use berth_admission::model::Node;
use berth_admission::model::node::TOPOLOGY_LABELS;
use berth_admission::shell;
use berth_admission::wording::listed;
use berth_scheduler::AddedSelector;
use berth_scheduler::node_template::renamed;
use berth_scheduler::resource_list::{self, CPU};
use berth_scheduler::{ClusterSnapshot, Filter, FilteredNodes, FitError, PodInfo, Replacement};

use super::fix::{Fix, FixKind};
use super::scenario::FailureKind;

pub(super) const SHARED_VOLUME: &str =
    "give it a ReadWriteMany volume that nodes outside this failure can mount";

/// `missing` is how many of the workload's pods have no node.
pub(super) fn fix(
    fit_error: &FitError,
    pod: &PodInfo,
    missing: usize,
    failure: FailureKind,
    snapshot: &ClusterSnapshot,
) -> Option<Fix> {
    let next = pod.next.as_ref()?;
    if next.requirements.node_name.is_some() {
        return Some(FixKind::RemoveNodeName.says("take nodeName out of its pod template"));
    }
    // The last filter is the one that the nearest misses failed.
    let FilteredNodes { filter, about, .. } = fit_error.nodes.last()?;
    let place = place(next) + &narrowing(&fit_error.nodes);
    Some(match filter {
        Filter::Resource => FixKind::AddCapacity.says(format!("keep {} free {place}", more(next, about, missing))),
        Filter::PodCount | Filter::AttachLimit => FixKind::AddNode.says(format!("add a node {place}")),
        Filter::Spread if spreads_over_tainted_nodes(next, about) => FixKind::HonorTaints.says(format!("set nodeTaintsPolicy: Honor on its topology spread over {about}")),
        Filter::Spread | Filter::SpreadKey => FixKind::SoftenSpread.says(format!("set whenUnsatisfiable: ScheduleAnyway, and no minDomains, on its topology spread over {about}")),
        Filter::AntiAffinity => FixKind::SoftenAntiAffinity.says(format!("make its anti-affinity on {about} preferred")),
        Filter::OthersAntiAffinity => FixKind::SoftenOthersAntiAffinity.says(format!("make other pods' anti-affinity against it on {about} preferred")),
        Filter::PodAffinity => FixKind::SoftenAffinity.says(format!("make its pod affinity on {about} preferred")),
        Filter::VolumeAffinity | Filter::VolumeZone | Filter::MissingClaim => FixKind::UseSharedVolume.says(format!("in place of its PVC {about}, {SHARED_VOLUME}")),
        Filter::ClaimInUse => FixKind::Fence.says(format!("when it happens, {}", shell::fence_advice())),
        Filter::HostPort => FixKind::RemoveHostPort.says(format!("take the hostPort {about} out of its pod template")),
        Filter::NodeName | Filter::NodeAffinity | Filter::NotReady | Filter::Cordon | Filter::Taint => {
            let own_node = lost_node(pod, snapshot)?;
            if let Some(added) = &fit_error.added_selector {
                loosen(added)
            } else if new_node_could_help(next, own_node, failure, snapshot) {
                FixKind::AddNode.says(format!("add a node {place}"))
            } else {
                FixKind::WidenSelector.says("widen its nodeSelector or node affinity to a node outside this failure")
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
fn lost_node<'s>(pod: &PodInfo, snapshot: &'s ClusterSnapshot) -> Option<&'s Node> {
    match pod.node_id() {
        Some(id) => Some(&snapshot.node_info(id).node),
        None => nodes(snapshot).find(|node| !node.ready && pod.requirements.selects(node)),
    }
}

/// Whether the pod would select a node that is like its own, and outside the failure.
fn new_node_could_help(
    next: &Replacement,
    own: &Node,
    failure: FailureKind,
    snapshot: &ClusterSnapshot,
) -> bool {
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
    failure != FailureKind::Pool && next.requirements.selects(&node)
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

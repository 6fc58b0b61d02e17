//! Workloads whose pods are closer together than they need be. Only new pods can be spread.

use std::collections::BTreeMap;

use berth_admission::model::Labelled;
use berth_admission::model::Node;
use berth_admission::model::node::{HOSTNAME_LABEL, TOPOLOGY_LABELS};
use berth_admission::shell;
use berth_scheduler::{ClusterSnapshot, Filters, PodId, Replacement, WorkloadName};

use super::Finding;
use super::warnings::BUNCHED;

/// Of the workloads that `is_shown` accepts.
pub fn bunched_workloads(
    snapshot: &mut ClusterSnapshot,
    is_shown: impl Fn(&WorkloadName) -> bool,
) -> Vec<Finding> {
    let mut found = Vec::new();
    for (name, mut pods) in snapshot.by_workload() {
        pods.retain(|id| snapshot.serves(*id));
        if pods.len() > 1
            && name.is_service()
            && is_shown(&name)
            && let Some(next) = &snapshot.pod(pods[0]).next.clone()
            && let Some(how) = how_bunched(snapshot, &pods, next)
        {
            found.push(Finding {
                kind: BUNCHED,
                subject: name.to_string(),
                message: format!("{how}; {}", remedy(snapshot, &name, &pods, next)),
            });
        }
    }
    found
}

fn how_bunched(snapshot: &ClusterSnapshot, pods: &[PodId], next: &Replacement) -> Option<String> {
    let nodes: Vec<&Node> = pods
        .iter()
        .filter_map(|id| Some(&snapshot.node_info(snapshot.pod(*id).node_id()?).node))
        .collect();
    let first = *nodes.first()?;
    let share_zone = nodes.iter().all(|node| node.zone() == first.zone());
    if !share_zone && next.requirements.spread.is_empty() {
        return None;
    }
    let filters = Filters::prepare(snapshot, &next.requirements);
    // A pod that a volume or a selector holds in place can't be helped by a restart.
    let could_run_on = |is_other: &dyn Fn(&Node) -> bool| {
        snapshot.node_infos().any(|(id, info)| {
            is_other(&info.node)
                && filters
                    .failures(id, &[])
                    .all(|failure| failure.filter.is_about_capacity())
        })
    };
    let count = pods.len();
    if nodes.iter().all(|node| node.name == first.name)
        && could_run_on(&|node| node.name != first.name)
    {
        Some(format!(
            "its {count} ready pods are all on the node {}",
            first.name
        ))
    } else if let Some(zone) = first.zone()
        && share_zone
        && could_run_on(&|node| node.zone().is_some_and(|other| other != zone))
    {
        Some(format!("its {count} ready pods are all in the zone {zone}"))
    } else {
        Some(format!(
            "its pods are past the maxSkew of its topology spread over {}",
            filters.exceeded_spread()?
        ))
    }
}

/// A pod whose replacement could go only to an emptier place, or for a soft spread would rather.
fn pod_to_move(
    snapshot: &mut ClusterSnapshot,
    pods: &[PodId],
    next: &Replacement,
) -> Option<String> {
    let node_ids = Vec::from_iter(pods.iter().filter_map(|id| snapshot.pod(*id).node_id()));
    let has_one_node = node_ids.iter().all(|id| *id == node_ids[0]);
    let exceeded = Filters::prepare(snapshot, &next.requirements).exceeded_spread();
    let key = exceeded
        .unwrap_or(if has_one_node {
            HOSTNAME_LABEL
        } else {
            TOPOLOGY_LABELS[0]
        })
        .to_owned();
    let mut by_domain: BTreeMap<Option<String>, Vec<PodId>> = BTreeMap::new();
    for (id, node_id) in pods.iter().zip(node_ids) {
        let domain = snapshot.node_info(node_id).node.labels.label(&key);
        by_domain
            .entry(domain.map(String::from))
            .or_default()
            .push(*id);
    }
    let (fullest, there) = by_domain.into_iter().max_by_key(|(_, pods)| pods.len())?;
    snapshot.simulate(|snapshot| {
        snapshot.remove(there[0]);
        let filters = Filters::prepare(snapshot, &next.requirements);
        let open = snapshot
            .node_infos()
            .filter(|(id, _)| filters.first_failure(*id, &[]).is_none());
        let (same, other): (Vec<_>, Vec<_>) =
            open.partition(|(_, info)| info.node.labels.label(&key) == fullest.as_deref());
        let moves = !other.is_empty() && (same.is_empty() || next.spread.is_preferred);
        moves.then(|| snapshot.pod(there[0]).name.clone())
    })
}

fn remedy(
    snapshot: &mut ClusterSnapshot,
    name: &WorkloadName,
    pods: &[PodId],
    next: &Replacement,
) -> String {
    let has_spread = next.spread.is_preferred || !next.requirements.spread.is_empty();
    let movable = has_spread
        .then(|| pod_to_move(snapshot, pods, next))
        .flatten();
    if has_spread && movable.is_none() {
        return "nothing would move its pods apart while the other nodes are as full as they are"
            .into();
    }
    // In a rollout, its own spread counts the old pods too, and may end as skewed as it began.
    if let Some(pod) = movable.filter(|_| !next.spread.is_by_policy && name.replaces_at_once()) {
        let line = format!("kubectl delete pod -n {} {}", name.namespace, pod);
        return format!(
            "to spread them, run {}, and look again once its replacement is ready",
            shell::inline(line)
        );
    }
    let restart = match (name.group.as_str(), name.kind.as_str()) {
        ("", "Deployment" | "StatefulSet") => {
            let kind = name.kind.to_lowercase();
            let line = format!(
                "kubectl rollout restart {kind}/{} -n {}",
                name.name, name.namespace
            );
            format!("run {}", shell::inline(line))
        }
        _ => "restart its pods, one at a time".into(),
    };
    if has_spread {
        format!("to spread them, {restart}")
    } else if next.spread.is_possible {
        format!("set spread.topologyKeys in a BerthPolicy that covers it, then {restart}")
    } else {
        "a policy can't spread it (docs/spread.md says which pods are left alone), so give its pod template a topology spread constraint".into()
    }
}

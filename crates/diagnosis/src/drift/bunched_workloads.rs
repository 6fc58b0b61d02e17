//! Workloads whose pods are closer together than they need be. Only new pods can be spread.

use berth_admission::model::Node;
use berth_admission::shell;
use berth_scheduler::{ClusterSnapshot, Filters, PodId, Replacement, WorkloadName};

use super::Finding;
use super::warnings::BUNCHED;

/// Of the workloads that `is_shown` accepts.
pub fn bunched_workloads(
    snapshot: &ClusterSnapshot,
    is_shown: impl Fn(&WorkloadName) -> bool,
) -> Vec<Finding> {
    let mut found = Vec::new();
    for (name, mut pods) in snapshot.by_workload() {
        pods.retain(|id| snapshot.serves(*id));
        if pods.len() > 1
            && name.is_service()
            && is_shown(&name)
            && let Some(next) = &snapshot.pod(pods[0]).next
            && let Some(how) = how_bunched(snapshot, &pods, next)
        {
            found.push(Finding {
                kind: BUNCHED,
                subject: name.to_string(),
                message: format!("{how}; {}", remedy(&name, next)),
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

fn remedy(name: &WorkloadName, next: &Replacement) -> String {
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
    if next.spread.is_preferred || !next.requirements.spread.is_empty() {
        format!("to spread them, {restart}")
    } else if next.spread.is_possible {
        format!("set spread.topologyKeys in a BerthPolicy that covers it, then {restart}")
    } else {
        "a policy can't spread it (docs/spread.md says which pods are left alone), so give its pod template a topology spread constraint".into()
    }
}

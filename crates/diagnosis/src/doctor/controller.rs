//! Whether the controller does what the pools ask of it.

use berth_admission::model::Node;
use berth_admission::policy::{PolicySet, Pool, PoolStatus};
use berth_admission::reserve::ReservationRecord;
use berth_admission::shell;
use berth_admission::wording::listed;
use berth_drain::cordon;

use super::Check;
use crate::health::{ControllerCondition, drained, stored_jobs_running};

pub fn controller_conditions(pool: &Pool, status: &PoolStatus, generation: i64) -> Vec<Check> {
    let name = &pool.name;
    let mut checks = Vec::new();
    for condition_type in ControllerCondition::BOTH
        .into_iter()
        .filter(|condition_type| condition_type.is_asked_by(pool))
    {
        if !condition_type.is_attended(status, generation) {
            let message = condition_type.no_controller().message;
            checks.push(Check::failed("pools", format!("pool {name}: {message}")));
        } else if condition_type == ControllerCondition::Drain
            && let Some(stuck) = condition_type
                .find(status)
                .filter(|found| drained::is_stuck(found))
        {
            let message = format!(
                "pool {name} is stuck as {}: {}",
                stuck.reason, stuck.message
            );
            checks.push(Check::warning("pools", message));
        }
    }
    checks
}

/// `records` are those of the admission policies that are bound.
pub fn reservations(set: &PolicySet, records: &[ReservationRecord]) -> Vec<Check> {
    const NAME: &str = "reservations";
    let mut checks = Vec::new();
    for pool in set.reserved_pools() {
        let name = &pool.name;
        let mut specs = records.iter().filter_map(|record| record.pools.get(name));
        let is_current = specs.any(|spec| {
            spec.reserved_for == pool.spec.reserved_for && spec.taints == pool.spec.taints
        });
        checks.push(if is_current {
            let mode = pool.reservation_mode().unwrap_or_default();
            Check::ok(NAME, format!("pool {name} is in the admission policy for {mode:?}"))
        } else {
            Check::failed(NAME, format!("no admission policy has the present reservation of pool {name}; see its condition Reserved, and whether the job reserve is on"))
        });
    }
    checks
}

/// None if the policy needs no job.
pub fn policy_jobs(name: &str, status: &PoolStatus) -> Option<Check> {
    let jobs = stored_jobs_running(status)?;
    let message = format!("policy {name}: {}", jobs.message);
    Some(match jobs.status.as_str() {
        "True" => Check::ok("jobs", message),
        _ => Check::failed("jobs", message),
    })
}

/// What an uninstall has left under way. `surged` has the pods' titles.
pub fn leftovers(nodes: &[Node], surged: &[String]) -> Option<Check> {
    let named = |is_left: fn(&Node) -> bool| {
        listed(
            nodes
                .iter()
                .filter(|node| is_left(node))
                .map(|node| &node.name),
        )
    };
    let lists = [
        ("a surge of", listed(surged)),
        (
            "a cordon on",
            named(|node| cordon::cordoned_by(node).is_some()),
        ),
        ("the silent taint on", named(Node::has_silent_taint)),
    ];
    let left = lists.iter().filter(|(_, names)| !names.is_empty());
    let left = Vec::from_iter(left.map(|(what, names)| format!("{what} {names}")));
    let command = shell::inline("berth cleanup");
    let message = format!("Berth has left {}; {command} undoes that", left.join("; "));
    (!left.is_empty()).then(|| Check::warning("cleanup", message))
}

/// `reports` has what each ready replica of the job early-replacement says of its probes.
pub fn early_replacement(reports: &[Option<u32>], nodes: &[Node]) -> Option<Check> {
    const NAME: &str = "silent nodes";
    if reports.is_empty() {
        let left = listed(
            nodes
                .iter()
                .filter(|node| node.has_silent_taint())
                .map(|node| &node.name),
        );
        let command = shell::inline("berth cleanup");
        return (!left.is_empty()).then(|| Check::failed(NAME, format!("no ready controller has the job early-replacement, and its taint is still on {left}; a controller with the job drain lifts it, and so does {command}")));
    }
    let live = nodes.iter().filter(|node| !node.is_down()).count();
    Some(match reports.iter().flatten().max() {
        None => Check::not_made(
            NAME,
            "the controller has not yet said whether nodes answer its probes",
        ),
        Some(0) => Check::ok(
            NAME,
            format!("{live} of {live} live nodes answer the controller's probes"),
        ),
        Some(unanswered) => Check::warning(
            NAME,
            format!(
                "{} of {live} live nodes answer the controller's probes, and the death of any other shows only when Kubernetes marks it; let the controller's pods reach the kubelets' port",
                live.saturating_sub(*unanswered as usize)
            ),
        ),
    })
}

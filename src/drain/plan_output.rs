//! A plan of evictions as `-o json` prints it. Its fields are promised.

use std::fmt::Display;

use berth_drain::ListedPod;
use serde::Serialize;
use serde_json::{Value, json};

use super::engine::DrainPlan;
use super::flags::{overriding, releasing};

fn entries<R: Display>(list: &[ListedPod<R>]) -> Vec<Value> {
    with_flags(list, |_| None)
}

/// `flag` is the one that overrides a blocker, or lets a pod go that would stay.
fn with_flags<R: Display>(
    list: &[ListedPod<R>],
    flag: fn(&R) -> Option<&'static str>,
) -> Vec<Value> {
    let entry = |ListedPod { pod, node, reason }: &ListedPod<R>| {
        let mut entry = json!({"pod": pod, "node": node, "reason": reason.to_string()});
        if let Some(flag) = flag(reason) {
            entry["flag"] = flag.into();
        }
        entry
    };
    list.iter().map(entry).collect()
}

/// `nodes` is what the command does to the nodes.
pub fn of(nodes: impl Serialize, plan: &DrainPlan) -> Value {
    let DrainPlan { pods, preview } = plan;
    let evict = plan.evicted().into_iter();
    let evict = evict.map(|pod| json!({"pod": pod.title(), "node": pod.node}));
    json!({
        "nodes": nodes,
        "pods": {
            "evict": Vec::from_iter(evict),
            "stay": entries(&pods.stay),
            "blockers": with_flags(&pods.blockers, |blocker| Some(overriding(blocker))),
            "nowhereToGo": entries(&pods.nowhere_to_go),
            "fitUnknown": entries(&pods.fit_unknown),
            "preempting": entries(&pods.preempting),
            "assumptions": pods.assumptions,
            "waitsForBudget": entries(&pods.waits_for_budget),
            "toBeDeleted": entries(&pods.to_be_deleted),
            "missingRights": pods.missing_rights,
            "mayReturn": entries(&pods.may_return),
        },
        "surge": preview.surged,
        "noSurge": entries(&preview.not_surged),
        "downtime": preview.downtime,
        "stayingUp": with_flags(&preview.staying_up, releasing),
        "warnings": preview.warnings(),
    })
}

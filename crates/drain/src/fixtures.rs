//! A drain of the nodes whose names begin with `old`, for the tables and the simulation.

use std::collections::HashSet;

use berth_admission::decide::Rules;
use berth_admission::fixtures::viewed;
use berth_scheduler::fixtures::snapshot_at;
use jiff::Timestamp;
use serde_json::Value;

use crate::{DrainPod, DrainRecord, DrainRecords, DrainView};

fn is_old(name: &Value) -> bool {
    name.as_str().is_some_and(|name| name.starts_with("old"))
}

fn of_kind<'o>(objects: &'o [Value], kind: &'o str) -> impl Iterator<Item = &'o Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

pub fn view(objects: &[Value], now: Timestamp) -> DrainView {
    let snapshot = snapshot_at(objects, &Rules::default(), now);
    let pods = of_kind(objects, "Pod").filter(|pod| is_old(&pod["spec"]["nodeName"]));
    let budgets = of_kind(objects, "PodDisruptionBudget");
    DrainView {
        snapshot,
        pods: pods.map(|pod| viewed(pod, DrainPod::of)).collect(),
        budgets: budgets
            .map(|budget| serde_json::from_str(&budget.to_string()).unwrap())
            .collect(),
        daemon_sets: HashSet::new(),

        dry_runs: Default::default(),
    }
}

pub fn records(objects: &[Value], since: Timestamp) -> DrainRecords {
    let names = of_kind(objects, "Node").map(|node| &node["metadata"]["name"]);
    let record = DrainRecord {
        draining_since: Some(since.as_second()),
        ..DrainRecord::default()
    };
    names
        .filter(|name| is_old(name))
        .map(|name| (name.as_str().unwrap().into(), record.clone()))
        .collect()
}

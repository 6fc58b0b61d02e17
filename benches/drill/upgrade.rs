//! Every node is upgraded in turn, with plain `kubectl drain`.

use std::time::{Duration, Instant};

use super::company::nodes_of;
use super::owner::Owner;
use super::site::{Site, on_each, recommended_values};
use crate::support::readiness::Readiness;
use crate::{figure, target};

pub fn every_node_is_drained() {
    let [none, ours] = on_each([None, Some(Owner::of(&recommended_values()))], play);
    for (what, (_, (down, time))) in [("With no Berth", &none), ("With Berth", &ours)] {
        let count = down.len();
        figure(what, format!("{time:.0?}, and {count} went down: {down:?}"));
    }
    let (site, (down, _)) = ours;
    let workloads = &site.company.workloads;
    let could_surge = down.iter().filter(|name| workloads[*name].can_surge);
    target(
        "Deployments that can surge, and went down",
        could_surge.count() as f64,
        0.0,
    );
}

/// The workloads that fell below what they need, and how long it all took.
fn play(site: &Site) -> (Vec<String>, Duration) {
    let workloads = &site.company.workloads;
    let whole = workloads
        .iter()
        .map(|(name, workload)| (name.as_str(), workload.replicas));
    let readiness = Readiness::watch(site.api(), &Vec::from_iter(whole));
    let started = Instant::now();
    for node in ["a", "b", "c"].into_iter().flat_map(nodes_of) {
        for line in [format!("drain {node}"), format!("uncordon {node}")] {
            site.plane().kubectl(&line, "").ok();
        }
    }
    let down = workloads
        .iter()
        .filter(|(name, workload)| readiness.fewest(name) < workload.needs);
    let names = down.map(|(name, _)| name.clone());
    (names.collect(), started.elapsed())
}

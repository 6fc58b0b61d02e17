//! The largest zone is cut off, and returns. Its machines run, so nobody fences them.

use std::collections::BTreeSet;

use super::outages::Outages;
use super::owner::Owner;
use super::site::{Site, on_each, recommended_values};
use crate::support::objects::each;
use crate::support::*;
use crate::{figure, target};

const AWAY: u64 = 90;

pub fn a_zone_returns() {
    let [none, ours] = on_each([None, Some(Owner::of(&recommended_values()))], play);
    for (what, (_, (outages, lost))) in [("With no Berth", &none), ("With Berth", &ours)] {
        figure(what, format!("{outages}; pods lost: {lost:?}"));
    }
    let (site, (_, lost)) = ours;
    let workloads = &site.company.workloads;
    let could_surge = lost.iter().filter(|app| workloads[*app].can_surge);
    target("Pods lost that can surge", could_surge.count() as f64, 0.0);
}

/// With the workload of each pod that is gone once there are as many pods as before.
fn play(site: &Site) -> (Outages, Vec<String>) {
    let pods = || {
        site.api()
            .list("/api/v1/pods?fieldSelector=metadata.namespace!%3Dberth")
    };
    let before = pods();
    let outages = Outages::of_the_zone(site, AWAY, |_| {});
    let after = until(pods, |pods| pods.len() == before.len());
    let kept = BTreeSet::from_iter(each(&after, "/metadata/uid"));
    let lost = before
        .iter()
        .filter(|pod| !kept.contains(text(&pod["metadata"]["uid"])));
    let apps = lost.map(|pod| text(&pod["metadata"]["labels"]["app"]).into());
    (outages, apps.collect())
}

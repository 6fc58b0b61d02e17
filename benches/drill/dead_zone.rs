//! The largest zone dies, and stays dead.

use std::sync::atomic::{AtomicU64, Ordering};

use super::outages::Outages;
use super::owner::Owner;
use super::site::{Site, on_each, recommended_values};
use super::{RUN, owner};
use crate::support::*;
use crate::{figure, target};

/// All that Berth can do without early replacement.
const FAST_EVICTION: &str =
    "policies: {default: {}}, controller: {enabled: true, jobs: {fastEviction: true}}";

struct Failure {
    outages: Outages,
    /// From before it.
    dump: String,
    fenced_after: u64,
}

pub fn a_zone_dies() {
    let recommended = recommended_values();
    let thorough = Owner::of(&recommended);
    let hasty = Owner {
        rolls_the_webhook: false,
        ..thorough
    };
    let owners = [
        None,
        Some(Owner::of(FAST_EVICTION)),
        Some(thorough),
        Some(hasty),
    ];
    let [(_, none), (_, fast), (site, ours), (hasty_site, hasty)] = on_each(owners, play);
    figure("With no Berth", none.outages.to_string());
    figure("With fast eviction", fast.outages.to_string());
    figure("With the recommended values", ours.outages.to_string());
    figure("The same, with the webhook dead", hasty.outages.to_string());
    figure(
        "The last node was fenced after",
        format!("{} s", ours.fenced_after),
    );
    target(
        "Downtime, over that with no Berth",
        ours.outages.sum() as f64 / none.outages.sum() as f64,
        0.2,
    );
    target(
        "That of those that came back, over fast eviction's",
        ours.outages.sum_of_those_back() as f64 / fast.outages.sum_of_those_back() as f64,
        0.6,
    );
    for (site, failure, what, limit) in [
        (&site, &ours, "The slowest that can surge, in seconds", 30.0),
        (&hasty_site, &hasty, "The same, with the webhook dead", 45.0),
    ] {
        let outages = failure.outages.0.iter();
        let surged = outages.filter(|(name, _)| site.company.workloads[*name].can_surge);
        let slowest = surged.map(|(_, seconds)| *seconds).max().unwrap();
        target(what, slowest as f64, limit);
        against_the_forecast(site, failure);
    }
}

fn play(site: &Site) -> Failure {
    let has_berth = !site.suggestion.is_empty();
    let dump = format!("get {} -A -o json", outage::DUMP_KINDS);
    let dump = site.plane().kubectl(&dump, "").stdout;
    let fenced_after = AtomicU64::new(0);
    let outages = Outages::of_the_zone(site, RUN, |elapsed| {
        if has_berth && owner::fence_if_told(site.plane()) {
            fenced_after.store(elapsed, Ordering::Relaxed);
        }
    });
    println!("{:?}", outages.0);
    Failure {
        outages,
        dump,
        fenced_after: fenced_after.into_inner(),
    }
}

fn against_the_forecast(site: &Site, failure: &Failure) {
    let forecast = |flags: &str| {
        let line = format!("forecast -f - --zone a {flags} -o json");
        process::berth(&line, &failure.dump).ok().json()
    };
    // Only the nodes of the workloads that needed it were fenced.
    let forecasts = [
        forecast(""),
        forecast(&format!("--nodes-fenced-after {}s", failure.fenced_after)),
    ];
    let promised = |name: &str| {
        let seconds = |forecast: &Value| {
            let row = items(&forecast["failures"][0]["workloads"])
                .iter()
                .find(|row| row["name"] == name && row["down"] == true);
            row.map_or(Some(0), |row| row["seconds"]["max"].as_u64())
        };
        forecasts.iter().find_map(seconds).unwrap_or(RUN)
    };
    let (mut late, mut unnamed) = (0.0, 0.0);
    for (name, seconds) in &failure.outages.0 {
        let promised = promised(name);
        figure(
            &format!("  {name}"),
            format!("down for {seconds} s, and forecast for {promised} s"),
        );
        late += f64::from(*seconds > promised);
        unnamed += f64::from(*seconds == RUN && !site.suggestion.contains(&format!("/{name}:")));
    }
    target("Down for longer than the forecast said", late, 0.0);
    target("Left down, and not named by the suggestion", unnamed, 0.0);
}

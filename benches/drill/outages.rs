//! Cuts the zone `a` off, and times each workload's outage.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::RUN;
use super::company::nodes_of;
use super::site::Site;
use crate::support::api::condition;

/// The timing ends once all has been up for this long.
const CALM: u64 = 90;
const QUICK: u64 = 45;

/// The seconds of each workload that went down.
pub struct Outages(pub BTreeMap<String, u64>);

/// A dead node's pods don't serve, however long Kubernetes shows them as Ready.
fn down(site: &Site, dead: &[String]) -> Vec<String> {
    let mut pods = site.api().list("/api/v1/pods?resourceVersion=0");
    pods.retain(|pod| {
        condition(pod, "Ready")["status"] == "True"
            && pod["metadata"]["deletionTimestamp"].is_null()
            && !dead.iter().any(|node| pod["spec"]["nodeName"] == **node)
    });
    let serving = |name: &str| {
        pods.iter()
            .filter(|pod| pod["metadata"]["labels"]["app"] == name)
            .count()
    };
    let workloads = site.company.workloads.iter();
    let short = workloads.filter(|(name, workload)| serving(name) < workload.needs);
    short.map(|(name, _)| name.clone()).collect()
}

impl Outages {
    /// The zone returns after `away` seconds. `on_call` gets a turn every 30 s, with the seconds so far.
    pub fn of_the_zone(site: &Site, away: u64, mut on_call: impl FnMut(u64) + Send) -> Self {
        site.cut_off_the_zone();
        let (failed, has_ended) = (Instant::now(), AtomicBool::new(false));
        let elapsed = || failed.elapsed().as_secs().min(RUN);
        let mut seconds = BTreeMap::new();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while elapsed() < RUN && !has_ended.load(Ordering::Relaxed) {
                    sleep(Duration::from_secs(30));
                    on_call(elapsed());
                }
            });
            let (mut now, mut dead) = (0, nodes_of("a"));
            while now < RUN && now < seconds.values().max().unwrap_or(&0) + CALM {
                sleep(Duration::from_secs(1));
                now = elapsed();
                seconds.extend(down(site, &dead).into_iter().map(|name| (name, now)));
                if now >= away && !dead.is_empty() {
                    site.reconnect_the_zone();
                    dead.clear();
                }
            }
            has_ended.store(true, Ordering::Relaxed);
        });
        Self(seconds)
    }

    pub fn sum_of_those_back(&self) -> u64 {
        self.0.values().filter(|seconds| **seconds < RUN).sum()
    }

    pub fn sum(&self) -> u64 {
        self.0.values().sum()
    }
}

impl fmt::Display for Outages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count =
            |wanted: fn(u64) -> bool| self.0.values().filter(|seconds| wanted(**seconds)).count();
        write!(
            f,
            "{} down, {} back within {QUICK} s, {} never back, {} s in all",
            self.0.len(),
            count(|seconds| seconds <= QUICK),
            count(|seconds| seconds == RUN),
            self.sum()
        )
    }
}

//! The controller at rest, and how soon it mends a pod.

use std::time::{Duration, Instant};

use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::relay::Relay;
use crate::support::*;
use crate::{figure, large_cluster, quantile, target};

const REST: Duration = Duration::from_secs(30);

pub fn at_rest() {
    let plane = large_cluster::start();
    // The pods were made without Berth, so under these policies alone they are in line.
    plane.api.delete("/apis/berth.dev/v1/berthpolicies/mesh");
    plane.api.apply(&policy(
        "late",
        "namespaces: [late], defaults: {unreachableSeconds: 20}",
    ));
    plane.install_chart("controller: {enabled: true}, timeoutSeconds: 1");
    plane.api.namespace("late", "");
    let relay = Relay::start(&plane, "controller");
    let started = Instant::now();
    let controller = plane.controller(&relay.flag);
    until(
        || controller.metric("berth_forecast_timestamp_seconds"),
        |time| *time > 0.0,
    );
    std::thread::sleep(REST);
    figure(
        "Memory at rest",
        format!("{:.0} MiB", controller.process.mebibytes("VmRSS")),
    );
    target(
        "Peak memory for 20,000 pods, MiB",
        controller.process.mebibytes("VmHWM"),
        150.0,
    );
    let writes = relay.writes(started).len() + relay.count(started, &["/events"]);
    target("Writes, but for its Lease", writes as f64, 0.0);

    let times: Vec<f64> = (0..10).map(|index| time_to_mend(&plane, index)).collect();
    target(
        "Seconds to mend a missed pod, the slowest of 10",
        quantile(&times, 1.0),
        5.0,
    );
}

fn time_to_mend(plane: &Plane, index: usize) -> f64 {
    let missed = plane.api.create(&pod("late", &format!("p{index}"), ""));
    let created = Instant::now();
    assert_eq!(waits(&missed), [300; 2]);
    until_eq(|| waits(&plane.api.get(&api::path(&missed))), [300, 20]);
    created.elapsed().as_secs_f64()
}

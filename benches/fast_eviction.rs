//! A zone of 40 nodes dies with 300 pods, in four clusters at once.

use std::time::Duration;

use jiff::Timestamp;

use crate::support::*;
use crate::zones::Zones;
use crate::{figure, target};

const PODS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
enum SetUp {
    Alone,
    ShortWait,
    FastEviction,
    HighRate,
}

pub fn of_a_zone() {
    let set_ups = [
        ("Kubernetes alone", SetUp::Alone),
        ("Berth with a 20 s wait", SetUp::ShortWait),
        ("The same with fast-eviction", SetUp::FastEviction),
        ("A 20 s wait with --node-eviction-rate=5", SetUp::HighRate),
    ];
    let [alone, _, fast, limit] = std::thread::scope(|scope| {
        let runs = set_ups
            .map(|(name, set_up)| scope.spawn(move || seconds_to_the_last_pod(name, set_up)));
        runs.map(|run| run.join().unwrap() as f64)
    });
    target(
        "With fast-eviction, over Kubernetes alone",
        fast / alone,
        0.2,
    );
    target("With fast-eviction, over the high rate", fast / limit, 1.1);
}

fn seconds_to_the_last_pod(name: &str, set_up: SetUp) -> i64 {
    let is_fast = set_up == SetUp::FastEviction;
    let rate = if set_up == SetUp::HighRate {
        "--node-eviction-rate=5"
    } else {
        ""
    };
    let values = format!(
        "controller: {{enabled: {is_fast}, jobs: {{fastEviction: true}}}}, policies: {{default: {{defaults: {{unreachableSeconds: 20}}}}}}"
    );
    let zones = Zones::start(rate, &values, None);
    let (cluster, nodes) = (&zones.cluster, &zones.nodes);
    cluster.api.namespace(
        "apps",
        if set_up == SetUp::Alone {
            "labels: null"
        } else {
            ""
        },
    );
    zones.populate(&[5; PODS / 5], false);
    let doomed = Zones::names("a");
    let leader = is_fast.then(|| cluster.controller("").leading());
    let _standby = is_fast.then(|| cluster.another_controller(""));
    let forecast = cluster
        .berth(&format!("forecast --zone a -n apps {rate} -o json"))
        .ok()
        .json();

    doomed.iter().for_each(|node| nodes.silence(node));
    drop(leader);
    let failed = Timestamp::now();
    let mut replacements = Vec::new();
    for _ in 0..120 {
        std::thread::sleep(Duration::from_secs(10));
        replacements = cluster.api.list(&api::pods("apps"));
        replacements.retain(|pod| {
            pod["spec"]["nodeName"]
                .as_str()
                .is_some_and(|node| !node.starts_with('a'))
        });
        if replacements.len() == PODS {
            break;
        }
    }
    assert_eq!(replacements.len(), PODS);
    let rows = items(&forecast["failures"][0]["workloads"]);
    let range_of = |pod: &Value| {
        &rows
            .iter()
            .find(|row| row["name"] == pod["metadata"]["labels"]["app"])
            .unwrap()["seconds"]
    };
    let time_of = |pod: &Value| outage::bound_after(pod, failed).unwrap();
    let outside = replacements
        .iter()
        .filter(|pod| !outage::holds(range_of(pod), time_of(pod)))
        .count();
    let times = || replacements.iter().map(time_of);
    let (first, last) = (times().min().unwrap(), times().max().unwrap());
    figure(
        name,
        format!(
            "{first} to {last} s; {outside} outside the forecast's {}",
            range_of(&replacements[0])
        ),
    );
    last
}

//! What the controller asks of the API server, and what it does when that struggles.

use std::time::{Duration, Instant};

use super::*;
use crate::support::relay::{Fault, Relay};

pub fn a_stuck_drain_reads_nothing(cluster: &Cluster) {
    cluster.api.namespace("quiet", "");
    let mut lingering = workload(
        "Deployment",
        "quiet",
        "lingering",
        1,
        "metadata: {finalizers: [example.com/keep]}",
    );
    lingering["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 600.into();
    cluster.api.create(&lingering);
    cluster.api.running("quiet", "lingering", 1);
    cluster.launch("Deployment", "quiet", "big", 1, &asking("8"));
    cluster.launch("Deployment", "quiet", "guarded", 2, "");
    protect(cluster, "quiet", "guarded", "maxUnavailable: 0", 2);
    add_node(cluster, "new-1", 1);
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.controller(&relay.flag);
    declare(cluster, "state: Drained, drain: {surge: false}");
    let stuck = ["Terminating", "quiet/big-", "quiet/guarded-"];
    await_drained(cluster, "InProgress", &stuck);
    let window = Duration::from_secs(3);
    until(|| relay.reads(Instant::now() - window), Vec::is_empty);

    // The cluster goes on changing, and each change is looked at.
    let since = Instant::now();
    for index in 0..10 {
        cluster.launch("Deployment", "quiet", &format!("busy-{index}"), 1, "");
    }
    assert_eq!(relay.reads(since), [""; 0]);
    assert_eq!(relay.writes(since), [""; 0]);
    add_node(cluster, "new-2", 16);
    until_eq(
        || left_behind(cluster, "quiet"),
        ["guarded", "guarded", "lingering"],
    );
}

pub fn a_drain_lists_the_pods_of_one_node_at_a_time(cluster: &Cluster) {
    const BY_NODE: &str = "fieldSelector=spec.nodeName%3D";
    cluster.api.namespace("turns", "");
    cluster.launch("Deployment", "turns", "web", 1, "");
    add_node(cluster, "new-1", 4);
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.controller(&relay.flag);
    start_every_watch(cluster);
    let since = Instant::now();
    relay.set(Fault::HoldAnswer(BY_NODE));
    declare(cluster, SURGE);
    until_eq(|| relay.fault(), Fault::Holding);
    let window = Duration::from_secs(1);
    until(|| relay.reads(Instant::now() - window), Vec::is_empty);
    assert_eq!(relay.count(since, &[BY_NODE]), 1);

    relay.set(Fault::None);
    await_drained(cluster, "Drained", &[]);
    assert!(relay.count(since, &[BY_NODE]) > 1);
}

pub fn a_sync_lists_no_pods_and_waits_as_told(cluster: &Cluster) {
    cluster.api.namespace("many", "");
    cluster.launch("Deployment", "many", "web", 40, "");
    let relay = Relay::start(cluster, "controller");
    let started = Instant::now();
    let controller = cluster.controller(&format!("--jobs sync,forecast {}", relay.flag));
    until(
        || controller.metric("berth_forecast_timestamp_seconds"),
        |time| *time > 0.0,
    );
    relay.set(Fault::Throttle("PATCH /api/v1/namespaces/many", 7));
    cluster.api.apply(&policy(
        "many",
        "namespaces: [many], defaults: {unreachableSeconds: 20}",
    ));
    until(|| relay.writes(started), |writes| !writes.is_empty());
    let throttled = Instant::now();
    relay.set(Fault::None);
    until_eq(|| controller.metric("berth_pods_mended_total"), 40.0);
    assert!(throttled.elapsed() > Duration::from_secs(6));
    assert_eq!(controller.metric("berth_job_failures_total"), 0.0);
    let reads = relay.reads(started);
    assert_eq!(
        reads.iter().filter(|line| line.contains("/pods?")).count(),
        1,
        "{reads:?}"
    );
}

pub fn an_owner_that_the_watch_has_missed_is_read(cluster: &Cluster) {
    cluster.api.namespace("young", "");
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.controller(&relay.flag);
    start_every_watch(cluster);
    relay.set(Fault::Silent("/apis/apps/"));
    cluster.launch("Deployment", "young", "web", 1, "");
    cluster.launch("StatefulSet", "young", "db", 1, "");
    let readiness = Readiness::watch(&cluster.api, &[("web", 1)]);
    add_node(cluster, "new-1", 4);
    declare(cluster, SURGE);
    until(
        || events(cluster, "young"),
        |all| all.contains("Surged") && all.contains("Downtime: StatefulSet young/db"),
    );
    relay.set(Fault::None);
    await_drained(cluster, "Drained", &[]);
    assert_eq!(readiness.fewest("web"), 1);
}

/// An API server that is starting refuses everyone, until it has read the roles.
pub fn a_watch_that_is_refused_midway_holds_the_drain(cluster: &Cluster) {
    cluster.api.namespace("refused", "");
    let relay = Relay::start(cluster, "controller");
    let controller = cluster.controller(&relay.flag);
    start_every_watch(cluster);
    cluster.launch("Deployment", "refused", "web", 1, "");
    let readiness = Readiness::watch(&cluster.api, &[("web", 1)]);
    add_node(cluster, "new-1", 4);
    let since = Instant::now();
    relay.set(Fault::Forbid("/deployments?"));
    // The first refusal is taken for a user who may list and not watch.
    until(
        || relay.count(since, &["/deployments?"]),
        |calls| *calls > 3,
    );
    declare(cluster, SURGE);
    controller
        .process
        .await_log("pool old: a watch that worked before is now refused");
    assert_eq!(left_behind(cluster, "refused"), ["web"]);

    relay.set(Fault::None);
    await_drained(cluster, "Drained", &[]);
    assert_eq!(readiness.fewest("web"), 1);
}

pub fn a_drain_goes_on_over_a_flaky_connection(cluster: &Cluster) {
    cluster.api.namespace("flaky", "");
    let apps = [("single", 1), ("three", 3), ("db", 2)];
    for ((app, count), kind) in apps
        .into_iter()
        .zip(["Deployment", "Deployment", "StatefulSet"])
    {
        cluster.launch(kind, "flaky", app, count, "");
    }
    add_node(cluster, "new-1", 4);
    let readiness = Readiness::watch(&cluster.api, &apps);
    let relay = Relay::start(cluster, "controller");
    relay.set(Fault::Flaky {
        reads: 4,
        writes: 30,
    });
    let _controllers = [
        cluster.controller(&relay.flag),
        cluster.another_controller(&relay.flag),
    ];
    declare(cluster, SURGE);
    // Half the tries at an eviction fail, and the pauses between them double up to 30 s.
    let reason = until_within(
        Duration::from_mins(8),
        || cluster.pool_condition("old", "Drained")["reason"].take(),
        |reason| reason == "Drained" || reason == "NoController",
    );
    assert_eq!(reason, "Drained");
    assert!(apps.iter().all(|(app, _)| readiness.fewest(app) >= 1));
}

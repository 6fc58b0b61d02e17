//! A drain keeps its word beside other drains, failing nodes, cancels and silent watches.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::*;
use crate::support::dice::Dice;
use crate::support::relay::{Fault, Relay};

const ROUNDS: usize = 20;

/// The pods go back and forth between two pairs of nodes, and each node of a pair has its own drain.
pub fn two_drains_at_once_take_no_workload_down(cluster: &Cluster) {
    cluster.api.namespace("rivals", "");
    add_node(cluster, "other-1", 16);
    let apps = [("a", 4), ("b", 4), ("c", 2), ("d", 2)];
    for (app, count) in apps {
        let apart = spread(app, "kubernetes.io/hostname", "nodeTaintsPolicy: Honor");
        let fields = format!(
            "metadata: {{annotations: {{{START}: '1'}}}}, spec: {{{}}}",
            apart.replace("DoNotSchedule", "ScheduleAnyway")
        );
        cluster
            .api
            .create(&workload("Deployment", "rivals", app, count, &fields));
    }
    let readiness = Readiness::watch(&cluster.api, &apps);
    add_node(cluster, "east-1", 16);
    add_node(cluster, "west-1", 16);
    let _controller = cluster.controller("--jobs drain");
    let mut dice = Dice::new(1);
    for round in 0..ROUNDS {
        let pools = [["old", "other"], ["east", "west"]][round % 2];
        let surge = ["", "--surge=false"][round / 4 % 2];
        let drain = |pool| {
            cluster.background(&format!(
                "pool drain -l pool={pool} --downtime Never --yes {surge}"
            ))
        };
        let is_declared = round % 4 == 0;
        let mut commands = vec![drain(pools[1])];
        std::thread::sleep(Duration::from_millis(dice.below(4) as u64 * 20));
        if is_declared {
            declare(cluster, "state: Drained, drain: {downtime: Never}");
            await_drained(cluster, "Drained", &[]);
        } else {
            commands.push(drain(pools[0]));
        }
        for mut command in commands {
            assert_eq!(command.exit_code(), Some(0), "{}", command.log());
        }
        for (app, count) in apps {
            cluster.api.running("rivals", app, count);
            assert!(
                readiness.fewest(app) >= 1,
                "{app} was down in round {round}"
            );
        }
        declare(cluster, "");
        until_eq(|| notes_of_drains(cluster), 0);
        for pool in pools {
            let node = format!("{pool}-1");
            cluster
                .berth(&format!("pool uncordon -l pool={pool} --all --yes"))
                .ok();
            until_eq(|| cluster.nodes.taints(&node), [""; 0]);
        }
    }
}

fn notes_of_drains(cluster: &Cluster) -> usize {
    let nodes = cluster.api.get("/api/v1/nodes")["items"].take();
    let has_one = |node: &&Value| {
        let annotations = &node["metadata"]["annotations"];
        annotations["berth.dev/evicting"].is_string()
            || annotations["berth.dev/placing"].is_string()
    };
    nodes.as_array().unwrap().iter().filter(has_one).count()
}

/// The first is held after its reading of the one node that has room.
pub fn drains_at_once_count_on_the_same_room_only_once(cluster: &Cluster) {
    cluster.api.namespace("cramped", "");
    let pools = ["old", "east", "west"];
    for pool in pools {
        if pool != "old" {
            add_node(cluster, &format!("{pool}-1"), 4);
        }
        cluster.launch("StatefulSet", "cramped", pool, 1, &asking("3"));
        cluster.kubectl(&format!("cordon {pool}-1"), "").ok();
        until(
            || cluster.nodes.taints(&format!("{pool}-1")),
            |taints| !taints.is_empty(),
        );
    }
    add_node(cluster, "new-1", 4);
    let relay = Relay::start(cluster, "admin");
    relay.set(Fault::HoldAnswer("fieldSelector=spec.nodeName%3Dnew-1"));
    let drain = |pool, flag: &str| {
        cluster.background(&format!(
            "pool drain -l pool={pool} --yes --timeout 20s {flag}"
        ))
    };
    let mut first = drain("old", &relay.flag);
    until_eq(|| relay.fault(), Fault::Holding);
    let mut others = [drain("east", ""), drain("west", "")];
    for other in &mut others {
        other.await_log("to use the same room");
    }
    relay.set(Fault::None);
    assert_eq!(first.exit_code(), Some(0), "{}", first.log());
    for other in &mut others {
        assert_eq!(other.exit_code(), Some(1), "{}", other.log());
    }
    for pool in pools {
        cluster.api.running("cramped", pool, 1);
    }
    assert_eq!(notes_of_drains(cluster), 0);
}

/// The first is held between its last reading and its eviction, for as long as the second tries.
pub fn a_drain_counts_on_no_pod_that_another_has_marked(cluster: &Cluster) {
    cluster.api.namespace("marked", "");
    add_node(cluster, "other-1", 4);
    cluster.launch(
        "Deployment",
        "marked",
        "web",
        2,
        &apart("web", "kubernetes.io/hostname"),
    );
    let readiness = Readiness::watch(&cluster.api, &[("web", 2)]);
    add_silent_node(cluster);
    add_node(cluster, "new-2", 4);
    cluster.nodes.silence("new-2");
    let relay = Relay::start(cluster, "admin");
    relay.set(Fault::HoldAnswer("labelSelector=app%3Dweb"));
    let drain = |flags: &str| {
        cluster.background(&format!(
            "pool drain --downtime Never --surge=false --when-no-room Evict --yes {flags}"
        ))
    };
    let mut first = drain(&format!("-l pool=old {}", relay.flag));
    until_eq(|| relay.fault(), Fault::Holding);
    let mut second = drain("-l pool=other");
    second.await_log("another drain is about to evict");
    relay.set(Fault::None);
    assert_eq!(first.exit_code(), Some(0), "{}", first.log());
    cluster.nodes.revive("new-1");
    cluster.nodes.revive("new-2");
    assert_eq!(second.exit_code(), Some(0), "{}", second.log());
    assert_eq!(readiness.fewest("web"), 1);
}

fn report(cluster: &Cluster, node: &str, ready: &str) {
    let condition = format!("status: {{conditions: [{{type: Ready, status: '{ready}'}}]}}");
    cluster
        .api
        .patch(&format!("{}/status", nodes::path(node)), &condition);
}

pub fn a_ready_pod_is_held_while_its_node_flaps(cluster: &Cluster) {
    cluster.api.namespace("flapping", "");
    launch(
        cluster,
        "Deployment",
        "flapping/web",
        2,
        "spec: {strategy: {type: Recreate}}",
    );
    let readiness = Readiness::watch(&cluster.api, &[("web", 2)]);
    add_silent_node(cluster);
    let mut drain = cluster.background("pool drain old --downtime Never --yes");
    until_eq(|| left_behind(cluster, "flapping"), ["web"]);
    report(cluster, "old-1", "False");
    drain.await_log("old-1 is not ready");
    report(cluster, "old-1", "True");
    assert_eq!(readiness.fewest("web"), 1);
    cluster.nodes.revive("new-1");
    assert_eq!(drain.exit_code(), Some(0), "{}", drain.log());
    assert_eq!(readiness.fewest("web"), 1);
}

pub fn a_pod_on_a_dead_node_is_not_given_back(cluster: &Cluster) {
    cluster.api.namespace("dying", "");
    launch(cluster, "Deployment", "dying/web", 1, "");
    add_silent_node(cluster);
    let mut drain = cluster.background("pool drain old --surge --yes");
    let old = midway(cluster, "dying", "web");
    let before = uids(cluster, "dying");
    report(cluster, "old-1", "False");
    nodes::run(&cluster.api, &old, "False");
    drain.signal(Signal::INT);
    assert_eq!(drain.exit_code(), Some(1));
    assert_has(&drain.log(), &["still surged", "not Ready on a live node"]);
    assert_eq!(uids(cluster, "dying"), before);
    let _controller = cluster.controller("--jobs drain");
    cluster.nodes.revive("new-1");
    until_eq(|| left_behind(cluster, "dying"), [""; 0]);
}

pub fn no_pod_is_evicted_after_a_cancel(cluster: &Cluster) {
    cluster.api.namespace("cancelled", "");
    launch(cluster, "Deployment", "cancelled/web", 3, "");
    add_node(cluster, "new-1", 4);
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.controller(&format!("--jobs drain {}", relay.flag));
    let started = Instant::now();
    relay.set(Fault::HoldAnswer("labelSelector=app%3Dweb"));
    declare(cluster, "state: Drained, drain: {surge: false}");
    until_eq(|| relay.fault(), Fault::Holding);
    declare(cluster, "state: Active");
    // A reading of the pool serves for a moment.
    let cancelled = Instant::now();
    until(|| cancelled.elapsed(), |passed| passed.as_millis() > 100);
    relay.set(Fault::None);
    until_eq(|| cluster.nodes.is_cordoned("old-1"), false);
    assert_eq!(relay.count(started, &["/eviction"]), 0);
}

pub fn a_silent_watch_misleads_no_drain(cluster: &Cluster) {
    cluster.api.namespace("unheard", "");
    let recreate = "spec: {strategy: {type: Recreate}}";
    launch(cluster, "Deployment", "unheard/woken", 0, recreate);
    launch(cluster, "Deployment", "unheard/stricter", 2, recreate);
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.controller(&format!("--jobs drain {}", relay.flag));
    start_every_watch(cluster);
    relay.set(Fault::Silent("/deployments?"));
    cluster
        .kubectl("scale deployment woken -n unheard --replicas 1", "")
        .ok();
    cluster
        .kubectl(
            "annotate deployment stricter -n unheard berth.dev/min-ready=2",
            "",
        )
        .ok();
    cluster.api.running("unheard", "woken", 1);
    add_node(cluster, "new-1", 4);
    let before = uids(cluster, "unheard");
    declare(cluster, "state: Drained, drain: {downtime: Never}");
    await_drained(cluster, "Blocked", &["unheard/woken-", "min-ready of 2"]);
    assert_eq!(uids(cluster, "unheard"), before);
}

pub fn room_that_a_silent_watch_missed_is_not_counted_on(cluster: &Cluster) {
    cluster.api.namespace("filled", "");
    let db = cluster.launch("StatefulSet", "filled", "db", 1, &asking("3"));
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.controller(&format!("--jobs drain {}", relay.flag));
    start_every_watch(cluster);
    relay.set(Fault::Silent("/api/v1/pods?"));
    add_node(cluster, "new-1", 4);
    cluster.api.create(&pod(
        "filled",
        "filler",
        &format!("spec: {{nodeName: new-1, {}}}", asking("3")),
    ));
    declare(cluster, "state: Drained");
    await_drained(cluster, "NoRoom", &["filled/db-0"]);
    assert_eq!(cluster.api.pods_of("filled", "db"), db);
}

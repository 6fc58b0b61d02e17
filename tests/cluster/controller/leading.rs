//! Controllers that die, compete, and lose their Lease.

use std::time::Instant;

use rustix::process::Signal;

use super::*;
use crate::support::controller::LEASE;
use crate::support::relay::{Fault, Relay};

pub fn killed_after_every_write(cluster: &Cluster) {
    cluster.api.namespace("killed", "");
    let apps = [("single", 1), ("pair", 2)];
    for (app, count) in apps {
        cluster.launch("Deployment", "killed", app, count, "");
    }
    add_node(cluster, "new-1", 4);
    let readiness = Readiness::watch(&cluster.api, &apps);
    let relay = Relay::start(cluster, "controller");
    let lives_until = |is_done: &dyn Fn() -> bool| {
        for lives in 0..40 {
            if is_done() {
                return lives;
            }
            // An eviction must follow its claim and its mark within one life.
            relay.set(Fault::DropAfterWrites(1 + lives % 3));
            let _killed_when_dropped = cluster.controller(&format!("--jobs drain {}", relay.flag));
            until(
                || relay.fault() == Fault::Drop || is_done(),
                |is_over| *is_over,
            );
        }
        panic!("it never finished: {}", cluster.api.get(OLD)["status"]);
    };
    declare(cluster, "state: Drained, drain: {surge: true}");
    let lives = lives_until(&|| cluster.pool_condition("old", "Drained")["status"] == "True");
    assert!(lives >= 4, "{lives}");
    for (app, count) in apps {
        whole(cluster, "killed", app, count);
        assert!(readiness.fewest(app) >= 1, "{app}");
    }
    declare(cluster, "state: Active");
    lives_until(&|| !cluster.nodes.is_cordoned("old-1"));
}

pub fn only_the_lease_holder_acts(cluster: &Cluster) {
    add_node(cluster, "new-1", 4);
    let first = cluster.controller("").leading();
    let second = cluster.another_controller("");
    declare(cluster, "state: Cordoned");
    await_drained(cluster, "Cordoned", &[]);
    assert_eq!(second.metric("berth_controller_leader"), 0.0);
    first.stop();
    let second = second.leading();

    let steal = || {
        let now = format!("{:.6}", jiff::Timestamp::now());
        cluster.api.patch(
            LEASE,
            &format!("spec: {{holderIdentity: thief, renewTime: '{now}'}}"),
        );
    };
    steal();
    declare(cluster, "state: Drained");
    let reason_while_stolen = || {
        steal();
        cluster.pool_condition("old", "Drained")["reason"].take()
    };
    until_eq(reason_while_stolen, "NoController");
    assert_eq!(second.metric("berth_controller_leader"), 0.0);
    cluster.doctor("", 1, &[("pools", "failed", "controller")]);
    await_drained(cluster, "Drained", &[]);
}

pub fn a_deleted_lease_is_made_again(cluster: &Cluster) {
    add_node(cluster, "new-1", 4);
    let relay = Relay::start(cluster, "controller");
    let controller = cluster.controller(&relay.flag).leading();
    cluster.api.delete(LEASE);
    until(|| cluster.api.get(LEASE), Value::is_object);
    declare(cluster, "state: Cordoned");
    await_drained(cluster, "Cordoned", &[]);

    relay.set(Fault::RefuseOnly("/leases"));
    until_eq(|| controller.metric("berth_controller_leader"), 0.0);
    assert_eq!(controller.admin.get("/livez").unwrap().code, 200);
    relay.set(Fault::None);
    declare(cluster, "state: Drained");
    await_drained(cluster, "Drained", &[]);
    assert_eq!(controller.metric("berth_controller_leader"), 1.0);
}

pub fn a_frozen_leader_writes_nothing_when_it_thaws(cluster: &Cluster) {
    cluster.api.namespace("thawed", "");
    let pods = cluster.launch("StatefulSet", "thawed", "db", 1, "");
    add_node(cluster, "new-1", 4);
    let relay = Relay::start(cluster, "controller");
    let frozen = cluster
        .controller(&format!("--jobs drain {}", relay.flag))
        .leading();
    declare(cluster, "state: Cordoned");
    await_drained(cluster, "Cordoned", &[]);
    // It reads the pool afresh just before it writes.
    relay.set(Fault::HoldAnswer("berthpools?&fieldSelector"));
    declare(cluster, "state: Drained");
    until_eq(|| relay.fault(), Fault::Holding);
    frozen.process.signal(Signal::STOP);
    // When it thaws, only its own clock can tell it.
    relay.set(Fault::RefuseOnly("/leases"));
    declare(cluster, "state: Active");
    let _next = cluster.another_controller("--jobs drain").leading();
    until(
        || cluster.nodes.is_cordoned("old-1"),
        |is_cordoned| !is_cordoned,
    );

    let thawed = Instant::now();
    frozen.process.signal(Signal::CONT);
    frozen.process.await_log("no longer leading");
    until_eq(|| frozen.metric("berth_controller_leader"), 0.0);
    assert_eq!(relay.writes(thawed), [""; 0]);
    assert_eq!(cluster.api.pods_of("thawed", "db"), pods);
}

//! What a soak does: edits, commands and faults. Each returns its details, for the trail.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::rig::{APPS, HELD, NAMESPACE, NEVER_DOWN, Rig};
use crate::support::dice::Dice;
use crate::support::objects::*;
use crate::support::relay::Fault;
use crate::support::*;

pub type Action = fn(&mut Rig, &mut Dice) -> String;

const BEHIND_ITS_BACK: (&str, Action) =
    ("edit the pool behind a replica's back:", edit_behind_a_back);

/// The more often one is listed, the more often it is taken.
const STEPS: [(&str, Action); 23] = [
    ("declare:", declare),
    ("declare:", declare),
    ("declare:", declare),
    ("the controller:", stop_the_controller),
    BEHIND_ITS_BACK,
    ("edit the pool:", edit_the_pool),
    ("edit the pool:", edit_the_pool),
    ("edit the policy:", edit_the_policy),
    ("a node joins:", |rig, _| rig.add_member()),
    ("a node dies:", kill_a_node),
    ("a node is cut off:", cut_off_a_node),
    (
        "a DaemonSet with no toleration:",
        add_or_remove_a_daemon_set,
    ),
    ("enroll:", |rig, _| enroll(rig)),
    ("enroll:", |rig, _| enroll(rig)),
    ("sync:", |rig, _| finish(rig, "sync -A --yes")),
    ("drain:", drain),
    ("drain:", drain),
    ("kill a command:", kill_a_command),
    ("a relay:", break_a_relay),
    ("a replica:", stop_a_replica),
    ("the API server:", restart_the_api_server),
    ("heal", heal),
    ("heal", heal),
];

/// Even the shortest run begins with the fault that has done the most harm.
pub fn choose(dice: &mut Dice, taken: usize) -> (&'static str, Action) {
    if taken == 0 {
        BEHIND_ITS_BACK
    } else {
        dice.pick(&STEPS)
    }
}

/// The length of a fault is an input, and no condition to wait on.
fn linger(dice: &mut Dice, most_milliseconds: usize) {
    sleep(Duration::from_millis(dice.below(most_milliseconds) as u64));
}

fn finish(rig: &Rig, line: &str) -> String {
    let mut command = rig.command(line);
    let code = command.exit_code();
    assert!(matches!(code, Some(0 | 1)), "{line}: {}", command.log());
    format!("{:.150}", command.log().lines().last().unwrap_or_default())
}

fn enroll(rig: &Rig) -> String {
    finish(
        rig,
        &format!("pool enroll main --yes --timeout 8s {NEVER_DOWN}"),
    )
}

fn heal(rig: &mut Rig, _: &mut Dice) -> String {
    rig.heal();
    rig.changes.push(std::time::Instant::now());
    finish(rig, "pool uncordon -l kubernetes.io/hostname --yes")
}

fn edit_the_pool(rig: &mut Rig, dice: &mut Dice) -> String {
    let effects = dice.pick(&[
        &["NoSchedule"][..],
        &["NoExecute"],
        &["NoSchedule", "NoExecute"],
    ]);
    rig.set_pool(effects);
    linger(dice, 1500);
    format!("{effects:?}")
}

fn edit_behind_a_back(rig: &mut Rig, dice: &mut Dice) -> String {
    let index = dice.below(2);
    rig.relays[index].set(Fault::Silent("berthpools"));
    rig.set_pool(&["NoSchedule", "NoExecute"]);
    let enrolled = enroll(rig);
    sleep(Duration::from_secs(5));
    format!("replica {index}; {enrolled}")
}

fn declare(rig: &mut Rig, dice: &mut Dice) -> String {
    let (worker, state) = (
        dice.below(3),
        dice.pick(&["Drained", "Drained", "Cordoned", "Active"]),
    );
    rig.declare(worker, state);
    linger(dice, 2500);
    format!("worker-{worker} is {state}")
}

fn stop_the_controller(rig: &mut Rig, dice: &mut Dice) -> String {
    if let (Some(controller), true) = (&rig.controller, dice.one_in(2)) {
        controller.process.signal(Signal::STOP);
        return "frozen".into();
    }
    rig.controller = None;
    "killed".into()
}

fn edit_the_policy(rig: &mut Rig, dice: &mut Dice) -> String {
    let seconds = 120 + dice.below(100);
    rig.set_wait(seconds);
    format!("{seconds}s")
}

/// As a cloud would.
fn remove_dead_nodes(rig: &Rig) {
    let api = &rig.plane.api;
    let dead = rig.witness().dead.clone();
    for name in dead {
        api.call("DELETE", &nodes::path(&name), &Value::Null);
        for pod in api.list(&format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{name}"
        )) {
            api.call(
                "DELETE",
                &api::path(&pod),
                &json!({"gracePeriodSeconds": 0}),
            );
        }
    }
}

fn kill_a_node(rig: &mut Rig, dice: &mut Dice) -> String {
    remove_dead_nodes(rig);
    let name = dice.pick(&rig.members);
    if name == HELD || rig.members.len() < 7 {
        return "none".into();
    }
    rig.members.retain(|member| *member != name);
    rig.witness().dead.insert(name.clone());
    rig.machines.cut_off(&rig.nodes, &name);
    name
}

fn cut_off_a_node(rig: &mut Rig, dice: &mut Dice) -> String {
    let nodes = each(
        &rig.plane
            .api
            .pods_of(NAMESPACE, dice.pick(&["single", "pair", "most"])),
        "/spec/nodeName",
    );
    let is_free = |name: &String| {
        !["", HELD].contains(&name.as_str())
            && !rig.cut_off.contains(name)
            && !rig.witness().dead.contains(name)
    };
    let Some(name) = nodes.into_iter().find(is_free) else {
        return "none".into();
    };
    rig.cut_off.push(name.clone());
    rig.witness().away.insert(name.clone());
    rig.machines.cut_off(&rig.nodes, &name);
    sleep(Duration::from_secs(dice.pick(&[13, 18, 25])));
    rig.reconnect();
    name
}

fn add_or_remove_a_daemon_set(rig: &mut Rig, _: &mut Dice) -> String {
    let agent = workload("DaemonSet", NAMESPACE, "agent", 1, "");
    rig.changes.push(std::time::Instant::now());
    if rig.witness().daemons.remove("agent") {
        rig.plane.api.delete(&api::path(&agent));
        until(
            || rig.plane.api.pods_of(NAMESPACE, "agent"),
            |pods| {
                pods.iter()
                    .all(|pod| pod["metadata"]["deletionTimestamp"].is_string())
            },
        );
        return "removed".into();
    }
    until(
        || rig.plane.api.pods_of(NAMESPACE, "agent"),
        |pods| {
            pods.iter()
                .all(|pod| rig.witness().dead.contains(text(&pod["spec"]["nodeName"])))
        },
    );
    rig.witness().daemons.insert("agent".into());
    rig.plane.api.create(&agent);
    "added".into()
}

fn drain(rig: &mut Rig, dice: &mut Dice) -> String {
    let node = if dice.one_in(2) {
        dice.pick(&rig.members)
    } else {
        format!("worker-{}", dice.below(3))
    };
    let scheduled = |app| {
        let mut pods = rig.plane.api.pods_of(NAMESPACE, app);
        pods.retain(|pod| {
            pod["spec"]["nodeName"].is_string() && pod["metadata"]["deletionTimestamp"].is_null()
        });
        pods.len()
    };
    // A workload with no pod here may lose its others to a node that has died.
    let before = APPS.map(|(app, _)| {
        let pods = rig.plane.api.pods_of(NAMESPACE, app);
        let is_here = |pod: &&Value| {
            pod["spec"]["nodeName"] == node && pod["metadata"]["deletionTimestamp"].is_null()
        };
        pods.iter().filter(is_here).count()
    });
    let mut command = rig.command(&format!(
        "pool drain -l kubernetes.io/hostname={node} --yes --timeout 8s {NEVER_DOWN}"
    ));
    command.exit_code();
    let log = command.log();
    let warned = log
        .split_once("Their replacements would not run")
        .map_or("", |(_, rest)| rest);
    // A replica that is behind gives a pod another pool's tolerations than the plan did.
    for ((app, _), before) in APPS
        .into_iter()
        .zip(before)
        .filter(|((app, _), _)| *app != "pooled")
    {
        if before > 0 && !warned.contains(&format!("{NAMESPACE}/{app}-")) {
            until(|| (app, scheduled(app), &log), |(_, pods, _)| *pods > 0);
        }
    }
    format!("{node}; {:.150}", log.lines().last().unwrap_or_default())
}

fn kill_a_command(rig: &mut Rig, dice: &mut Dice) -> String {
    let line = dice.pick(&[
        "pool enroll main --yes --downtime Never",
        "sync -A --yes",
        "pool drain -l kubernetes.io/hostname=worker-0 --yes --downtime Never",
        "pool drain -l kubernetes.io/hostname=worker-1 --yes --downtime Never --surge",
    ]);
    let _killed_when_dropped = rig.command(line);
    linger(dice, 2500);
    line.into()
}

fn break_a_relay(rig: &mut Rig, dice: &mut Dice) -> String {
    let silent = Fault::Silent(dice.pick(&["berthpools", "nodes", "daemonsets"]));
    let delay = Fault::Delay(Duration::from_millis(dice.pick(&[300, 3000])));
    let (index, fault) = (
        dice.below(2),
        dice.pick(&[silent, silent, delay, Fault::Refuse, Fault::Drop]),
    );
    rig.relays[index].set(fault);
    linger(dice, 1500);
    format!("{index} {fault:?}")
}

fn stop_a_replica(rig: &mut Rig, dice: &mut Dice) -> String {
    let index = dice.below(2);
    if let (Some(replica), true) = (&rig.replicas[index], dice.one_in(2)) {
        replica.process.signal(Signal::STOP);
        return format!("{index} is frozen");
    }
    rig.replicas[index] = None;
    format!("{index} is killed")
}

fn restart_the_api_server(rig: &mut Rig, dice: &mut Dice) -> String {
    if !dice.one_in(3) {
        return "left alone".into();
    }
    rig.plane.stop_api_server();
    rig.plane.start_api_server();
    "restarted".into()
}

/// Takes away what would keep the pool from being enrolled.
pub fn clear_the_way(rig: &mut Rig, dice: &mut Dice) {
    if rig.witness().daemons.contains("agent") {
        add_or_remove_a_daemon_set(rig, dice);
    }
    remove_dead_nodes(rig);
}

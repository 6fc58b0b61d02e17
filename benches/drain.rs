//! How long a drain takes: by the command, by a pool's state, and with care for each workload.

use std::time::{Duration, Instant};

use crate::commands::on;
use crate::support::nodes::{Nodes, START};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::readiness::Readiness;
use crate::support::*;
use crate::{baseline, figure, in_parallel, target};

const ROUNDS: usize = 4;

fn mean(ratios: &[f64]) -> f64 {
    ratios.iter().sum::<f64>() / ratios.len() as f64
}

/// 3,000 bare pods on 100 nodes, with no controller manager to slow anything down.
pub fn with_downtime_allowed() {
    let plane = Plane::start("--disable-admission-plugins=TaintNodesByCondition");
    plane.install_chart("controller: {enabled: true}");
    plane.api.namespace("apps", "labels: null");
    let nodes = Nodes::new(&plane.api, Duration::from_secs(60));
    let names: Vec<String> = (0..100).map(|index| format!("node-{index}")).collect();
    for name in &names {
        nodes.join(name, "metadata: {labels: {pool: old}}");
    }
    (0..20).for_each(|index| nodes.join(&format!("new-{index}"), ""));
    let seconds_to = |empty: &dyn Fn() -> f64| {
        in_parallel(3_000, |index| {
            let node = format!("spec: {{nodeName: {}}}", names[index % 100]);
            plane.api.create(&pod("apps", &format!("p{index}"), &node));
        });
        until_eq(
            || {
                plane
                    .api
                    .list("/api/v1/pods?fieldSelector=status.phase%3DPending")
                    .len()
            },
            0,
        );
        let seconds = empty();
        assert!(plane.api.list("/api/v1/pods").is_empty());
        plane.berth("pool uncordon -l pool=old --all --yes").ok();
        seconds
    };
    let by = |program: &str| {
        seconds_to(&|| {
            on(
                &plane,
                &format!("{program} pool drain --yes -l pool=old --force --downtime Allow"),
            )
            .seconds
        })
    };
    let declared = || {
        let _controller = plane.controller("--jobs drain").leading();
        let started = Instant::now();
        let spec =
            "nodeSelector: {pool: old}, state: Drained, drain: {force: true, downtime: Allow}";
        plane.api.apply(&pool("old", spec));
        plane.await_reason("old", "Drained", "Drained", &[]);
        plane.api.delete("/apis/berth.dev/v1/berthpools/old");
        figure(
            "state: Drained",
            format!("{:.2} s", started.elapsed().as_secs_f64()),
        );
        started.elapsed().as_secs_f64()
    };
    let (mut over_baseline, mut over_command) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        // Each drain leaves etcd a little slower, so the two take turns at going first.
        let by_baseline = || baseline().map(|program| by(&program));
        let (earlier, command) = if round % 2 == 0 {
            (by_baseline(), by("berth"))
        } else {
            let command = by("berth");
            (by_baseline(), command)
        };
        over_baseline.extend(earlier.map(|earlier| command / earlier));
        over_command.push(seconds_to(&declared) / command);
    }
    if !over_baseline.is_empty() {
        target(
            "The command's time, over the baseline's",
            mean(&over_baseline),
            1.1,
        );
    }
    target(
        "A declared drain's time, over the command's",
        mean(&over_command),
        1.2,
    );
    // It takes ten minutes.
    if std::env::var_os("BENCH_KUBECTL_DRAIN").is_some() {
        let kubectl = seconds_to(&|| on(&plane, "kubectl drain -l pool=old --force").seconds);
        target(
            "The command's time, over kubectl's",
            by("berth") / kubectl,
            1.0,
        );
    }
}

/// 80 Deployments and 20 StatefulSets of three pods, which take 5 s to start, go back and forth between two pools of 10 nodes.
pub fn with_downtime_avoided() {
    let plane = Plane::start("").with_controllers(600);
    plane.api.namespace("apps", "labels: null");
    let nodes = Nodes::new(&plane.api, Duration::from_secs(60));
    let add_pool = |pool: &str| {
        for index in 0..10 {
            nodes.add(
                &[&format!("{pool}-{index}")],
                &format!("metadata: {{labels: {{pool: {pool}}}}}"),
            );
        }
    };
    add_pool("a");
    let apps: Vec<String> = (0..100).map(|index| format!("app-{index}")).collect();
    for (index, app) in apps.iter().enumerate() {
        let kind = if index % 5 == 0 {
            "StatefulSet"
        } else {
            "Deployment"
        };
        plane.api.create(&workload(
            kind,
            "apps",
            app,
            3,
            &format!("metadata: {{annotations: {{{START}: '5'}}}}"),
        ));
    }
    add_pool("b");
    let whole: Vec<(&str, usize)> = apps.iter().map(|app| (app.as_str(), 3)).collect();
    // Pods that start late may be in either pool, so a first drain gathers them.
    plane
        .berth("pool drain -l pool=b --yes --downtime Allow")
        .ok();
    let mut pools = ["a", "b"];
    let mut drain = |program: &str, flags: &str| {
        let [from, to] = pools;
        pools = [to, from];
        plane
            .berth(&format!("pool uncordon -l pool={to} --yes"))
            .ok();
        until_eq(|| nodes.taints(&format!("{to}-9")), [""; 0]);
        let readiness = Readiness::watch(&plane.api, &whole);
        let seconds = on(
            &plane,
            &format!("{program} pool drain --yes -l pool={from} {flags}"),
        )
        .seconds;
        let down = apps.iter().filter(|app| readiness.fewest(app) == 0).count();
        figure(
            "  workloads that had no ready pod",
            format!("{down} of {}", apps.len()),
        );
        seconds
    };
    let (mut allowed, mut over_baseline) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        // Each takes both directions, and each goes first.
        let own_first = (round % 2 == 1).then(|| drain("berth", "--downtime Allow"));
        let earlier = baseline().map(|program| drain(&program, "--downtime Allow"));
        let seconds = own_first.unwrap_or_else(|| drain("berth", "--downtime Allow"));
        over_baseline.extend(earlier.map(|earlier| seconds / earlier));
        allowed.push(seconds);
    }
    if !over_baseline.is_empty() {
        target(
            "Allow's time with owners, over the baseline's",
            mean(&over_baseline),
            1.1,
        );
    }
    let by_default = drain("berth", "");
    figure(
        "The default's time, over Allow's",
        format!("{:.2}", by_default / mean(&allowed)),
    );
}

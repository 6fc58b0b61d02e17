//! `status` and `pool drain` beside kubectl.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::nodes::Nodes;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::process::BERTH;
use crate::support::*;
use crate::{baseline, figure, in_parallel, large_cluster, quantile, target};

pub struct Usage {
    pub seconds: f64,
    pub mebibytes: f64,
}

/// Arguments for GNU time, which then runs `line`.
pub fn timed(line: &str) -> String {
    format!("-f %M {line}")
}

pub fn measure(what: &str, mut time: Command) -> Usage {
    let started = Instant::now();
    let output = time
        .stdout(Stdio::null())
        .output()
        .expect("the benchmarks need GNU time");
    let (seconds, said) = (
        started.elapsed().as_secs_f64(),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(output.status.success(), "{said}");
    let mebibytes = said.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0;
    figure(what, format!("{seconds:.2} s, {mebibytes:.0} MiB"));
    Usage { seconds, mebibytes }
}

fn on(plane: &Plane, line: &str) -> Usage {
    let run = match line.strip_prefix("berth ") {
        Some(arguments) => format!("{BERTH} {arguments}"),
        None => line.into(),
    };
    measure(line, plane.command("admin", "time", &timed(&run)))
}

pub fn status() {
    let cluster = large_cluster::start();
    let [ours, theirs] =
        ["berth status -A", "kubectl get pods -A -o json"].map(|line| on(&cluster, line));
    target("Peak memory for 20,000 pods, MiB", ours.mebibytes, 150.0);
    target("Time, over kubectl's", ours.seconds / theirs.seconds, 1.0);
    if let Some(baseline) = baseline() {
        let seconds = |program: &str| on(&cluster, &format!("{program} status -A")).seconds;
        let ratios = [(); 3].map(|()| seconds("berth") / seconds(&baseline));
        target("Time, over the baseline's", quantile(&ratios, 0.5), 1.5);
    }
    let ratios = [(); 3]
        .map(|()| on(&cluster, "berth forecast").seconds / on(&cluster, "berth status -A").seconds);
    target(
        "The whole forecast's time, over that of status",
        quantile(&ratios, 0.5),
        2.0,
    );
}

pub fn drain() {
    let plane = Plane::start("--disable-admission-plugins=TaintNodesByCondition");
    plane.install_chart("controller: {enabled: true}");
    plane.api.namespace("apps", "labels: null");
    let nodes = Nodes::new(&plane.api, Duration::from_secs(60));
    let names: Vec<String> = (0..100).map(|index| format!("node-{index}")).collect();
    names
        .iter()
        .for_each(|name| nodes.join(name, "metadata: {labels: {pool: old}}"));
    (0..20).for_each(|index| nodes.join(&format!("new-{index}"), ""));
    let seconds_to = |empty: &dyn Fn() -> f64| {
        in_parallel(3_000, |index| {
            plane.api.create(&pod(
                "apps",
                &format!("p{index}"),
                &format!("spec: {{nodeName: {}}}", names[index % 100]),
            ));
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
    let command = seconds_to(&|| on(&plane, "berth pool drain --yes -l pool=old --force").seconds);
    let declared = seconds_to(&|| {
        let _controller = plane.controller("--jobs drain").leading();
        let started = Instant::now();
        plane.api.apply(&pool(
            "old",
            "nodeSelector: {pool: old}, state: Drained, drain: {force: true}",
        ));
        plane.await_reason("old", "Drained", "Drained", &[]);
        plane.api.delete("/apis/berth.dev/v1/berthpools/old");
        started.elapsed().as_secs_f64()
    });
    figure("state: Drained", format!("{declared:.2} s"));
    target(
        "A declared drain's time, over the command's",
        declared / command,
        1.5,
    );
    // It takes ten minutes.
    if std::env::var_os("BENCH_KUBECTL_DRAIN").is_some() {
        let kubectl = seconds_to(&|| on(&plane, "kubectl drain -l pool=old --force").seconds);
        target("The command's time, over kubectl's", command / kubectl, 1.0);
    }
}

//! `status` and `pool drain` beside kubectl.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::sample::{self, one_policy};
use crate::support::nodes::Nodes;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::process::BERTH;
use crate::support::*;
use crate::{figure, in_parallel, target};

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
    measure(
        line,
        plane.command("admin", "time", &timed(&line.replacen("berth", BERTH, 1))),
    )
}

pub fn status() {
    let cluster = Plane::start("");
    cluster.install_chart("");
    cluster.api.apply(&one_policy());
    cluster.api.delete(chart::WEBHOOKS);
    (0..100).for_each(|index| cluster.api.namespace(&format!("team-{index}"), ""));
    let template = sample::pod("default");
    in_parallel(20_000, |index| {
        let mut pod = merged(
            template.clone(),
            &format!("metadata: {{namespace: team-{}}}", index / 200),
        );
        pod["metadata"]["ownerReferences"][0]["name"] = format!("app-{}", index / 10).into();
        cluster.api.create(&pod);
    });
    assert_eq!(
        cluster.berth("status -A -o json").ok().json()["summary"]["pods"],
        20_000
    );
    let [ours, theirs] =
        ["berth status -A", "kubectl get pods -A -o json"].map(|line| on(&cluster, line));
    target("Peak memory for 20,000 pods, MiB", ours.mebibytes, 100.0);
    target("Time, over kubectl's", ours.seconds / theirs.seconds, 1.0);
}

pub fn drain() {
    let plane = Plane::start("");
    plane.api.namespace("apps", "");
    let nodes = Nodes::new(&plane.api, Duration::from_secs(60));
    let names: Vec<String> = (0..100).map(|index| format!("node-{index}")).collect();
    names
        .iter()
        .for_each(|name| nodes.join(name, "metadata: {labels: {pool: old}}"));
    let [ours, theirs] = ["berth pool drain --yes", "kubectl drain"].map(|line| {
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
        let usage = on(&plane, &format!("{line} -l pool=old --force"));
        assert!(plane.api.list("/api/v1/pods").is_empty());
        plane.berth("pool uncordon -l pool=old --all --yes").ok();
        usage
    });
    target(
        "Time for 100 nodes with 3,000 pods, over kubectl's",
        ours.seconds / theirs.seconds,
        1.0,
    );
}

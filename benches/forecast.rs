//! `forecast` on dumps of growing size.

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use crate::commands::{Usage, measure, timed};
use crate::in_parallel;
use crate::large_cluster::{self, Pods};
use crate::support::nodes::Nodes;
use crate::support::objects::{each, workload};
use crate::support::plane::Plane;
use crate::support::process::{BERTH, berth, command};
use crate::support::{api, until};
use crate::{baseline, target};

pub fn from_dumps() {
    let [small, large] = [(500, 10_000), (5_000, 100_000)].map(|(nodes, pods)| sweep(nodes, pods));
    target(
        "Time for ten times the nodes and pods",
        large.seconds / small.seconds,
        15.0,
    );
    target(
        "Peak memory for the same",
        large.mebibytes / small.mebibytes,
        15.0,
    );
    target(
        "Peak memory for 150,000 pods, MiB",
        sweep(5_000, 150_000).mebibytes,
        600.0,
    );
}

fn sweep(nodes: usize, pods: usize) -> Usage {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut out = BufWriter::new(file.as_file());
    let maker = Pods::on(nodes);
    let objects = (0..nodes)
        .map(large_cluster::node)
        .chain((0..pods).map(|index| maker.running(index)));
    write!(out, r#"{{"apiVersion": "v1", "items": ["#).unwrap();
    for (index, object) in objects.enumerate() {
        write!(out, "{}{object:#}", if index == 0 { "" } else { "," }).unwrap();
    }
    write!(out, r#"], "kind": "List"}}"#).unwrap();
    out.flush().unwrap();
    let megabytes = file.as_file().metadata().unwrap().len() / 1_000_000;
    let run = |what: &str, program: &str| {
        measure(
            what,
            command(
                "time",
                &timed(&format!("{program} forecast -f {}", file.path().display())),
            ),
        )
    };
    let usage = run(
        &format!("{nodes} nodes and {pods} pods, in {megabytes} MB"),
        BERTH,
    );
    let page = berth(
        &format!("forecast -f {} -o html", file.path().display()),
        "",
    )
    .ok()
    .stdout;
    target("The HTML page, MB", page.len() as f64 / 1e6, 5.0);
    if let Some(baseline) = baseline() {
        let base = run("The baseline", &baseline);
        target(
            "Time, over the baseline's",
            usage.seconds / base.seconds,
            1.1,
        );
        target(
            "Peak memory, over the baseline's",
            usage.mebibytes / base.mebibytes,
            1.1,
        );
    }
    usage
}

/// Each of 500 workloads has one pod, so each is put to the API server.
pub fn with_dry_runs() {
    let cluster = Plane::start("").with_controllers(600).with_berth("");
    let nodes = Nodes::new(&cluster.api, Duration::from_secs(60));
    nodes.add(&["a", "b", "c", "d"], "");
    cluster.api.namespace("shop", "");
    in_parallel(500, |index| {
        drop(cluster.api.create(&workload(
            "Deployment",
            "shop",
            &format!("app-{index}"),
            1,
            "",
        )))
    });
    cluster.api.running("shop", "app-499", 1);
    until(
        || each(&cluster.api.list(&api::pods("shop")), "/status/phase"),
        |phases| *phases == ["Running"; 500],
    );
    let [without, with] = ["false", "true"].map(|asks| {
        let started = Instant::now();
        let said = cluster
            .berth(&format!("forecast --dry-run-pods={asks}"))
            .ok()
            .stdout;
        assert_eq!(said.contains("admission was not asked"), asks == "false");
        started.elapsed().as_secs_f64()
    });
    target(
        "Seconds that 500 dry runs add to a forecast",
        with - without,
        10.0,
    );
}

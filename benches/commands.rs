//! How long the commands take, and `status` beside kubectl.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::objects::pool;
use crate::support::plane::Plane;
use crate::support::process::BERTH;
use crate::{baseline, figure, large_cluster, quantile, target};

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

pub fn on(plane: &Plane, line: &str) -> Usage {
    let run = match line.strip_prefix("berth ") {
        Some(arguments) => format!("{BERTH} {arguments}"),
        None => line.into(),
    };
    measure(line, plane.command("admin", "time", &timed(&run)))
}

/// Each with its exit code. The pool `one` is not enrolled yet, no pod is Ready, and no node is dead.
const COMMANDS: [(&str, i32); 14] = [
    ("status -A", 0),
    ("status -n team-0", 0),
    ("explain -n team-0 deployment/app-2", 0),
    ("doctor", 1),
    ("forecast", 0),
    ("forecast --now", 1),
    ("sync -A --dry-run", 0),
    ("pool list", 0),
    ("pool enroll one --dry-run --delete-emptydir-data", 0),
    ("pool drain one --dry-run --delete-emptydir-data", 0),
    ("pool uncordon one --dry-run", 0),
    ("fence node-1 --dry-run", 1),
    ("unfence node-1 --dry-run", 0),
    ("cleanup --dry-run", 0),
];

pub fn each_at_two_sizes() {
    for pods in [200, 20_000] {
        let cluster =
            large_cluster::start_with(pods / 20, pods, large_cluster::node).with_berth("");
        cluster.api.apply(&pool(
            "one",
            "nodeSelector: {pool: one}, enroll: {matchLabels: {kubernetes.io/hostname: node-1}}, \
             taints: [{key: one, effect: NoExecute}]",
        ));
        for (line, code) in COMMANDS {
            let seconds = [(); 3].map(|()| {
                let started = Instant::now();
                let ran = cluster.berth(line);
                assert_eq!(ran.code, code, "{line}: {}", ran.stderr);
                started.elapsed().as_secs_f64()
            });
            figure(
                &format!("{pods} pods: {line}"),
                format!("{:.2} s", quantile(&seconds, 0.5)),
            );
        }
    }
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
        target("Time, over the baseline's", quantile(&ratios, 0.5), 1.0);
    }
    let ratios = [(); 3]
        .map(|()| on(&cluster, "berth forecast").seconds / on(&cluster, "berth status -A").seconds);
    target(
        "The whole forecast's time, over that of status",
        quantile(&ratios, 0.5),
        2.0,
    );
    beside_json(&cluster);
}

fn beside_json(cluster: &Plane) {
    let forms = [
        ("--max-outage 2m --suggest", 5.0),
        ("--by workload", 1.2),
        ("-o markdown", 1.2),
        ("-o html", 1.2),
    ];
    let seconds = |flags: &str| on(cluster, &format!("berth forecast {flags}")).seconds;
    let rounds = [(); 3].map(|()| {
        let json = seconds("-o json");
        forms.map(|(flags, _)| seconds(flags) / json)
    });
    for (index, (flags, limit)) in forms.into_iter().enumerate() {
        let ratios = rounds.map(|round| round[index]);
        target(
            &format!("{flags}, over -o json"),
            quantile(&ratios, 0.5),
            limit,
        );
    }
}

//! A pod, a policy set and a manifest file, each at two sizes.

use crate::commands::{Usage, measure, timed};
use crate::load::Load;
use crate::requests::large_policy;
use crate::sample::{self, one_policy};
use crate::support::http::request;
use crate::support::objects::*;
use crate::support::process::{BERTH, command};
use crate::support::server::Server;
use crate::support::*;
use crate::target;

/// "About ten", allowing for caches that the smaller input fits in.
const LIMIT: f64 = 12.0;

pub fn ten_times_as_large() {
    pods();
    let policies =
        |count: usize| pool("infra", INFRA) + &(0..count).map(large_policy).collect::<String>();
    files("policies", 1_000, "check", policies);
    let deployment = format!(
        "---\n{}",
        berth_admission::yaml::write(&sample::deployment()).unwrap()
    );
    let largest = files(
        "Deployments",
        500,
        "explain --policy examples/fast-failover.yaml -f",
        |count| deployment.repeat(count),
    );
    target(
        "Peak memory for 5,000 Deployments, MiB",
        largest.mebibytes,
        50.0,
    );
}

fn pods() {
    let [(small, little), (large, much)] = [100, 1_000].map(|count| {
        let mut pod = sample::pod("mesh");
        pod["spec"]["tolerations"] = (0..count)
            .map(|index| yaml(&wait(&format!("k{index}"), 5)))
            .collect();
        pod["spec"]["containers"] = vec![pod["spec"]["containers"][0].clone(); count / 20].into();
        let requests = [request(
            "POST",
            "/mutate/pods",
            "",
            review("CREATE", &pod, &Value::Null).to_string().as_bytes(),
        )];
        let server = Server::with_policies(&one_policy(), "");
        let [cost] = Load {
            requests: &requests,
            rounds: 5,
            each_round: 2_000,
            connections: 16,
            keep_alive: true,
            polling: false,
        }
        .on([&server]);
        cost.report(&format!("A pod of {} KB", requests[0].len() / 1000));
        (cost, server.process.mebibytes("VmHWM"))
    });
    target("CPU, larger over smaller", large.over(&small), LIMIT);
    target("Memory, larger over smaller", much / little, LIMIT);
}

fn files(what: &str, count: usize, line: &str, content: impl Fn(usize) -> String) -> Usage {
    let [small, large] = [count, count * 10].map(|count| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content(count)).unwrap();
        measure(
            &format!("{count} {what}"),
            command(
                "time",
                &timed(&format!("{BERTH} {line} {}", file.path().display())),
            ),
        )
    });
    target(
        "Time, larger over smaller",
        large.seconds / small.seconds,
        LIMIT,
    );
    target(
        "Memory, larger over smaller",
        large.mebibytes / small.mebibytes,
        LIMIT,
    );
    large
}

//! What a request costs the server.

use crate::load::Load;
use crate::sample::{Review, SETTINGS, one_policy};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::server::Server;
use crate::support::*;
use crate::{figure, floor, in_parallel, target};

const NAMESPACES: usize = 10_000;
const POLICIES: usize = 1_000;
const NODES: usize = 5_000;

fn patches(server: &Server) -> f64 {
    server.metric(r#"berth_admissions_total{call="pod_create",outcome="patched"}"#)
}

pub fn against_the_floor() {
    let requests = [Review::record().request("mesh")];
    let cores = std::thread::available_parallelism().unwrap().get();
    let [bare, single] = [cores, 1].map(|threads| floor::start(&Value::Null, threads));
    let berth = Server::with_policies(&one_policy(), "");
    let load = Load {
        requests: &requests,
        rounds: 30,
        each_round: 10_000,
        connections: 16,
        keep_alive: true,
        polling: false,
    };
    let [base, lower, own] = load.on([&bare, &single, &berth]);
    assert_eq!(patches(&berth), 300_000.0);
    base.report("The floor");
    lower.report("The floor, on one thread as Berth is");
    own.report("Berth");
    target("CPU a request, over the floor's", own.over(&base), 2.0);

    figure(
        "CPU a request, over the floor's on one thread",
        format!("{:.2}", own.over(&lower)),
    );

    if let Some(program) = crate::baseline() {
        let earlier = Server::of_program(&program, "", &one_policy(), "");
        let [base, own] = load.on([&earlier, &berth]);
        base.report("The baseline");
        own.report("Berth, in turns with it");
        target("CPU a request, over the baseline's", own.over(&base), 1.4);
    }

    let spread = "spread: {topologyKeys: [topology.kubernetes.io/zone, kubernetes.io/hostname], relaxDuringOutage: true}";
    let spreading = Server::with_policies(
        &(pool("infra", INFRA) + &policy("mesh", &format!("defaults: {{{SETTINGS}, {spread}}}"))),
        "",
    );
    assert!(
        spreading.admit(&crate::sample::pod("mesh"))["spec"]["topologySpreadConstraints"]
            .is_array()
    );
    let [base, own] = load.on([&berth, &spreading]);
    target(
        "CPU a request with a spread, over one without",
        own.over(&base),
        1.15,
    );

    let [by_selector, by_affinity] = [
        "nodeSelector: {example.com/pool: general}",
        "nodeAffinity: {required: [{key: example.com/pool, operator: NotIn, values: [spot, gpu]}], \
         preferred: [{weight: 80, matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]}]}",
    ]
    .map(|placement| {
        let defaults = format!("defaults: {{notReadySeconds: 60, unreachableSeconds: 60, {placement}}}");
        Server::with_policies(&policy("mesh", &defaults), "")
    });
    assert!(
        by_affinity.admit(&crate::sample::pod("mesh"))["spec"]["affinity"]
            .to_string()
            .contains("gpu")
    );
    let [base, own] = load.on([&by_selector, &by_affinity]);
    target(
        "CPU a request with a nodeAffinity, over a selector",
        own.over(&base),
        1.15,
    );

    let [base, own] = Load {
        polling: true,
        ..load
    }
    .on([&bare, &berth]);
    base.report("The floor, with a client that never sleeps");
    own.report("Berth, with a client that never sleeps");
    figure(
        "CPU a request, over the floor's, with that client",
        format!("{:.2}", own.over(&base)),
    );

    let [base, own] = Load {
        each_round: 1_500,
        connections: 1,
        ..load
    }
    .on([&bare, &berth]);
    base.report("The floor, one request at a time");
    own.report("Berth, one request at a time");
    figure(
        "CPU a request, over the floor's, one at a time",
        format!("{:.2}", own.over(&base)),
    );

    let before = berth.process.mebibytes("VmRSS");
    Load {
        rounds: 100,
        ..load
    }
    .on([&berth]);
    figure(
        "Memory before and after a million more requests",
        format!(
            "{before:.1} and {:.1} MiB",
            berth.process.mebibytes("VmRSS")
        ),
    );
    target("Peak memory, MiB", berth.process.mebibytes("VmHWM"), 24.0);

    let [base, own] = Load {
        rounds: 5,
        each_round: 500,
        connections: 1,
        keep_alive: false,
        ..load
    }
    .on([&bare, &berth]);
    base.report("The floor, on a fresh TLS connection");
    own.report("Berth, on a fresh TLS connection");
}

/// Policy `index` covers ten namespaces, by name or by label. No pod is in any of its components.
pub fn large_policy(index: usize) -> String {
    let names: Vec<String> = (0..10)
        .map(|offset| format!("team-{}", index * 10 + offset))
        .collect();
    let scope = match index % 2 {
        0 => format!("namespaces: {names:?}"),
        _ => format!("namespaceSelector: {{matchLabels: {{env: prod, team: t{index}}}}}"),
    };
    let component = |number: usize| match number % 3 {
        0 => format!(
            "{{name: c{number}, match: [{{matchLabels: {{tier: t{number}}}}}], pool: infra, strength: Preferred}},"
        ),
        _ => format!("{{name: c{number}, unreachableSeconds: {number}}},"),
    };
    let components: String = (0..10).map(component).collect();
    policy(
        &format!("p{index}"),
        &format!("{scope}, defaults: {{{SETTINGS}}}, components: [{components}]"),
    )
}

fn cloud_node(index: usize) -> Value {
    let mut node = nodes::node(
        &format!(
            "ip-10-0-{}-{}.region.compute.internal",
            index / 250,
            index % 250
        ),
        INFRA_NODE,
    );
    for key in [
        "kubernetes.io/os",
        "kubernetes.io/arch",
        "node.kubernetes.io/instance-type",
        "topology.kubernetes.io/zone",
    ] {
        node["metadata"]["labels"][key] = "some-value".into();
    }
    for number in 0..10 {
        node["metadata"]["labels"][format!("cloud.example.com/property-{number}")] =
            format!("value-{}", index % 7).into();
    }
    let image = |number: usize| json!({"names": [format!("registry.example.com/app-{number}@sha256:{index:064}")], "sizeBytes": 1});
    node["status"]["images"] = (0..30).map(image).collect();
    node
}

/// In cluster mode, as the chart runs it.
fn replica(plane: &Plane) -> Server {
    let mut server = plane.replica(false, "").ready();
    server.webhook = plane.trusting_berth(server.webhook.address);
    server
}

pub fn with_a_large_set() {
    let review = Review::record();
    let requests: Vec<Vec<u8>> = (0..NAMESPACES)
        .map(|index| review.request(&format!("team-{index}")))
        .collect();
    let [small, large] = [(); 2].map(|()| Plane::start(""));
    small.install_chart("");
    small.api.apply(&one_policy());
    large.install_chart("");
    large.api.apply(&pool("infra", INFRA));
    in_parallel(POLICIES, |index| large.api.apply(&large_policy(index)));
    in_parallel(NODES, |index| drop(large.api.create(&cloud_node(index))));
    in_parallel(NAMESPACES, |index| {
        let labels =
            json!({"berth.dev/enabled": "true", "env": "prod", "team": format!("t{}", index / 10)});
        large.api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("team-{index}"), "labels": labels}}));
    });
    let [one, many] = [&small, &large].map(replica);
    until_eq(
        || large.api.get("/apis/berth.dev/v1/berthpools/infra")["status"]["nodes"].clone(),
        NODES,
    );
    until_eq(
        || {
            large
                .api
                .list("/apis/berth.dev/v1/berthpolicies")
                .iter()
                .all(|policy| policy["status"].is_object())
        },
        true,
    );

    let [base, own] = Load {
        requests: &requests,
        rounds: 15,
        each_round: 20_000,
        connections: 16,
        keep_alive: true,
        polling: false,
    }
    .on([&one, &many]);
    assert_eq!([patches(&one), patches(&many)], [300_000.0; 2]);
    base.report("One policy, in cluster mode");
    own.report("1,000 policies over 10,000 namespaces, 5,000 nodes");
    target(
        "CPU a request, over that with one policy",
        own.over(&base),
        1.2,
    );
    figure(
        "Memory with one policy that is not the program's own file",
        format!("{:.1} MiB", one.process.mebibytes("RssAnon")),
    );
    target(
        "Peak memory with one policy, MiB",
        one.process.mebibytes("VmHWM"),
        24.0,
    );
    target(
        "Peak memory with the large set, MiB",
        many.process.mebibytes("VmHWM"),
        64.0,
    );

    let (path, name) = ("/apis/berth.dev/v1/berthpolicies/p1", "team-10");
    let delays = (1..=20).map(|seconds| {
        large.api.patch(
            path,
            &format!("spec: {{defaults: {{notReadySeconds: {seconds}}}}}"),
        );
        let started = std::time::Instant::now();
        until_eq(|| waits(&many.admit(&pod(name, "web", "")))[0], seconds);
        started.elapsed()
    });
    figure(
        "The slowest of 20 policy changes took effect in",
        format!("{:.0?}", delays.max().unwrap()),
    );
}

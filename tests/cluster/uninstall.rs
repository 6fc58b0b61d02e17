//! The install page's own commands for an uninstall, with much under way.

use std::path::Path;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::machines::{Machines, addressed};
use crate::support::nodes::START;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::process::{BERTH, run};
use crate::support::readiness::Readiness;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.standalone(the_documented_steps_leave_no_cordon_taint_or_surge);
    suite.standalone(doctor_notices_another_default_toleration);
}

fn documented_steps() -> String {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/install.md")).unwrap();
    let (_, section) = page.split_once("## Uninstall").unwrap();
    section
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("sh")
        .into()
}

fn the_documented_steps_leave_no_cordon_taint_or_surge() {
    let cluster = Cluster::on(
        Plane::start("").with_controllers(600),
        16,
        "controller: {enabled: true, jobs: {earlyReplacement: true, holdEvictions: true}}",
    );
    let (api, machines) = (&cluster.api, Machines::new(&cluster.net));
    let add = |name: &str| {
        cluster.nodes.add(
            &[name],
            &format!("status: {{{}}}", addressed(machines.address(name))),
        )
    };
    api.namespace("apps", "");
    api.enact(&policy(
        "all",
        "defaults: {replaceAfterSeconds: 15, holdEvictionSeconds: 600}",
    ));
    // Each has a node of its name, and only the dead node's gets a replacement that is ready.
    let mut pods = Vec::new();
    for app in ["dead", "held", "drained"] {
        add(app);
        let start = if app == "dead" { "0" } else { "never" };
        api.create(&workload(
            "Deployment",
            "apps",
            app,
            1,
            &format!("metadata: {{annotations: {{{START}: '{start}'}}}}"),
        ));
        let started = until(
            || api.pods_of("apps", app),
            |pods| pods.iter().any(|pod| pod["status"]["phase"] == "Running"),
        );
        nodes::run(api, &started[0], "True");
        pods.push(api.running("apps", app, 1).remove(0));
        api.patch(
            &nodes::path(app),
            "spec: {taints: [{key: full, effect: NoSchedule}]}",
        );
    }
    ["spare", "cordoned"].into_iter().for_each(add);
    let controller = cluster.holding_controller("");
    cluster.set_eviction_timeout(20);
    until_eq(|| controller.metric("berth_nodes_answering"), 5.0);
    api.apply(&pool(
        "cordoned",
        "nodeSelector: {kubernetes.io/hostname: cordoned}, state: Cordoned",
    ));
    api.apply(&pool(
        "drained",
        "nodeSelector: {kubernetes.io/hostname: drained}, state: Drained",
    ));
    cluster
        .kubectl("drain held --timeout 1s", "")
        .expect(1, &[]);
    machines.cut_off(&cluster.nodes, "dead");
    let owners = || {
        each(
            &api.list(&api::pods("apps")),
            "/metadata/ownerReferences/0/kind",
        )
    };
    until_eq(
        owners,
        [
            "Deployment",
            "Deployment",
            "Deployment",
            "ReplicaSet",
            "ReplicaSet",
            "ReplicaSet",
        ],
    );
    let readiness = Readiness::watch(api, &[("held", 1), ("drained", 1)]);
    cluster
        .berth("cleanup --yes")
        .expect(1, &["berth-controller still runs"]);

    // No kubelet stops it with its pods.
    controller.stop();
    let path = format!(
        "{}:{}",
        Path::new(BERTH).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let follow = |steps: &str| {
        let mut shell = cluster.command("admin", "bash", "-eo pipefail");
        run(shell.env("PATH", &path), steps)
    };
    let steps = documented_steps();
    let (before, from_the_cleanup) = steps.split_at(steps.find("berth cleanup").unwrap());
    follow(before).ok();
    let left = [
        "a surge of Pod apps/",
        "a cordon on",
        "silent taint on dead",
    ];
    cluster.berth("doctor").expect(1, &left);
    follow(from_the_cleanup).expect(0, &["To uncordon: cordoned", "silent taint of: dead"]);

    let nodes = api.list("/api/v1/nodes");
    let cordoned = nodes
        .iter()
        .filter(|node| node["spec"]["unschedulable"] == true);
    assert_eq!(
        Vec::from_iter(cordoned.map(|node| &node["metadata"]["name"])),
        ["held"],
        "only kubectl's cordon stays"
    );
    assert!(!json!(nodes).to_string().contains("berth-silent"));
    assert!(
        nodes
            .iter()
            .all(|node| node["metadata"]["annotations"]["berth.dev/held"].is_null())
    );
    for pod in &pods[1..] {
        let app = text(&pod["metadata"]["labels"]["app"]);
        let now = api.running("apps", app, 1).remove(0);
        for field in ["uid", "labels", "annotations"] {
            assert_eq!(now["metadata"][field], pod["metadata"][field]);
        }
        assert_eq!(readiness.fewest(app), 1);
    }
    assert!(api.get(&api::path(&pods[0]))["metadata"]["deletionTimestamp"].is_string());
    assert_eq!(
        api.list("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"),
        [Value::Null; 0]
    );
    cluster.berth("cleanup").expect(0, &["nothing under way"]);
}

fn doctor_notices_another_default_toleration() {
    let cluster = Plane::start(
        "--default-not-ready-toleration-seconds=60 --default-unreachable-toleration-seconds=60",
    )
    .with_berth("");
    cluster.berth("doctor").expect(
        1,
        &["the API server's is 60 s, not 300; set the chart's clusterDefaultSeconds"],
    );
    cluster.install_chart("clusterDefaultSeconds: 60");
    cluster.start_berth("");
    cluster.berth("doctor").expect(0, &["60 s, as configured"]);
}

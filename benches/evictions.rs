//! What the job hold-evictions adds to a drain, and to an eviction that it lets pass.

use std::time::{Duration, Instant};

use crate::support::chart::Installed;
use crate::support::nodes::{Nodes, START};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::readiness::Readiness;
use crate::support::*;
use crate::{figure, floor, quantile, target};

const START_UP: u64 = 8;
const EVICTIONS: usize = 150;

pub fn held_and_passed() {
    let values = "controller: {enabled: true, jobs: {holdEvictions: true}}, policies: {default: {defaults: {holdEvictionSeconds: 300}}}";
    let cluster = Plane::start("")
        .with_default_controllers("")
        .with_berth(values);
    let _controller = cluster.holding_controller("");
    let nodes = Nodes::new(&cluster.api, Duration::from_secs(10));
    for (name, count) in [("thirty", 30), ("hundred", 100)] {
        let (without, _) = drain(
            &cluster,
            &nodes,
            &format!("plain-{name}"),
            "labels: null",
            count,
        );
        let (with, down) = drain(&cluster, &nodes, name, "", count);
        figure(
            &format!("kubectl drain of {count} Deployments"),
            format!("{with:.1} s, and {without:.1} s without Berth"),
        );
        target("Those that went down", down as f64, 0.0);
        if count == 30 {
            target(
                "The added time, over the start-up time plus 10 s",
                (with - without) / (START_UP + 10) as f64,
                1.0,
            );
        }
    }
    passing(&cluster, &nodes);
}

/// Deployments of one pod, in a namespace and on a node of that name.
fn launch(
    cluster: &Installed,
    nodes: &Nodes,
    name: &str,
    metadata: &str,
    count: usize,
) -> Vec<Value> {
    cluster.api.namespace(name, metadata);
    nodes.add(&[name], &format!("metadata: {{labels: {{group: {name}}}}}"));
    let template = format!(
        "metadata: {{annotations: {{{START}: '{START_UP}'}}}}, spec: {{nodeSelector: {{group: {name}}}}}"
    );
    let apps = Vec::from_iter((0..count).map(|index| format!("{name}-{index}")));
    apps.iter().for_each(|app| {
        _ = cluster
            .api
            .create(&workload("Deployment", name, app, 1, &template))
    });
    apps.iter()
        .flat_map(|app| cluster.api.running(name, app, 1))
        .collect()
}

/// Returns the seconds, and how many Deployments lacked a pod.
fn drain(
    cluster: &Installed,
    nodes: &Nodes,
    name: &str,
    metadata: &str,
    count: usize,
) -> (f64, usize) {
    let apps = each(
        &launch(cluster, nodes, name, metadata, count),
        "/metadata/labels/app",
    );
    let readiness = Readiness::watch(
        &cluster.api,
        &Vec::from_iter(apps.iter().map(|app| (app.as_str(), 1))),
    );
    nodes.add(
        &[&format!("{name}-new")],
        &format!("metadata: {{labels: {{group: {name}}}}}"),
    );
    let began = Instant::now();
    cluster.kubectl(&format!("drain {name}"), "").ok();
    (
        began.elapsed().as_secs_f64(),
        apps.iter().filter(|app| readiness.fewest(app) == 0).count(),
    )
}

/// Each pod has the setting, so Berth must read its node.
fn passing(cluster: &Installed, nodes: &Nodes) {
    let idle = floor::start(&Value::Null, 1);
    let entry = "name: floor.example.com, admissionReviewVersions: [v1], sideEffects: None, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: floor}}, \
                 rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}]";
    cluster.api.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "floor"},
        "webhooks": [merged(json!({"clientConfig": floor::client_config(&idle, "/mutate/pods")}), entry)],
    }));
    let ways = [
        launch(cluster, nodes, "floor", "labels: null", EVICTIONS),
        launch(cluster, nodes, "passing", "", EVICTIONS),
    ];
    let mut times = [Vec::new(), Vec::new()];
    for (index, way) in (0..EVICTIONS).flat_map(|index| [(index, 0), (index, 1)]) {
        let pod = &ways[way][index];
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}});
        // The last one's replacement must not be what is timed.
        std::thread::sleep(Duration::from_millis(150));
        let began = Instant::now();
        cluster
            .api
            .call("POST", &format!("{}/eviction", api::path(pod)), &eviction)
            .json();
        times[way].push(began.elapsed().as_secs_f64() * 1000.0);
    }
    let [bare, ours] = times.map(|times| quantile(&times, 0.5));
    figure(
        "An eviction that passes",
        format!("{ours:.2} ms, and {bare:.2} ms through a webhook that does nothing"),
    );
    target("The same, as a ratio", ours / bare, 1.5);
}

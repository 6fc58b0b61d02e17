//! Nodes die, and the person on call does just what Berth prints.

use super::*;
use crate::support::guard::{self, Guard};

const ONLY_ZONE_A: &str = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}";

fn row(cluster: &Cluster, flags: &str, name: &str) -> Value {
    let report = cluster.berth(&format!("forecast {flags} -o json")).json();
    let mut rows = items(&report["failures"][0]["workloads"]).iter();
    rows.find(|row| row["name"] == name)
        .cloned()
        .unwrap_or_default()
}

fn kinds(row: &Value) -> Vec<String> {
    each(items(&row["fixes"]), "/kind")
}

/// Waits until `--now` prints such a command for the workload, and runs it.
#[track_caller]
fn obey(cluster: &Cluster, name: &str, start: &str) {
    let row = until(
        || row(cluster, "--now", name),
        |row| row["outcome"] != "replaced" && text(&row["command"]).starts_with(start),
    );
    match text(&row["command"]).split_once(' ').unwrap() {
        ("kubectl", line) => cluster.kubectl(line, "").ok(),
        (_, line) => cluster.berth(&format!("{line} --yes")).ok(),
    };
}

#[track_caller]
fn await_running_in(cluster: &Cluster, namespace: &str, app: &str, zone: &str) {
    let is_there = |pod: &Value| {
        text(&pod["spec"]["nodeName"]).starts_with(zone) && pod["status"]["phase"] == "Running"
    };
    until(
        || cluster.api.pods_of(namespace, app),
        |pods| pods.iter().any(is_there),
    );
}

/// With Berth's pods in zone b, and that zone cordoned until `open` is called.
fn two_zones(cluster: &Cluster) {
    add_nodes(cluster, &["b1", "b2"], "b", 4);
    until(
        || cluster.api.list(&api::pods("berth")),
        |pods| each(pods, "/status/phase") == ["Running"; 2],
    );
    for namespace in [NS, "mesh"] {
        cluster.api.namespace(namespace, "");
    }
    cluster.api.enact(&policy(
        "quick",
        "defaults: {unreachableSeconds: 2}, components: [{name: guard, unreachableSeconds: 20}]",
    ));
    cluster.kubectl("cordon b1 b2", "").ok();
    until_eq(
        || ["b1", "b2"].map(|node| cluster.nodes.taints(node).len()),
        [1; 2],
    );
    add_nodes(cluster, &["a1"], "a", 16);
}

fn open(cluster: &Cluster) {
    cluster.kubectl("uncordon b1 b2", "").ok();
    until_eq(
        || ["b1", "b2"].map(|node| cluster.nodes.taints(node).len()),
        [0; 2],
    );
}

pub fn a_webhook_that_refuses_deletes() {
    let cluster = &start("");
    two_zones(cluster);
    cluster.launch("Deployment", NS, "web", 1, "");
    cluster.launch("Deployment", NS, guard::APP, 1, "");
    open(cluster);
    let _guard = Guard::on_writes(&cluster.api, NS, NS, "operations: [DELETE]");
    let web = row(cluster, "--node a1", "web");
    assert_eq!(
        (&web["outcome"], kinds(&web)),
        (&json!("neverEvicted"), vec!["keepWebhookUp".into()])
    );
    cluster
        .berth("forecast --node a1 --max-outage 1h")
        .expect(1, &["shop/web"]);

    cluster.nodes.silence("a1");
    until(
        || row(cluster, "--now", guard::APP),
        |row| row["stage"] == "countingDown" && text(&row["cause"]).contains("delete the pod"),
    );
    // The guard's wait is the longer, and once that is over nothing has moved.
    let tainted = cluster.api.get(&nodes::path("a1"))["spec"]["taints"][1]["timeAdded"].take();
    let tainted: jiff::Timestamp = text(&tainted).parse().unwrap();
    until(
        || jiff::Timestamp::now().duration_since(tainted).as_secs(),
        |age| *age > 25,
    );
    obey(cluster, "web", "kubectl patch");
    assert_eq!(
        each(
            &cluster.api.list(&api::pods(NS)),
            "/metadata/deletionTimestamp"
        ),
        [""; 2]
    );
    for app in ["web", guard::APP] {
        obey(cluster, app, "kubectl delete");
        await_running_in(cluster, NS, app, "b");
    }
}

pub fn disks_and_a_webhook_in_a_dead_zone() {
    let cluster = &start("");
    let (api, _attacher) = (&cluster.api, Attacher::start(&cluster.api));
    two_zones(cluster);
    api.apply(&(disk(NS, "db", ONLY_ZONE_A) + &disk(NS, "shared", "")));
    cluster.launch("StatefulSet", NS, "db", 1, &mounting("disk-db"));
    for app in ["app", "worker"] {
        cluster.launch(
            "Deployment",
            NS,
            app,
            1,
            &format!("{}, {}", mounting("disk-shared"), asking("3")),
        );
    }
    cluster.launch("Deployment", NS, "web", 1, "");
    cluster.launch("Deployment", "mesh", guard::APP, 1, "");
    open(cluster);
    let _guard = Guard::start(api, "mesh", NS);
    assert_eq!(
        kinds(&row(cluster, "--zone a", "db")),
        ["fence", "useSharedVolume"]
    );
    assert_eq!(
        kinds(&row(cluster, "--zone a --nodes-fenced-after 1m", "worker")),
        ["keepTogether"]
    );

    cluster.nodes.silence("a1");
    let web = until(
        || row(cluster, "--now", "web"),
        |row| row["stage"] == "terminating",
    );
    assert_eq!(web["outcome"], "replaced", "{web}");
    assert_has(text(&web["cause"]), &["guard.example.com is back"]);
    let fate = |name: &str| {
        let plan = cluster.berth("fence a1 --dry-run -o json").json();
        items(&plan["workloads"])
            .iter()
            .find(|row| row["name"] == name)
            .unwrap()["outcome"]
            .clone()
    };
    assert_eq!(
        ["web", "db", "app", "worker"].map(fate),
        ["comesBack", "staysDown", "unknown", "unknown"]
    );
    let db = row(cluster, "--now", "db");
    assert_eq!(kinds(&db), ["waitForNode"]);
    assert_has(text(&db["command"]), &["kubectl describe"]);
    await_running_in(cluster, NS, "web", "b");

    until(|| cluster.berth("fence a1 --dry-run"), |ran| ran.code == 0);
    cluster
        .berth("fence a1 --powered-off --timeout 60s")
        .expect(0, &["a fence brings nothing back"]);
    let is_parted = |app: &&str| {
        text(&row(cluster, "--now", app)["cause"]).contains("shares the PVC disk-shared")
    };
    let phases =
        || ["app", "worker"].map(|app| each(&api.pods_of(NS, app), "/status/phase").concat());
    let phases = until(phases, |phases| {
        phases.contains(&"Running".into()) && phases.contains(&"Pending".into())
    });
    until_eq(
        || ["app", "worker"].map(|app| is_parted(&app)),
        phases.map(|phase| phase == "Pending"),
    );

    api.unschedulable(NS, "db");
    cluster.nodes.report_ready("a1");
    api.patch(
        &format!("{}/status", nodes::path("a1")),
        "status: {nodeInfo: {bootID: second}}",
    );
    cluster.kubectl("cordon a1", "").ok();
    until(
        || api.list(volumes::ATTACHMENTS),
        |all| !each(all, "/spec/nodeName").contains(&"a1".into()),
    );
    obey(cluster, "db", "berth unfence a1");
    obey(cluster, "db", "kubectl uncordon a1");
    await_running_in(cluster, NS, "db", "a");

    api.enact(&policy(
        "typo",
        "components: [{name: late, nodeSelector: {pool: genral}}]",
    ));
    api.create(&workload("Deployment", NS, "late", 2, ""));
    until(|| row(cluster, "--now", "late"), |row| row["podsLost"] == 2);
    api.enact(&policy(
        "typo",
        "components: [{name: late, unreachableSeconds: 60}]",
    ));
    obey(cluster, "late", "kubectl delete pod");
    api.running(NS, "late", 2);
}

pub fn berth_itself_is_down() {
    let cluster =
        &start("failurePolicy: Fail, controller: {enabled: true, jobs: {forecast: true}}");
    add_nodes(cluster, &["a1"], "a", 4);
    cluster.api.namespace(NS, "");
    cluster.launch("StatefulSet", NS, "db", 1, "");
    cluster.launch("Deployment", NS, "web", 1, "");
    add_nodes(cluster, &["b1"], "b", 4);
    cluster
        .kubectl(
            "annotate -n shop statefulset db berth.dev/max-outage=any",
            "",
        )
        .ok();
    cluster
        .kubectl("delete -n berth deployment berth --cascade=foreground", "")
        .ok();
    cluster.stop_berth();
    let controller = cluster.controller("--jobs forecast");
    until(
        || controller.metric("berth_forecast_timestamp_seconds"),
        |time| *time > 0.0,
    );
    assert_eq!(
        controller.metric(r#"berth_forecast_unsurvivable{extent="node"}"#),
        1.0
    );

    cluster.nodes.silence("a1");
    until(
        || row(cluster, "--now", "web"),
        |row| row["outcome"] == "refused",
    );
    let plan = cluster.berth("fence a1 --dry-run -o json").json();
    let own = items(&plan["workloads"])
        .iter()
        .filter(|row| row["namespace"] == NS);
    assert_eq!(
        Vec::from_iter(own.map(|row| text(&row["outcome"]))),
        ["staysDown"; 2]
    );
}

//! The job `hold-evictions`, under kubectl and under clients that act as other drainers do.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::chart::{SECRET, WEBHOOKS, bundle, ca};
use crate::support::http::Reply;
use crate::support::nodes::START;
use crate::support::objects::*;
use crate::support::readiness::Readiness;
use crate::support::relay::{Fault, Relay};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite
        .shared(start)
        .scenario(kubectl_drains_two_nodes_at_once_and_no_deployment_goes_down)
        .scenario(each_drainer_that_marks_its_node_is_held)
        .scenario(an_eviction_with_no_reason_to_wait_passes_at_once)
        .scenario(a_dry_run_and_a_forged_or_malformed_review_change_nothing)
        .scenario(a_replacement_that_is_never_ready_ends_the_hold_at_its_deadline)
        .scenario(a_controller_that_is_frozen_cut_off_or_gone_stops_no_drain)
        .scenario(status_names_what_a_plain_drain_would_harm);
}

fn start() -> Cluster {
    let jobs = "drain: false, sync: false, reserve: false, forecast: false, holdEvictions: true";
    let cluster = Cluster::start(
        Cluster::LONG_GRACE,
        &format!("controller: {{enabled: true, jobs: {{{jobs}}}}}"),
    );
    let entry = cluster.api.get(WEBHOOKS)["webhooks"][2].take();
    assert_eq!(
        (
            &entry["name"],
            &entry["timeoutSeconds"],
            &entry["failurePolicy"]
        ),
        (&json!("evictions.berth.dev"), &json!(2), &json!("Ignore"))
    );
    for action in [
        "patch nodes",
        "create pods",
        "get secrets/other -n berth",
        "patch secrets/berth-tls -n berth",
    ] {
        assert!(!cluster.account_may("berth-controller", action), "{action}");
    }
    assert!(!cluster.berth_may("create pods/x --subresource eviction"));
    cluster.set_eviction_timeout(20);
    let components = "{name: unheld, holdEvictionSeconds: Never}, {name: brief, match: [{matchLabels: {hold: brief}}], holdEvictionSeconds: 10}";
    cluster.api.enact(&policy(
        "hold",
        &format!("defaults: {{holdEvictionSeconds: 300}}, components: [{components}]"),
    ));
    cluster
}

/// A namespace whose pods run only on the nodes of its name.
struct Group<'a> {
    cluster: &'a Cluster,
    name: &'a str,
}

impl<'a> Group<'a> {
    /// With the node `NAME-old`.
    fn new(cluster: &'a Cluster, name: &'a str) -> Self {
        cluster.api.namespace(name, "");
        let group = Self { cluster, name };
        group.add_node("old");
        group
    }

    fn add_node(&self, suffix: &str) {
        let name = self.name;
        self.cluster.nodes.add(
            &[&format!("{name}-{suffix}")],
            &format!("metadata: {{labels: {{group: {name}}}}}"),
        );
    }

    /// Each of its pods takes 2 s to get ready.
    fn create(&self, kind: &str, app: &str, count: usize, fields: &str) {
        let template = format!(
            "metadata: {{annotations: {{{START}: '2'}}}}, spec: {{nodeSelector: {{group: {}}}}}",
            self.name
        );
        self.cluster.api.create(&merged(
            workload(kind, self.name, app, count, &template),
            fields,
        ));
    }

    fn launch(&self, app: &str, fields: &str) -> Value {
        self.create("Deployment", app, 1, fields);
        self.cluster.api.running(self.name, app, 1).remove(0)
    }

    fn mark(&self, spec: &str) {
        self.cluster.api.patch(
            &nodes::path(&format!("{}-old", self.name)),
            &format!("spec: {{{spec}}}"),
        );
    }

    fn drain(&self, suffix: &str, flags: &str) -> process::Ran {
        self.cluster
            .kubectl(
                &format!("drain {}-{suffix} --timeout 80s {flags}", self.name),
                "",
            )
            .ok()
    }
}

fn eviction(pod: &Value, fields: &str) -> Value {
    let metadata =
        json!({"name": pod["metadata"]["name"], "namespace": pod["metadata"]["namespace"]});
    merged(
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}),
        fields,
    )
}

fn evict(cluster: &Cluster, pod: &Value, fields: &str) -> Reply {
    cluster.api.call(
        "POST",
        &format!("{}/eviction", api::path(pod)),
        &eviction(pod, fields),
    )
}

fn kubectl_drains_two_nodes_at_once_and_no_deployment_goes_down(cluster: &Cluster) {
    let _controller = cluster.holding_controller("");
    let group = Group::new(cluster, "many");
    let names = Vec::from_iter((0..30).map(|index| format!("many-{index}")));
    for (index, app) in names.iter().enumerate() {
        group.create("Deployment", app, 1, "");
        if index % 2 == 0 {
            cluster
                .api
                .apply(&budget("many", app, app, "minAvailable: 1"));
        }
    }
    group.create("Deployment", "together", 2, "");
    let mut apps = Vec::from_iter(
        names
            .iter()
            .map(|app| (app.as_str(), 1))
            .chain([("together", 2)]),
    );
    apps.iter()
        .for_each(|(app, count)| _ = cluster.api.running("many", app, *count));
    group.add_node("other");
    let apart = apart("apart", "kubernetes.io/hostname");
    group.create(
        "Deployment",
        "apart",
        2,
        &format!("spec: {{template: {{spec: {{{apart}}}}}}}"),
    );
    apps.push(("apart", 2));
    let readiness = Readiness::watch(&cluster.api, &apps);
    ["new", "newer"]
        .into_iter()
        .for_each(|suffix| group.add_node(suffix));

    let said = std::thread::scope(|scope| {
        let drains = ["old", "other"].map(|suffix| scope.spawn(|| group.drain(suffix, "").stderr));
        drains.map(|drain| drain.join().unwrap()).concat()
    });
    assert_has(
        &said,
        &["Deployment many/many-7 needs this pod until its replacement is available"],
    );
    for (app, count) in apps {
        assert!(readiness.fewest(app) >= 1, "{app}");
        let nodes = each(&cluster.api.running("many", app, count), "/spec/nodeName");
        assert!(
            nodes.iter().all(|node| node.starts_with("many-new")),
            "{app}"
        );
    }
}

fn each_drainer_that_marks_its_node_is_held(cluster: &Cluster) {
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.holding_controller(&relay.flag);
    let taint = |key: &str| format!("taints: [{{key: {key}, effect: NoSchedule}}]");
    for (name, mark, pause) in [
        (
            "karpenter",
            taint("karpenter.sh/disrupted"),
            Some(Duration::from_millis(300)),
        ),
        ("autoscaler", taint("ToBeDeletedByClusterAutoscaler"), None),
        ("kured", "unschedulable: true".into(), Some(Duration::ZERO)),
    ] {
        let group = Group::new(cluster, name);
        let pod = group.launch(
            name,
            &format!("spec: {{template: {{metadata: {{annotations: {{{START}: '5'}}}}}}}}"),
        );
        let readiness = Readiness::watch(&cluster.api, &[(name, 1)]);
        group.add_node("new");
        group.mark(&mark);
        let began = Instant::now();
        assert_eq!(evict(cluster, &pod, "").code, 429, "{name}");
        match pause {
            Some(pause) => {
                while evict(cluster, &pod, "").code == 429 {
                    assert!(began.elapsed() < Duration::from_secs(90));
                    std::thread::sleep(pause);
                }
            }
            // It gives up, and Berth evicts the pod all the same.
            None => {
                until(
                    || each(&cluster.api.pods_of(name, name), "/spec/nodeName"),
                    |nodes| nodes.contains(&format!("{name}-new")),
                );
                group.mark("taints: null");
            }
        }
        until(|| cluster.api.get(&api::path(&pod)), Value::is_null);
        assert_eq!(readiness.fewest(name), 1, "{name}");
        let (reads, writes) = (relay.reads(began), relay.writes(began));
        assert!(
            writes.len() <= 3 && reads.len() as u64 <= 30 + 3 * began.elapsed().as_secs(),
            "{reads:#?} {writes:#?}"
        );
    }
}

fn an_eviction_with_no_reason_to_wait_passes_at_once(cluster: &Cluster) {
    let controller = cluster.holding_controller("");
    let group = Group::new(cluster, "free");
    group.create("StatefulSet", "database", 1, "");
    group.create(
        "Deployment",
        "exclusive",
        1,
        "spec: {strategy: {type: Recreate}}",
    );
    group.create(
        "Deployment",
        "skipping",
        1,
        "spec: {template: {metadata: {annotations: {berth.dev/skip: surge}}}}",
    );
    group.create("Deployment", "spared", 1, "");
    group.create("Deployment", "unheld", 1, "");
    let (undrained, judged) = (group.launch("undrained", ""), group.launch("judged", ""));
    for app in ["database", "exclusive", "skipping", "spared", "unheld"] {
        cluster.api.running("free", app, 1);
    }
    assert_eq!(evict(cluster, &undrained, "").code, 201);
    cluster
        .api
        .delete("/apis/apps/v1/namespaces/free/deployments/undrained");
    group.add_node("new");
    group.mark("unschedulable: true");
    cluster
        .kubectl("scale deployment spared -n free --replicas 2", "")
        .ok();
    cluster.api.running("free", "spared", 2);
    assert_eq!(
        evict(
            cluster,
            &judged,
            "metadata: {annotations: {berth.dev/judged: 'true'}}"
        )
        .code,
        201
    );
    assert_has(
        &group.drain("old", "").stderr,
        &["Warning: berth: free/exclusive-", "uses Recreate"],
    );
    assert_eq!(
        controller.metric(r#"berth_evictions_total{outcome="held"}"#),
        0.0
    );
}

fn a_dry_run_and_a_forged_or_malformed_review_change_nothing(cluster: &Cluster) {
    let relay = Relay::start(cluster, "controller");
    let _controller = cluster.holding_controller(&relay.flag);
    let group = Group::new(cluster, "dry");
    let pod = group.launch("dry", "");
    group.add_node("new");
    let began = Instant::now();
    let post = |body: &[u8]| {
        let mut connection = cluster
            .trusting_berth(cluster.evictions_address())
            .connect()
            .unwrap();
        connection
            .exchange(&http::request("POST", "/mutate/evictions", "", body))
            .unwrap()
    };
    let forged = merged(
        review("CREATE", &eviction(&pod, ""), &Value::Null),
        "request: {kind: {group: policy}, subResource: eviction}",
    );
    assert_eq!(
        post(forged.to_string().as_bytes()).json()["response"]["allowed"],
        true
    );
    let misnamed = merged(forged, "request: {object: {metadata: {name: ../nodes}}}").to_string();
    for (body, code, reason) in [
        (&b"{"[..], 400, "not an AdmissionReview"),
        (misnamed.as_bytes(), 400, "no valid namespace and pod"),
        (&vec![b' '; 9 << 20], 413, "over 8 MiB"),
    ] {
        let reply = post(body);
        assert_eq!(reply.code, code);
        assert_has(&reply.body, &[reason]);
    }
    group.mark("unschedulable: true");
    group
        .drain("old", "--dry-run=server")
        .expect(0, &["would wait for a replacement"]);
    let path = format!("{}/eviction?dryRun=All", api::path(&pod));
    assert_eq!(
        cluster.api.call("POST", &path, &eviction(&pod, "")).code,
        201
    );
    assert_eq!(relay.writes(began), [""; 0]);
    assert_eq!(
        cluster.api.get(&api::path(&pod))["metadata"],
        pod["metadata"]
    );

    // It goes on answering once the old CA has been retired.
    let first = ca(cluster);
    cluster
        .api
        .patch(SECRET, "metadata: {annotations: {berth.dev/rotate: now}}");
    let second = until(|| ca(cluster), |ca| *ca != first);
    until_eq(|| bundle(cluster), second.as_str());
    assert_eq!(post(b"{").code, 400);
    assert_eq!(evict(cluster, &pod, "").code, 429);
    group.drain("old", "");
}

fn a_replacement_that_is_never_ready_ends_the_hold_at_its_deadline(cluster: &Cluster) {
    let _controller = cluster.holding_controller("");
    let [drained, spared] = ["stuck", "spared"].map(|name| Group::new(cluster, name));
    let [_, kept] = [&drained, &spared].map(|group| {
        group.create("Deployment", group.name, 1, &format!("spec: {{template: {{metadata: {{labels: {{hold: brief}}, annotations: {{{START}: never}}}}}}}}"));
        let is_running = |pods: &Vec<Value>| pods.iter().any(|pod| pod["status"]["phase"] == "Running");
        nodes::run(&cluster.api, &until(|| cluster.api.pods_of(group.name, group.name), is_running)[0], "True");
        group.add_node("new");
        cluster.api.running(group.name, group.name, 1).remove(0)
    });
    spared.mark("unschedulable: true");
    assert_eq!(evict(cluster, &kept, "").code, 429);
    spared.mark("unschedulable: false");

    let began = Instant::now();
    assert_has(
        &drained.drain("old", "").stderr,
        &["its holdEvictionSeconds are up"],
    );
    assert!(began.elapsed() >= Duration::from_secs(9));
    let back = cluster.api.running("spared", "spared", 1).remove(0);
    for field in ["uid", "labels", "annotations"] {
        assert_eq!(back["metadata"][field], kept["metadata"][field]);
    }
}

fn a_controller_that_is_frozen_cut_off_or_gone_stops_no_drain(cluster: &Cluster) {
    cluster.set_eviction_timeout(2);
    let relay = Relay::start(cluster, "controller");
    for name in ["frozen", "cut-off", "gone"] {
        let group = Group::new(cluster, name);
        let mut controller = Some(cluster.holding_controller(&relay.flag));
        group.launch(name, "");
        match name {
            "frozen" => controller.as_ref().unwrap().process.signal(Signal::STOP),
            "cut-off" => relay.set(Fault::Delay(Duration::from_secs(600))),
            _ => controller = None,
        }
        group.drain("old", "");
        drop(controller);
        relay.set(Fault::None);
    }
    cluster.set_eviction_timeout(20);
}

fn status_names_what_a_plain_drain_would_harm(cluster: &Cluster) {
    let group = Group::new(cluster, "exposed");
    group.launch("held", "");
    group.launch("unheld", "");
    group.launch("exclusive", "spec: {strategy: {type: Recreate}}");
    group.add_node("new");
    cluster
        .api
        .apply(&budget("exposed", "strict", "unheld", "maxUnavailable: 0"));
    let warnings = || {
        let report = cluster.berth("status -n exposed -o json").ok().json();
        let all = items(&report["warnings"]).iter();
        let about_drains = all.filter(|warning| warning["kind"] == "drain");
        Vec::from_iter(about_drains.map(|warning| {
            let [subject, message] = ["subject", "message"].map(|key| text(&warning[key]));
            format!("{subject}: {message}")
        }))
    };
    let lacking = "exposed/held: a plain drain of its node would take it down; its holdEvictionSeconds would cure that, but no controller runs";
    until(warnings, |said| said.concat().contains(lacking));
    let _controller = cluster.holding_controller("");
    until_eq(
        warnings,
        [
            "Deployment exposed/exclusive: a plain drain of its node would take it down; holdEvictionSeconds would not cure that, as its Deployment uses Recreate or maxSurge: 0",
            "Deployment exposed/unheld: a plain drain of its node would not end, as PodDisruptionBudget exposed/strict allows no eviction as it stands; holdEvictionSeconds would cure that",
        ],
    );
    cluster
        .berth("explain deployment/held -n exposed")
        .expect(0, &["held for up to 300s"]);
    until(
        || cluster.berth("doctor -n exposed").stdout,
        |said| said.contains("the controller runs hold-evictions"),
    );
}

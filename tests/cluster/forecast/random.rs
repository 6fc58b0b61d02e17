//! Crowded clusters from seeds. FORECAST_CLUSTERS sets how many, and FORECAST_SEED the first.

use std::collections::BTreeMap;

use super::kill::Kill;
use super::*;
use crate::support::dice::Dice;
use crate::support::guard::{self, Guard};
use crate::support::plane::GKE_SCHEDULER;
use crate::support::volumes::{Attacher, disk};

const NODES: usize = 6;
const WORKLOADS: usize = 14;
const SHARERS: [&str; 2] = ["reader", "writer"];

pub fn seeded_clusters(cluster: &Cluster) {
    let clusters = std::env::var("FORECAST_CLUSTERS").map_or(2, |count| count.parse().unwrap());
    let first: u64 = std::env::var("FORECAST_SEED").map_or(0, |seed| seed.parse().unwrap());
    cluster.api.apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: first}, value: 10}");
    let mut tally: BTreeMap<String, usize> = BTreeMap::new();
    let mut misses = Vec::new();
    let _attacher = Attacher::start(&cluster.api);
    for seed in first..first + clusters {
        cluster.reset();
        let mut dice = Dice::new(seed);
        let namespace = format!("random-{seed}");
        populate(cluster, &namespace, &mut dice);
        let _guard = (seed % 2 == 1).then(|| add_guard(cluster, &namespace, &mut dice));
        let failure = dice.pick(&["--node n0", "--zone z0", "--zone z1"]);
        let kill = if seed.is_multiple_of(2) {
            fence_a_shared_disk(cluster, &namespace, failure, &mut dice)
        } else {
            Kill::begin(cluster, failure)
        };
        misses.extend(
            kill.misses()
                .into_iter()
                .map(|miss| format!("seed {seed}: {miss}")),
        );
        until_settled(cluster, &namespace, &kill);
        for workload in kill.workloads() {
            match text(&workload["outcome"]) {
                "neverEvicted" => kill.assert_stuck(text(&workload["name"]), "neverEvicted"),
                // A node is not enough for one with a disk.
                "replaced" if SHARERS.contains(&text(&workload["name"])) => {
                    drop(cluster.api.running(&namespace, text(&workload["name"]), 1))
                }
                _ => {}
            }
            let is_back =
                kill.times(workload).len() >= workload["podsLost"].as_u64().unwrap() as usize;
            let is_open = text(&workload["cause"]).contains("the scheduler's order decides");
            let said = if is_open {
                "any of several"
            } else {
                text(&workload["outcome"])
            };
            let really = if is_back { "came back" } else { "did not" };
            *tally.entry(format!("{said}, {really}")).or_default() += 1;
        }
        cluster
            .api
            .call("DELETE", guard::CONFIGURATION, &Value::Null);
    }
    eprintln!("{tally:#?}");
    assert_eq!(misses, [""; 0]);
    assert!(tally.contains_key("replaced, came back") && tally.len() > 1);
}

/// Until the dead nodes' pods are all leaving, and the scheduler has tried each new one.
fn until_settled(cluster: &Cluster, namespace: &str, kill: &Kill<'_>) {
    let may_stay = kill
        .workloads()
        .iter()
        .any(|row| text(&row["cause"]).contains("so Kubernetes"));
    let is_settled = |pod: &Value| {
        let is_stranded = !may_stay
            && !kill.is_new(pod)
            && kill.has_node(&pod["spec"]["nodeName"])
            && pod["metadata"]["deletionTimestamp"].is_null();
        !is_stranded
            && (pod["spec"]["nodeName"].is_string()
                || api::condition(pod, "PodScheduled").is_object())
    };
    until(
        || cluster.api.list(&api::pods(namespace)),
        |pods| pods.iter().all(is_settled),
    );
}

/// A webhook that covers `covered`, with one or two pods, either there or in a namespace of its own.
fn add_guard(cluster: &Cluster, covered: &str, dice: &mut Dice) -> Guard {
    let mut home = covered.to_owned();
    if dice.one_in(2) {
        home += "-guard";
        namespace(cluster, &home);
    }
    let wait = format!(
        "spec: {{tolerations: [{}]}}",
        wait(UNREACHABLE, dice.pick(&[2, 12]))
    );
    start_all(
        cluster,
        &[workload(
            "Deployment",
            &home,
            guard::APP,
            dice.pick(&[1, 1, 2]),
            &wait,
        )],
    );
    let rule = dice.pick(&[
        "",
        "operations: [DELETE]",
        "operations: [DELETE]",
        "resources: [pods/binding]",
        "operations: [UPDATE], resources: [nodes]",
    ]);
    Guard::on_writes(&cluster.api, &home, covered, rule)
}

/// Two workloads that begin on one node and share a disk. The failure's nodes are fenced once they are marked.
fn fence_a_shared_disk<'c>(
    cluster: &'c Cluster,
    namespace: &str,
    failure: &str,
    dice: &mut Dice,
) -> Kill<'c> {
    cluster.api.apply(&disk(namespace, "shared", ""));
    // A pod that is tried before that may stay Pending for minutes.
    let claim = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/disk-shared");
    until_eq(
        || cluster.api.get(&claim)["status"]["phase"].take(),
        "Bound",
    );
    let following = format!(
        "affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: {HOST}, labelSelector: {{matchLabels: {{app: reader}}}}}}]}}}}"
    );
    let spec = format!("nodeSelector: {{open: x}}, {}", mounting("disk-shared"));
    let home = if failure.ends_with("z1") { "n1" } else { "n0" };
    cluster
        .kubectl(&format!("label node {home} open=x"), "")
        .ok();
    for (app, more) in SHARERS.into_iter().zip(["", dice.pick(&["", &following])]) {
        cluster.launch("Deployment", namespace, app, 1, &format!("{spec}, {more}"));
    }
    cluster
        .kubectl("label node --all --overwrite open=x", "")
        .ok();
    let kill = Kill::begin(
        cluster,
        &format!("{failure} --nodes-fenced-after {}s", GRACE + 4),
    );
    kill.fence_after(GRACE + 4);
    kill
}

/// Volumes for the claims of a workload's ephemeral volume, old and new.
fn ephemeral_volume(cluster: &Cluster, class: &str) -> String {
    let both = format!("accessModes: [ReadWriteOnce], storageClassName: {class}");
    for index in 0..9 {
        cluster.api.apply(&format!(
            "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: {class}-{index}}}, \
             spec: {{{both}, capacity: {{storage: 1Gi}}, nfs: {{server: files.example.com, path: /}}}}}}"));
    }
    format!(
        "volumes: [{{name: scratch, ephemeral: {{volumeClaimTemplate: {{spec: {{{both}, resources: {{requests: {{storage: 1Gi}}}}}}}}}}}}]"
    )
}

fn populate(cluster: &Cluster, name: &str, dice: &mut Dice) {
    namespace(cluster, name);
    let spread_by_policy = format!(
        "topologyKeys: [{ZONE}], relaxDuringOutage: {}",
        dice.one_in(2)
    );
    cluster.api.enact(&policy(
        "spread",
        &format!(
            "defaults: {{spread: {{{}}}}}",
            dice.pick(&["", &spread_by_policy])
        ),
    ));
    for index in 0..NODES {
        let labels = format!(
            "{ZONE}: z{}, disk: {}",
            index % 3,
            dice.pick(&["ssd", "hdd"])
        );
        add_node(
            cluster,
            &format!("n{index}"),
            dice.pick(&[2, 3, 4]),
            &labels,
        );
    }
    for index in 0..WORKLOADS {
        let app = format!("w{index}");
        let mut spec = vec![asking(dice.pick(&["100m", "250m", "500m", "1", "1500m"]))];
        match dice.below(14) {
            0 => spec.push(apart(&app, HOST)),
            1 => spec.push(apart(&app, ZONE)),
            2 => spec.push(spread(&app, ZONE, "")),
            3 => spec.push(spread(&app, ZONE, "nodeTaintsPolicy: Honor")),
            4 => spec.push("nodeSelector: {disk: ssd}".into()),
            5 => spec.push("priorityClassName: first".into()),
            6 => spec.push("tolerations: [{operator: Exists, effect: NoSchedule}]".into()),
            7 => spec.push(format!("schedulerName: {GKE_SCHEDULER}")),
            8 => spec.push(ephemeral_volume(cluster, &app)),
            9 => spec.push(format!("nodeSelector: {{{HOST}: n{}}}", dice.below(NODES))),
            _ => {}
        }
        let kind = if dice.one_in(7) {
            "StatefulSet"
        } else {
            "Deployment"
        };
        let fields = format!("spec: {{{}}}", spec.join(", "));
        let made = cluster.api.create(&workload(
            kind,
            name,
            &app,
            dice.pick(&[1, 1, 2, 3]),
            &fields,
        ));
        let is_ready = |pod: &Value| api::condition(pod, "Ready")["status"] == "True";
        let started = std::time::Instant::now();
        let is_stuck = |pod: &Value| {
            let scheduled = api::condition(pod, "PodScheduled");
            // The claim of an ephemeral volume comes a moment after its pod.
            let said = text(&scheduled["message"]).to_lowercase();
            let may_pass = said.contains("volume")
                && !said.contains("insufficient")
                && started.elapsed().as_secs() < 20;
            scheduled["reason"] == "Unschedulable" && !may_pass
        };
        let is_up =
            |pods: &Vec<Value>| pods.len() == made["spec"]["replicas"] && pods.iter().all(is_ready);
        // One that has no room, or would preempt, is taken away, so that the cluster starts out calm.
        if !is_up(&until(
            || cluster.api.pods_of(name, &app),
            |pods| is_up(pods) || pods.iter().any(is_stuck),
        )) {
            cluster.api.delete(&api::path(&made));
            until(|| cluster.api.pods_of(name, &app), Vec::is_empty);
        }
    }
    let is_calm = |pod: &Value| {
        api::condition(pod, "Ready")["status"] == "True"
            && pod["metadata"]["deletionTimestamp"].is_null()
    };
    until(
        || cluster.api.list(&api::pods(name)),
        |pods| pods.iter().all(is_calm),
    );
}

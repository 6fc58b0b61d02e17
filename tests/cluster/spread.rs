//! A policy's `topologyKeys`, on the real scheduler. forecast/failures.rs has `relaxDuringOutage`.

use std::collections::BTreeSet;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::dice::Dice;
use crate::support::objects::*;
use crate::support::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

pub fn register(suite: &mut Suite) {
    suite
        .shared_with_reset(|| Cluster::start(Cluster::LONG_GRACE, ""), Cluster::reset)
        .scenario(workloads_stay_spread_on_a_lopsided_cluster)
        .scenario(a_key_that_some_nodes_lack_is_left_out)
        .scenario(a_preference_is_not_outweighed)
        .scenario(a_relaxed_pod_runs_wherever_a_plain_one_would)
        .scenario(a_later_webhook_may_add_its_own)
        .scenario(the_advice_for_a_skewed_workload_evens_it_out);
}

fn govern(cluster: &Cluster, namespace: &str, more: &str) {
    cluster.api.namespace(namespace, "");
    let spec = format!(
        "namespaces: [{namespace}], defaults: {{spread: {{topologyKeys: [{ZONE}, {HOST}]}}}}, {more}"
    );
    cluster.api.enact(&policy(namespace, &spec));
}

/// A node's name begins with its zone.
fn zones(pods: &[Value]) -> String {
    each(pods, "/spec/nodeName")
        .iter()
        .map(|name| &name[..1])
        .collect()
}

fn keys(pod: &Value) -> Vec<String> {
    each(
        items(&pod["spec"]["topologySpreadConstraints"]),
        "/topologyKey",
    )
}

fn workloads_stay_spread_on_a_lopsided_cluster(cluster: &Cluster) {
    let api = &cluster.api;
    api.namespace("control", "");
    cluster.nodes.add(
        &["a1", "a2", "a3"],
        &format!("metadata: {{labels: {{{ZONE}: a}}}}"),
    );
    for zone in ["b", "c"] {
        cluster.nodes.add(
            &[zone],
            &format!(
                "metadata: {{labels: {{{ZONE}: {zone}}}}}, status: {{allocatable: {{cpu: '8'}}}}"
            ),
        );
        cluster.launch(
            "Deployment",
            "control",
            &format!("filler-{zone}"),
            1,
            &format!("nodeSelector: {{{ZONE}: {zone}}}, {}", asking("6")),
        );
    }
    govern(cluster, "apart", "");
    for (kind, name) in [("Deployment", "web"), ("StatefulSet", "db")] {
        assert_eq!(
            zones(&cluster.launch(kind, "control", name, 3, &asking("100m"))),
            "aaa",
            "{kind}"
        );
        assert_eq!(
            zones(&cluster.launch(kind, "apart", name, 3, &asking("100m"))),
            "abc",
            "{kind}"
        );
        for step in ["restart", "status"] {
            cluster
                .kubectl(&format!("rollout {step} {kind}/{name} -n apart"), "")
                .ok();
        }
        assert_eq!(zones(&api.running("apart", name, 3)), "abc", "{kind}");
    }
    let partitioned = "spec: {updateStrategy: {rollingUpdate: {partition: 1}}, template: {metadata: {annotations: {version: two}}}}";
    api.patch(
        "/apis/apps/v1/namespaces/apart/statefulsets/db",
        partitioned,
    );
    until_eq(
        || each(&api.pods_of("apart", "db"), "/metadata/annotations/version"),
        ["", "two", "two"],
    );
    assert_eq!(zones(&api.running("apart", "db", 3)), "abc");
    for (kind, name) in [("Deployment", "web"), ("StatefulSet", "db")] {
        cluster
            .kubectl(&format!("scale {kind}/{name} -n apart --replicas 6"), "")
            .ok();
        let zones = zones(&api.running("apart", name, 6));
        assert!(zones.matches('a').count() <= 3, "{kind}: {zones}");
    }

    let report = cluster.status(
        "-A",
        &[("bunched", "control/web"), ("bunched", "control/db")],
    );
    assert!(
        !each(items(&report["warnings"]), "/subject")
            .concat()
            .contains("apart/")
    );
    // A pod from before the policy is in sync, and one with a spread can still be patched.
    api.enact(&policy(
        "later",
        &format!("defaults: {{spread: {{topologyKeys: [{ZONE}]}}}}"),
    ));
    assert_eq!(cluster.status("-n control", &[])["summary"]["outOfSync"], 0);
    api.enact(&policy(
        "later",
        "namespaces: [apart], defaults: {unreachableSeconds: 20}",
    ));
    cluster.sync("-n apart", 12);
    assert_eq!(
        applied(&api.pods_of("apart", "web")[0])["spread"]["topologyKeys"],
        json!([ZONE, HOST])
    );
}

fn a_key_that_some_nodes_lack_is_left_out(cluster: &Cluster) {
    let others = ["b", "c", "d", "e", "f"];
    cluster
        .nodes
        .add(&["a"], &format!("metadata: {{labels: {{{ZONE}: a}}}}"));
    cluster.nodes.add(&others, "");
    govern(cluster, "gaps", "");
    let reason = || {
        api::condition(
            &cluster.api.get("/apis/berth.dev/v1/berthpolicies/gaps"),
            "SpreadKeysPresent",
        )["reason"]
            .take()
    };
    until_eq(reason, "KeyMissing");
    assert!(reports::has_check(
        &cluster.berth("doctor -o json").json(),
        ("spread", "warning", ZONE)
    ));
    let pods = cluster.launch("Deployment", "gaps", "web", 4, "");
    assert_eq!(keys(&pods[0]), [HOST]);
    assert_eq!(BTreeSet::from_iter(zones(&pods).chars()).len(), 4);
    assert!(
        cluster
            .server(|server| server.metric(r#"berth_reasons_total{reason="spread_key_missing"}"#))
            >= 4.0
    );

    for name in others {
        cluster
            .kubectl(&format!("label node {name} {ZONE}={name}"), "")
            .ok();
    }
    until_eq(reason, "KeysPresent");
    let metadata = json!({"ownerReferences": pods[0]["metadata"]["ownerReferences"], "labels": pods[0]["metadata"]["labels"]});
    let next = pod("gaps", "next", &format!("metadata: {metadata}"));
    until_eq(|| keys(&cluster.api.dry_run(&next).json()), [HOST, ZONE]);
}

fn a_preference_is_not_outweighed(cluster: &Cluster) {
    cluster.nodes.add(
        &["a1", "a2"],
        &format!("metadata: {{labels: {{{ZONE}: a, pool: near}}}}"),
    );
    for zone in ["b", "c"] {
        cluster.nodes.add(
            &[zone],
            &format!("metadata: {{labels: {{{ZONE}: {zone}}}}}"),
        );
    }
    cluster
        .api
        .enact(&pool("near", "nodeSelector: {pool: near}"));
    govern(
        cluster,
        "prefers",
        "components: [{name: pooled, pool: near, strength: Preferred}]",
    );
    assert_eq!(
        zones(&cluster.launch("Deployment", "prefers", "pooled", 4, "")),
        "aaaa"
    );
    let away = format!(
        "affinity: {{podAntiAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 100, \
         podAffinityTerm: {{topologyKey: {ZONE}, labelSelector: {{matchLabels: {{app: pooled}}}}}}}}]}}}}"
    );
    assert!(!zones(&cluster.launch("Deployment", "prefers", "shy", 4, &away)).contains('a'));
}

/// Zones of nodes that are open, full, cordoned, joining or dead. A capital has a replica.
fn random_layout(dice: &mut Dice) -> String {
    let mut zone = |states: &[char]| {
        (0..=dice.below(2))
            .map(|_| dice.pick(states))
            .collect::<String>()
    };
    let mixed = ['o', 'O', 'O', 'f', 'f', 'F', 'C', 'C', 'j', 'D'];
    [
        zone(&mixed),
        zone(&mixed),
        zone(&['d', 'D', 'D', 'j', 'C', 'O']),
    ]
    .join(" ")
}

/// Makes the nodes, and the same replicas in both namespaces.
fn lay_out(cluster: &Cluster, app: &str, layout: &str) {
    let zoned = layout
        .split(' ')
        .enumerate()
        .flat_map(|(zone, states)| states.chars().map(move |state| (zone, state)));
    for (index, (zone, state)) in zoned.enumerate() {
        let name = format!("{app}-{index}");
        let mut node = nodes::node(
            &name,
            &format!("metadata: {{labels: {{case: {app}, {ZONE}: {app}-z{zone}}}}}"),
        );
        let (ready, taints) = match state.to_ascii_lowercase() {
            'c' => ("True", "unschedulable:NoSchedule"),
            'j' => ("False", "not-ready:NoSchedule"),
            'd' => ("Unknown", "unreachable:NoSchedule"),
            _ => ("True", ""),
        };
        node["status"]["conditions"][0]["status"] = ready.into();
        node["spec"]["unschedulable"] = state.eq_ignore_ascii_case(&'c').into();
        if state.eq_ignore_ascii_case(&'f') {
            node["status"]["allocatable"]["cpu"] = "1m".into();
        }
        cluster.api.create(&node);
        let scheduling = || {
            cluster
                .nodes
                .taints(&name)
                .into_iter()
                .filter(|taint| taint.ends_with("NoSchedule"))
                .collect::<String>()
        };
        until_eq(scheduling, taints);
        for namespace in ["plain", "relaxed"]
            .into_iter()
            .filter(|_| state.is_uppercase())
        {
            cluster.api.create(&pod(
                namespace,
                &name,
                &format!("metadata: {{labels: {{app: {app}}}}}, spec: {{nodeName: {name}}}"),
            ));
        }
    }
}

fn a_relaxed_pod_runs_wherever_a_plain_one_would(cluster: &Cluster) {
    let api = &cluster.api;
    api.namespace("plain", "");
    api.namespace("relaxed", "");
    let known = ["Cf O OD", "Cf O D", "Df O D", "Cf O Oj", "O O d"].map(String::from);
    let seeded = (0..45).map(|seed| random_layout(&mut Dice::new(seed)));
    let layouts = Vec::from_iter(known.into_iter().chain(seeded));
    for (index, layout) in layouts.iter().enumerate() {
        lay_out(cluster, &format!("case{index}"), layout);
    }
    api.enact(&policy(
        "relax",
        "namespaces: [relaxed], defaults: {spread: {relaxDuringOutage: true}}",
    ));
    let apps = || (0..layouts.len()).map(|index| format!("case{index}"));
    for app in apps() {
        let spec = format!(
            "spec: {{nodeSelector: {{case: {app}}}, {}, {}}}",
            asking("1"),
            spread(&app, ZONE, "")
        );
        for namespace in ["plain", "relaxed"] {
            api.create(&workload("Deployment", namespace, &app, 1, &spec));
        }
    }
    let runs = |namespace: &str, app: &str| {
        let is_tried = |pod: &Value| {
            pod["metadata"]["ownerReferences"].is_array()
                && api::condition(pod, "PodScheduled").is_object()
        };
        let new = until(
            || api.pods_of(namespace, app).into_iter().find(is_tried),
            Option::is_some,
        );
        new.unwrap()["spec"]["nodeName"].is_string()
    };
    let mut helped = 0;
    for (app, layout) in apps().zip(&layouts) {
        let (plain, relaxed) = (runs("plain", &app), runs("relaxed", &app));
        assert!(relaxed || !plain, "{layout}");
        helped += usize::from(relaxed && !plain);
    }
    assert!(helped >= 2, "{helped}");
}

/// It appends a soft spread over zones, and the API server refuses two of those.
fn a_later_webhook_may_add_its_own(cluster: &Cluster) {
    cluster
        .nodes
        .add(&["a"], &format!("metadata: {{labels: {{{ZONE}: a}}}}"));
    govern(cluster, "later", "");
    let theirs = json!({"maxSkew": 2, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"});
    let patch =
        json!([{"op": "add", "path": "/spec/topologySpreadConstraints/-", "value": theirs}]);
    let _other = guard::patching(&cluster.api, "later", patch);
    let owner = "{apiVersion: apps/v1, kind: ReplicaSet, name: web-h, uid: u, controller: true}";
    let web = pod(
        "later",
        "web",
        &format!("metadata: {{labels: {{pod-template-hash: h}}, ownerReferences: [{owner}]}}"),
    );
    until_eq(
        || cluster.api.dry_run(&web).json()["spec"]["topologySpreadConstraints"].take(),
        json!([theirs]),
    );
}

fn the_advice_for_a_skewed_workload_evens_it_out(cluster: &Cluster) {
    let add = |zone: &str| {
        cluster.nodes.add(
            &[zone],
            &format!("metadata: {{labels: {{{ZONE}: {zone}}}}}"),
        )
    };
    govern(cluster, "skewed", "");
    ["a", "b"].into_iter().for_each(add);
    cluster.launch("Deployment", "skewed", "web", 6, &spread("web", ZONE, ""));
    add("c");
    for _ in 0..2 {
        let warning = cluster.berth("status -n skewed -o json").json()["warnings"][0].take();
        let line = text(&warning["message"]).split('`').nth(1).unwrap();
        cluster
            .kubectl(line.strip_prefix("kubectl ").unwrap(), "")
            .ok();
        cluster.api.running("skewed", "web", 6);
    }
    assert_eq!(zones(&cluster.api.running("skewed", "web", 6)), "aabbcc");
    assert_eq!(
        cluster.berth("status -n skewed -o json").json()["warnings"],
        json!([])
    );
}

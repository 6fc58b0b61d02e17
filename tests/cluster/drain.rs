//! `berth pool drain` and `uncordon`. Each scenario has a pool and a namespace of one name.

use rustix::process::Signal;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::objects::*;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite
        .shared_with_reset(|| Cluster::start(Cluster::LONG_GRACE, ""), reset)
        .scenario(blockers_stop_it_before_any_cordon)
        .scenario(a_budget_is_honoured_and_named)
        .scenario(a_dead_node_holds_up_no_other)
        .scenario(a_replacement_of_the_same_name_is_safe)
        .scenario(it_leaves_what_kubectl_leaves)
        .scenario(a_pod_that_returns_fails_it)
        .scenario(only_its_own_cordons_are_undone)
        .scenario(nothing_selected_is_an_error)
        .scenario(a_control_plane_node_is_left_out);
}

/// Leaves one node, for evicted pods to go to.
fn reset(cluster: &Cluster) {
    cluster.reset();
    cluster.nodes.add(&["spare"], "");
}

/// Returns pod fields that prefer the pool.
fn prepare(cluster: &Cluster, name: &str, nodes: &[&str]) -> String {
    cluster
        .api
        .apply(&pool(name, &format!("nodeSelector: {{pool: {name}}}")));
    cluster.api.namespace(name, "");
    // Tainted, so that only the pods meant for the pool go there.
    cluster.nodes.add(
        nodes,
        &format!("metadata: {{labels: {{pool: {name}}}}}, spec: {{taints: [{{key: {name}, effect: NoSchedule}}]}}"),
    );
    format!(
        "tolerations: [{{key: {name}}}], affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: \
         [{{weight: 100, preference: {{matchExpressions: [{{key: pool, operator: In, values: [{name}]}}]}}}}]}}}}"
    )
}

fn start(
    cluster: &Cluster,
    kind: &str,
    namespace: &str,
    name: &str,
    count: usize,
    spec: &str,
) -> Vec<Value> {
    let fields = format!("spec: {{{spec}}}");
    cluster.api.create(&if kind == "Pod" {
        pod(namespace, name, &fields)
    } else {
        workload(kind, namespace, name, count, &fields)
    });
    cluster.api.running(namespace, name, count)
}

fn guard(cluster: &Cluster, namespace: &str, name: &str, app: &str, spec: &str) {
    let manifest = budget(namespace, name, app, spec);
    cluster.api.apply(&manifest);
    until(
        || cluster.api.get(&api::path(&yaml(&manifest))),
        |budget| budget["status"]["currentHealthy"].as_i64() > Some(0),
    );
}

fn apps_on(cluster: &Cluster, node: &str) -> Vec<String> {
    each(
        &cluster.api.list(&format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"
        )),
        "/metadata/labels/app",
    )
}

fn blockers_stop_it_before_any_cordon(cluster: &Cluster) {
    let here = prepare(cluster, "blocked", &["blocked-1"]);
    start(cluster, "Pod", "blocked", "bare", 1, &here);
    start(
        cluster,
        "Deployment",
        "blocked",
        "cache",
        1,
        &format!("{here}, volumes: [{{name: a, emptyDir: {{}}}}]"),
    );
    start(cluster, "Deployment", "blocked", "single", 1, &here);
    start(cluster, "Deployment", "blocked", "double", 1, &here);
    guard(cluster, "blocked", "always", "single", "minAvailable: 1");
    ["one", "two"]
        .iter()
        .for_each(|name| guard(cluster, "blocked", name, "double", "maxUnavailable: 1"));
    let said = [
        "no controller",
        "--force",
        "--delete-emptydir-data",
        "blocked/always allows no eviction",
        "blocked/one, blocked/two",
        "--delete-after",
    ];
    cluster
        .berth("pool drain blocked --yes --surge=false")
        .expect(1, &said);
    let overriding =
        "pool drain blocked --surge=false --force --delete-emptydir-data --delete-after 1s";
    assert_eq!(
        items(
            &cluster
                .berth(&format!("{overriding} --dry-run -o json"))
                .ok()
                .json()["pods"]["evict"]
        )
        .len(),
        4
    );
    cluster.berth(overriding).expect(2, &["--yes"]);
    assert!(!cluster.nodes.is_cordoned("blocked-1"));
    cluster
        .berth("pool drain blocked --yes --force --pod-selector app=bare")
        .ok();
    assert_eq!(apps_on(cluster, "blocked-1"), ["cache", "double", "single"]);
    cluster
        .berth(&format!("{overriding} --yes"))
        .expect(0, &["deleted blocked/single", "deleted blocked/double"]);
    assert_eq!(apps_on(cluster, "blocked-1"), [""; 0]);
}

fn a_budget_is_honoured_and_named(cluster: &Cluster) {
    prepare(cluster, "guarded", &["guarded-1", "guarded-2"]);
    start(
        cluster,
        "Deployment",
        "guarded",
        "web",
        3,
        "tolerations: [{key: guarded}], nodeSelector: {pool: guarded}",
    );
    guard(cluster, "guarded", "keep-two", "web", "minAvailable: 2");
    let healthy = || {
        cluster
            .api
            .pods_of("guarded", "web")
            .iter()
            .filter(|pod| pod["status"]["phase"] == "Running")
            .count()
    };
    let said = [
        "Their replacements would not run",
        "may then hold up the rest",
        "waiting to evict",
        "PodDisruptionBudget guarded/keep-two",
        "timed out after 3s",
        "2 pods left",
    ];
    cluster
        .berth("pool drain guarded --yes --downtime Allow --timeout 3s")
        .expect(1, &said);
    assert_eq!(healthy(), 2);

    let mut interrupted = cluster.background("pool drain guarded --yes --downtime Allow");
    interrupted.await_log("keep-two");
    interrupted.signal(Signal::INT);
    assert_eq!(interrupted.exit_code(), Some(1));
    assert_has(&interrupted.log(), &["interrupted; any cordons stay"]);
    let mut again = cluster.background("pool drain guarded --yes --downtime Allow");
    again.await_log("keep-two");
    cluster.nodes.add(
        &["guarded-3"],
        "metadata: {labels: {pool: guarded}}, spec: {taints: [{key: guarded, effect: NoSchedule}]}",
    );
    assert_eq!(again.exit_code(), Some(0));
    assert_eq!(
        each(&cluster.api.running("guarded", "web", 3), "/spec/nodeName"),
        ["guarded-3"; 3]
    );
}

fn a_dead_node_holds_up_no_other(cluster: &Cluster) {
    let here = prepare(cluster, "dying", &["dying-1", "dying-2"]);
    for node in ["dying-1", "dying-2"] {
        start(
            cluster,
            "Pod",
            "dying",
            node,
            1,
            &format!("{here}, nodeName: {node}"),
        );
    }
    cluster.nodes.silence("dying-1");
    cluster.api.patch(
        &format!("{}/status", nodes::path("dying-1")),
        "status: {conditions: [{type: Ready, status: Unknown}]}",
    );
    let said = [
        "dying-1 is not ready",
        "dying/dying-1 remains",
        "--skip-wait-for-delete-timeout",
    ];
    cluster
        .berth("pool drain dying --yes --force --parallel 1 --timeout 3s")
        .expect(1, &said);
    assert_eq!(apps_on(cluster, "dying-2"), [""; 0]);
    cluster
        .berth("pool drain dying --yes --skip-wait-for-delete-timeout 1")
        .expect(0, &["dying/dying-1"]);
    assert_eq!(apps_on(cluster, "dying-1"), ["dying-1"]);
}

fn a_replacement_of_the_same_name_is_safe(cluster: &Cluster) {
    let here = prepare(cluster, "named", &["named-1"]);
    let old = start(cluster, "StatefulSet", "named", "db", 1, &here).remove(0);
    guard(cluster, "named", "hold", "db", "maxUnavailable: 0");
    let mut drain = cluster.background("pool drain named --yes --delete-after 10m");
    drain.await_log("named/hold");
    drain.signal(Signal::STOP);
    cluster.api.delete(&api::path(&old));
    let new = until(
        || cluster.api.running("named", "db", 1),
        |pods| pods[0]["spec"]["nodeName"] == "spare",
    );
    cluster
        .api
        .delete("/apis/policy/v1/namespaces/named/poddisruptionbudgets/hold");
    drain.signal(Signal::CONT);
    assert_eq!(drain.exit_code(), Some(0));
    assert_eq!(cluster.api.pods_of("named", "db"), new);
}

fn it_leaves_what_kubectl_leaves(cluster: &Cluster) {
    for name in ["ours", "theirs"] {
        let here = prepare(cluster, name, &[name]);
        let pinned = format!("{here}, nodeSelector: {{pool: {name}}}");
        for (kind, app) in [
            ("DaemonSet", "agent"),
            ("Deployment", "web"),
            ("StatefulSet", "db"),
            ("Job", "job"),
            ("Pod", "bare"),
            ("Pod", "done"),
        ] {
            start(
                cluster,
                kind,
                name,
                app,
                1,
                &format!("{pinned}, volumes: [{{name: a, emptyDir: {{}}}}]"),
            );
        }
        cluster.api.patch(
            &format!("{}/done/status", api::pods(name)),
            "status: {phase: Succeeded}",
        );
        cluster.api.create(&pod(
            name,
            "static",
            &format!("metadata: {{annotations: {{kubernetes.io/config.mirror: x}}}}, spec: {{nodeName: {name}}}"),
        ));
    }
    cluster
        .berth("pool drain -l pool=ours --yes --force --delete-emptydir-data --ignore-daemonsets=false")
        .expect(1, &["DaemonSet"]);
    cluster
        .berth("pool drain -l pool=ours --yes --force --delete-emptydir-data --downtime Allow")
        .expect(0, &["DaemonSet pod", "mirror pod"]);
    cluster
        .kubectl(
            "drain -l pool=theirs --force --delete-emptydir-data --ignore-daemonsets",
            "",
        )
        .ok();
    assert_eq!(
        [apps_on(cluster, "ours"), apps_on(cluster, "theirs")],
        [["agent", "static"]; 2]
    );
}

fn a_pod_that_returns_fails_it(cluster: &Cluster) {
    prepare(cluster, "sticky", &["sticky-1"]);
    start(
        cluster,
        "Deployment",
        "sticky",
        "web",
        1,
        "tolerations: [{operator: Exists}], nodeSelector: {pool: sticky}",
    );
    cluster
        .berth("pool drain sticky --yes")
        .expect(1, &["No cordon keeps", "keeps coming back"]);
}

fn only_its_own_cordons_are_undone(cluster: &Cluster) {
    let names = ["mixed-1", "mixed-2", "mixed-3"];
    prepare(cluster, "mixed", &names);
    cluster.kubectl("cordon mixed-2", "").ok();
    cluster.berth("pool drain mixed --yes").ok();
    assert_eq!(
        cluster.api.get(&nodes::path("mixed-1"))["metadata"]["annotations"]["berth.dev/cordoned"],
        "drain"
    );
    ["uncordon mixed-3", "cordon mixed-3"]
        .iter()
        .for_each(|line| drop(cluster.kubectl(line, "").ok()));
    cluster
        .berth("pool uncordon mixed --yes")
        .expect(0, &["mixed-2", "mixed-3", "--all"]);
    assert_eq!(
        names.map(|name| cluster.nodes.is_cordoned(name)),
        [false, true, true]
    );
    cluster
        .berth("pool uncordon -l pool=mixed --all --yes")
        .ok();
    assert_eq!(
        names.map(|name| cluster.nodes.is_cordoned(name)),
        [false; 3]
    );
}

fn nothing_selected_is_an_error(cluster: &Cluster) {
    prepare(cluster, "spelled", &[]);
    cluster
        .berth("pool drain -l pool=none --yes")
        .expect(1, &["pool=none"]);
    cluster
        .berth("pool drain spare --yes")
        .expect(1, &["-l kubernetes.io/hostname=spare"]);
    cluster
        .berth("pool drain speled --yes")
        .expect(1, &["`spelled`"]);
}

fn a_control_plane_node_is_left_out(cluster: &Cluster) {
    let workers = ["wide-1", "wide-2", "wide-3"];
    prepare(cluster, "wide", &workers);
    cluster.nodes.add(
        &["master"],
        "metadata: {labels: {pool: wide, node-role.kubernetes.io/control-plane: ''}}",
    );
    cluster
        .berth("pool drain wide --yes")
        .expect(0, &["Drained 3 nodes"]);
    assert_eq!(
        workers.map(|name| cluster.nodes.is_cordoned(name)),
        [true; 3]
    );
    assert!(!cluster.nodes.is_cordoned("master"));
}

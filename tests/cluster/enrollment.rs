//! The watch that enrolls nodes, and `berth pool enroll`.

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::api::condition;
use crate::support::objects::*;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    let start = || Cluster::start(Cluster::LONG_GRACE, "enroll: {enabled: true}");
    suite
        .shared_with_reset(start, Cluster::reset)
        .scenario(existing_nodes_are_enrolled_with_care)
        .scenario(a_cordon_stands_in_for_a_no_schedule_taint)
        .scenario(an_edit_takes_back_only_taints)
        .scenario(a_deleted_pool_leaves_its_nodes_alone)
        .scenario(a_pool_without_enroll_changes_no_node)
        .scenario(rival_pools_never_fight)
        .scenario(a_control_plane_node_is_given_back);
}

fn enrolling_pool(name: &str, group: &str, taints: &str) -> String {
    pool(
        name,
        &format!(
            "nodeSelector: {{node-role.kubernetes.io/{name}: ''}}, taints: [{taints}], enroll: {{matchLabels: {{group: {group}}}}}"
        ),
    )
}

fn status(cluster: &Cluster, pool: &str) -> Value {
    cluster
        .api
        .get(&format!("/apis/berth.dev/v1/berthpools/{pool}"))
}

fn await_reason(cluster: &Cluster, pool: &str, reason: &str) -> String {
    text(
        &until(
            || condition(&status(cluster, pool), "Enrolled"),
            |found| found["reason"] == reason,
        )["message"],
    )
    .into()
}

/// Returns once the watch has acted on every earlier change to the pools, so that a node which is
/// still unchanged has been left alone.
fn await_watch(cluster: &Cluster) {
    cluster
        .nodes
        .add(&["witness"], "metadata: {labels: {group: witness}}");
    // Changes to pools arrive in order. A pass writes several nodes at once, so only the second
    // taint shows that the pass which wrote the first is over.
    for key in ["first", "second"] {
        let taint = format!("{{key: {key}, effect: PreferNoSchedule}}");
        cluster
            .api
            .apply(&enrolling_pool("witness", "witness", &taint));
        until_eq(
            || cluster.nodes.taints("witness"),
            [format!("{key}:PreferNoSchedule")],
        );
    }
}

const BOTH: &str = "{key: infra, effect: NoSchedule}, {key: infra, effect: NoExecute}";
/// In the group `a`, with a taint that isn't Berth's.
const OLD_NODE: &str =
    "metadata: {labels: {group: a}}, spec: {taints: [{key: own, effect: PreferNoSchedule}]}";

/// The node `old`, enrolled in the pool `infra`.
fn enroll_old_node(cluster: &Cluster) {
    cluster.nodes.add(&["old"], OLD_NODE);
    cluster.api.enact(&enrolling_pool("infra", "a", BOTH));
    cluster.berth("pool enroll infra --yes").ok();
    await_reason(cluster, "infra", "Enrolled");
    until_eq(
        || cluster.nodes.taints("old"),
        [
            "own:PreferNoSchedule",
            "infra:NoSchedule",
            "infra:NoExecute",
        ],
    );
}

fn existing_nodes_are_enrolled_with_care(cluster: &Cluster) {
    let api = &cluster.api;
    cluster.nodes.add(&["old"], OLD_NODE);
    let workloads = [
        ("DaemonSet", "network", 1, ""),
        ("Deployment", "web", 2, ""),
        (
            "Deployment",
            "mesh",
            1,
            "spec: {tolerations: [{key: infra}]}",
        ),
    ];
    workloads.iter().for_each(|(kind, name, count, fields)| {
        drop(api.create(&workload(kind, "default", name, *count, fields)))
    });
    let [_, _, mesh] = workloads.map(|(_, name, count, _)| api.running("default", name, count));
    api.apply(&budget(
        "default",
        "one-at-a-time",
        "web",
        "maxUnavailable: 1",
    ));
    api.enact(&enrolling_pool("infra", "a", BOTH));
    assert_has(
        &await_reason(cluster, "infra", "TaintsWithheld"),
        &["default/network", "infra:NoExecute"],
    );
    until_eq(
        || api.get(&nodes::path("old"))["metadata"]["labels"][INFRA_LABEL].clone(),
        "",
    );
    assert_eq!(cluster.nodes.taints("old"), ["own:PreferNoSchedule"]);
    let listed = cluster.berth("pool list -o json").ok().json()["pools"][0].clone();
    for (field, count) in [
        ("nodes", 1),
        ("ready", 1),
        ("cordoned", 0),
        ("untainted", 1),
    ] {
        assert_eq!(listed[field], count, "{field}");
        until_eq(|| status(cluster, "infra")["status"][field].take(), count);
    }
    cluster
        .berth("pool list")
        .expect(0, &["UNTAINTED", "default/network lacks"]);
    let said = [
        "Evict 2 pods",
        "default/network lacks",
        "{key: infra, operator: Equal, effect: NoExecute}",
        "--shut-out-daemonsets",
    ];
    cluster.berth("pool enroll infra --yes").expect(1, &said);

    // With nowhere to go, the budget holds the second pod, so the taint that would evict it waits.
    cluster
        .berth("pool enroll infra --yes --shut-out-daemonsets --timeout 3s")
        .expect(1, &["default/one-at-a-time", "Enrolled 0 of 1"]);
    assert_eq!(
        cluster.nodes.taints("old"),
        ["own:PreferNoSchedule", "infra:NoSchedule"]
    );
    cluster.nodes.add(&["worker"], "");
    cluster
        .berth("pool enroll infra --yes --shut-out-daemonsets")
        .expect(0, &["Enrolled 1 of 1"]);
    until_eq(
        || cluster.nodes.taints("old"),
        [
            "own:PreferNoSchedule",
            "infra:NoSchedule",
            "infra:NoExecute",
        ],
    );
    assert_eq!(
        each(&api.running("default", "web", 2), "/spec/nodeName"),
        ["worker"; 2]
    );
    assert_eq!(api.pods_of("default", "mesh"), mesh);
    await_reason(cluster, "infra", "Enrolled");
    cluster
        .berth("pool enroll infra")
        .expect(0, &["already enrolled"]);
}

/// With no NoSchedule taint to keep a replacement off, the node is cordoned meanwhile.
fn a_cordon_stands_in_for_a_no_schedule_taint(cluster: &Cluster) {
    let api = &cluster.api;
    cluster
        .nodes
        .add(&["lone"], "metadata: {labels: {group: lone}}");
    api.create(&workload(
        "Deployment",
        "default",
        "tied",
        1,
        "spec: {nodeSelector: {group: lone}}",
    ));
    api.create(&workload("DaemonSet", "default", "network", 1, ""));
    api.running("default", "tied", 1);
    api.running("default", "network", 1);
    api.enact(&enrolling_pool(
        "lone",
        "lone",
        "{key: lone, effect: NoExecute}",
    ));
    cluster
        .berth("pool enroll lone --downtime Allow --yes --shut-out-daemonsets")
        .ok();
    until_eq(|| cluster.nodes.taints("lone"), ["lone:NoExecute"]);
}

fn an_edit_takes_back_only_taints(cluster: &Cluster) {
    enroll_old_node(cluster);
    cluster.api.enact(&enrolling_pool(
        "infra",
        "a",
        "{key: infra, effect: NoSchedule}",
    ));
    until_eq(
        || cluster.nodes.taints("old"),
        ["own:PreferNoSchedule", "infra:NoSchedule"],
    );
    let node = cluster.api.get(&nodes::path("old"));
    assert_eq!(node["metadata"]["labels"][INFRA_LABEL], "");
}

fn a_deleted_pool_leaves_its_nodes_alone(cluster: &Cluster) {
    enroll_old_node(cluster);
    cluster
        .api
        .enact(&policy("placed", "defaults: {pool: infra}"));
    let pools_available = || {
        let policy = cluster.api.get("/apis/berth.dev/v1/berthpolicies/placed");
        condition(&policy, "PoolsAvailable")
    };
    until(pools_available, |found| found["status"] == "True");
    let before = cluster.api.get(&nodes::path("old"));

    cluster.api.delete("/apis/berth.dev/v1/berthpools/infra");
    until(pools_available, |found| found["reason"] == "PoolNotFound");
    await_watch(cluster);
    assert_eq!(cluster.api.get(&nodes::path("old")), before);
}

fn a_pool_without_enroll_changes_no_node(cluster: &Cluster) {
    cluster.nodes.add(&["old"], OLD_NODE);
    // Kubernetes' own last word on a new node.
    let before = until(
        || cluster.api.get(&nodes::path("old")),
        |node| node["metadata"]["annotations"]["node.alpha.kubernetes.io/ttl"].is_string(),
    );
    cluster.api.enact(&pool(
        "passive",
        "nodeSelector: {group: a}, taints: [{key: passive, effect: NoSchedule}]",
    ));
    await_watch(cluster);
    assert_eq!(status(cluster, "passive")["status"]["untainted"], 1);
    assert_eq!(cluster.api.get(&nodes::path("old")), before);
    cluster
        .berth("pool enroll passive --yes")
        .expect(1, &["`enroll`"]);
}

fn rival_pools_never_fight(cluster: &Cluster) {
    let rival = |name| {
        enrolling_pool(
            name,
            "both",
            &format!("{{key: side, value: {name}, effect: PreferNoSchedule}}"),
        )
    };
    cluster.api.enact(&(rival("left") + &rival("right")));
    cluster
        .nodes
        .add(&["torn"], "metadata: {labels: {group: both}}");
    assert_has(
        &await_reason(cluster, "left", "Conflict"),
        &["torn", "side=right"],
    );
    await_reason(cluster, "right", "Conflict");
    await_watch(cluster);
    assert_eq!(cluster.nodes.taints("torn"), [""; 0]);
}

fn a_control_plane_node_is_given_back(cluster: &Cluster) {
    // A node that joins gets its taints even if they shut out a DaemonSet.
    cluster
        .api
        .create(&workload("DaemonSet", "default", "network", 1, ""));
    cluster.api.enact(&enrolling_pool("wide", "wide", BOTH));
    cluster
        .nodes
        .add(&["master"], "metadata: {labels: {group: wide}}");
    until_eq(
        || cluster.nodes.taints("master"),
        ["infra:NoSchedule", "infra:NoExecute"],
    );
    let role = || {
        cluster.api.get(&nodes::path("master"))["metadata"]["labels"]["node-role.kubernetes.io/wide"].clone()
    };
    until_eq(role, "");
    cluster
        .kubectl(
            "label node master node-role.kubernetes.io/control-plane=",
            "",
        )
        .ok();
    until_eq(
        || (cluster.nodes.taints("master").len(), role()),
        (0, Value::Null),
    );
}

//! One failure from start to end, as the person on call sees it: `forecast --now`, `fence` and `unfence`.

mod advice;
mod fencing;
mod stages;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::volumes::{Attacher, MANAGED, disk};
use crate::support::*;

const NS: &str = "shop";
const GRACE: u32 = 8;

pub fn register(suite: &mut Suite) {
    suite.standalone(a_zone_dies_is_fenced_and_comes_back);
    suite.standalone(advice::a_webhook_that_refuses_deletes);
    suite.standalone(advice::disks_and_a_webhook_in_a_dead_zone);
    suite.standalone(advice::berth_itself_is_down);
}

fn add_nodes(cluster: &Cluster, names: &[&str], zone: &str, cores: u32) {
    let fields = format!(
        "metadata: {{labels: {{kubernetes.io/os: linux, topology.kubernetes.io/zone: {zone}}}, annotations: {{{MANAGED}}}}}, \
         status: {{allocatable: {{cpu: '{cores}'}}, nodeInfo: {{bootID: first}}}}"
    );
    cluster.nodes.add(names, &fields);
}

fn populate(cluster: &Cluster) {
    let api = &cluster.api;
    add_nodes(cluster, &["b1", "b2"], "b", 1);
    until(
        || api.list(&api::pods("berth")),
        |pods| each(pods, "/status/phase") == ["Running"; 2],
    );
    api.namespace(NS, "");
    api.enact(&policy(NS, "defaults: {unreachableSeconds: 8}"));
    api.apply(&(disk(NS, "db", "") + &disk(NS, "wiki", "")));
    add_nodes(cluster, &["a1", "a2"], "a", 8);
    // Cordons put each pod on its node, so that its replacement may go anywhere.
    let only_on = |open: &str| {
        for name in ["a1", "a2", "b1", "b2"] {
            let is_closed = !open.is_empty() && name != open;
            api.patch(
                &nodes::path(name),
                &format!("spec: {{unschedulable: {is_closed}}}"),
            );
            until_eq(|| cluster.nodes.taints(name).len(), usize::from(is_closed));
        }
    };
    only_on("a1");
    cluster.launch("StatefulSet", NS, "db", 1, &mounting("disk-db"));
    cluster.launch("Deployment", NS, "wiki", 1, &mounting("disk-wiki"));
    cluster.launch("Deployment", NS, "heavy", 1, &asking("4"));
    cluster.launch("Deployment", NS, "web", 1, "");
    only_on("a2");
    cluster.launch("Deployment", NS, "api", 1, "");
    cluster.launch(
        "Deployment",
        NS,
        "clinging",
        1,
        "tolerations: [{operator: Exists, effect: NoExecute}]",
    );
    api.create(&pod(NS, "bare", "spec: {tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}], nodeName: a2}"));
    api.running(NS, "bare", 1);
    only_on("");
}

fn a_zone_dies_is_fenced_and_comes_back() {
    let cluster = start("");
    let attacher = Attacher::start(&cluster.api);
    populate(&cluster);
    cluster
        .berth("forecast --now")
        .expect(0, &["Every node is Ready"]);
    fencing::a_live_node_is_refused(&cluster);

    cluster.nodes.silence("a1");
    cluster.nodes.silence("a2");
    until(
        || cluster.berth("forecast --now -o json").json(),
        |now| now["failures"][0]["nodes"] == json!(["a1", "a2"]),
    );
    fencing::a_node_that_just_fell_silent_is_refused(&cluster);
    stages::each_is_shown_with_the_time_left(&cluster);
    stages::each_printed_command_reaches_the_cluster(&cluster);
    for command in ["status -A", "doctor", "forecast"] {
        let said = cluster.berth(command).stdout;
        assert_has(
            &said.lines().take(2).collect::<String>(),
            &["2 nodes not Ready"],
        );
    }
    fencing::it_needs_rights_a_lease_and_a_persons_word(&cluster);
    fencing::it_frees_pods_and_volumes(&cluster, attacher);
    fencing::unfencing_needs_a_reboot(&cluster);
}

fn start(values: &str) -> Cluster {
    let values = format!(
        "forecast: {{nodeMonitorGracePeriod: {GRACE}s, nodeMonitorPeriod: 1s, kubeApiQps: 500}}, {values}"
    );
    Cluster::on(
        Plane::start("").with_paced_controllers(GRACE, 0.1),
        GRACE,
        &values,
    )
}

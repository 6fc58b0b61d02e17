//! Replicas whose watches are behind, or whose writes are refused.

use std::time::{Duration, Instant};

use super::*;
use crate::support::relay::{Fault, Relay};

/// The replica behind the Service goes through the result.
fn relayed(cluster: &Cluster) -> Relay {
    let relay = Relay::start(cluster, "berth");
    cluster.start_berth(&relay.flag);
    relay
}

pub fn one_with_an_old_pool_writes_nothing(cluster: &Cluster) {
    let both = |value| {
        enrolling(
            "a",
            &[taint(value, "NoSchedule"), taint(value, "NoExecute")].join(", "),
        )
    };
    cluster.api.enact(&both("old"));
    cluster.nodes.add(&["member"], MEMBER);
    let relay = Relay::start(cluster, "berth");
    let started = Instant::now();
    let _stale = cluster.replica(false, &relay.flag).ready();
    until(
        || relay.count(started, &["daemonsets", "watch=true"]),
        |count| *count > 0,
    );
    relay.set(Fault::Silent("berthpools"));

    cluster.api.enact(&both("new"));
    cluster.berth("pool enroll infra --yes").ok();
    let enrolled = Instant::now();
    until(
        || relay.count(enrolled, &["GET /api/v1/nodes/member"]),
        |looks| *looks > 0,
    );
    until_eq(
        || cluster.nodes.taints("member"),
        ["k=new:NoSchedule", "k=new:NoExecute"],
    );
    let patches = relay.count(started, &["PATCH /api/v1/nodes"]);
    assert!(patches <= 1, "{patches}");
}

pub fn a_daemon_set_that_the_watch_missed_is_spared(cluster: &Cluster) {
    let relay = relayed(cluster);
    cluster.nodes.add(&["member"], MEMBER);
    cluster.api.enact(&enrolling("a", ""));
    await_condition(cluster, "berthpools/infra", "Enrolled", "Enrolled");
    relay.set(Fault::Silent("daemonsets"));
    cluster
        .api
        .create(&workload("DaemonSet", "default", "network", 1, ""));
    let edited = Instant::now();
    cluster
        .api
        .enact(&enrolling("a", &taint("v", "NoSchedule")));
    // By its second look, the first pass is over.
    until(
        || relay.count(edited, &["GET /api/v1/nodes/member"]),
        |looks| *looks > 1,
    );
    assert_eq!(cluster.nodes.taints("member"), [""; 0]);
    relay.set(Fault::None);
    await_condition(cluster, "berthpools/infra", "Enrolled", "TaintsWithheld");
}

pub fn a_refused_write_backs_off_and_says_so(cluster: &Cluster) {
    let relay = relayed(cluster);
    cluster.nodes.add(&["member"], MEMBER);
    let head = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: frozen}";
    cluster.api.apply(&format!(
        "{{{head}, kind: ValidatingAdmissionPolicy, spec: {{matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], \
         resources: [nodes], operations: [UPDATE]}}]}}, validations: [{{expression: \"!('tier' in object.metadata.labels)\", message: nodes are frozen}}]}}}}\n---\n\
         {{{head}, kind: ValidatingAdmissionPolicyBinding, spec: {{policyName: frozen, validationActions: [Deny]}}}}"
    ));
    until(
        || cluster.kubectl("label node member tier=a --dry-run=server", ""),
        |ran| ran.code == 1,
    );
    let started = Instant::now();
    cluster.api.enact(&enrolling("a", ""));
    let message = await_condition(cluster, "berthpools/infra", "Enrolled", "WriteRefused");
    assert_has(&message, &["on member", "nodes are frozen"]);
    until(
        || relay.count(started, &["PATCH /api/v1/nodes"]),
        |tries| *tries >= 4,
    );
    assert!(started.elapsed() >= Duration::from_secs(1 + 2 + 4));

    cluster
        .api
        .delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/frozen");
    await_condition(cluster, "berthpools/infra", "Enrolled", "Enrolled");
}

pub fn a_changed_label_is_reported(cluster: &Cluster) {
    cluster
        .api
        .enact(&(enrolling("old", "") + &policy("main", "defaults: {pool: infra}")));
    cluster.nodes.add(&["member"], MEMBER);
    await_condition(cluster, "berthpools/infra", "Enrolled", "Enrolled");
    cluster.api.enact(&enrolling("new", ""));
    let way_out = "kubectl label node NODE --overwrite tier=new";
    assert_has(
        &await_condition(
            cluster,
            "berthpolicies/main",
            "PoolsAvailable",
            "NoUsableNodes",
        ),
        &[way_out],
    );
    cluster.doctor("", 1, &[("pools", "failed", way_out)]);
    cluster
        .kubectl("label node member --overwrite tier=new", "")
        .ok();
    await_condition(cluster, "berthpolicies/main", "PoolsAvailable", "Available");
}

pub fn one_that_is_cut_off_is_found_out(cluster: &Cluster) {
    let relay = relayed(cluster);
    let waiting = |seconds: u32| {
        policy(
            "main",
            &format!("defaults: {{unreachableSeconds: {seconds}}}"),
        )
    };
    let stale = || cluster.server(|server| server.metric("berth_stale_watches"));
    cluster.api.enact(&waiting(600));
    cluster.berth("doctor").ok();
    assert_eq!(stale(), 0.0);
    relay.set(Fault::Refuse);
    cluster.api.apply(&waiting(20));
    cluster.doctor(
        "",
        1,
        &[("probe", "failed", "600s"), ("probe", "failed", "20s")],
    );
    until(stale, |count| *count > 0.0);
    relay.set(Fault::None);
    until_eq(stale, 0.0);
    cluster.berth("doctor").ok();
}

pub fn a_throttled_watch_is_stale(cluster: &Cluster) {
    let relay = relayed(cluster);
    let stale = || cluster.server(|server| server.metric("berth_stale_watches"));
    relay.set(Fault::Drop);
    until(stale, |count| *count > 0.0);
    let since = Instant::now();
    relay.set(Fault::Throttle("watch=true", 30));

    until(
        || relay.count(since, &["berthpolicies?", "watch=true"]),
        |tries| *tries >= 2,
    );
    until(stale, |count| *count > 0.0);
    relay.set(Fault::None);
    until_eq(stale, 0.0);
    assert_eq!(relay.count(since, &["berthpolicies?", "limit="]), 0);
}

pub fn a_broken_watch_resumes_without_a_list(cluster: &Cluster) {
    let relay = relayed(cluster);
    let stale = || cluster.server(|server| server.metric("berth_stale_watches"));
    cluster.api.namespace("resumed", "");
    let waiting = |seconds: u32| {
        policy(
            "main",
            &format!("defaults: {{unreachableSeconds: {seconds}}}"),
        )
    };
    cluster.api.enact(&waiting(30));
    let broken = Instant::now();
    relay.set(Fault::Drop);
    until(stale, |count| *count > 0.0);
    cluster.api.apply(&waiting(20));
    relay.set(Fault::None);
    until_eq(stale, 0.0);
    until_eq(
        || waits(&cluster.api.dry_run(&pod("resumed", "web", "")).json())[1],
        20,
    );
    assert_eq!(relay.count(broken, &["limit=200"]), 0);
}

pub fn a_new_node_that_lacks_a_daemon_set_is_named(cluster: &Cluster) {
    cluster.nodes.add(&["old"], MEMBER);
    cluster
        .api
        .create(&workload("DaemonSet", "default", "logs", 1, ""));
    cluster
        .api
        .enact(&enrolling("a", &taint("v", "NoSchedule")));
    await_condition(cluster, "berthpools/infra", "Enrolled", "TaintsWithheld");
    cluster.nodes.add(&["new"], MEMBER);
    let message = || await_condition(cluster, "berthpools/infra", "Enrolled", "TaintsWithheld");
    until(message, |message| {
        message.contains("on new: the pool's taints already shut out DaemonSet default/logs")
    });
}

pub fn the_daemon_set_watch_stops_with_its_right(cluster: &Cluster) {
    let relay = relayed(cluster);
    cluster.api.enact(&enrolling("a", ""));
    await_condition(cluster, "berthpools/infra", "Enrolled", "Enrolled");
    cluster.install_chart("");
    await_condition(cluster, "berthpools/infra", "Enrolled", "NotPermitted");
    // Every watch that still runs must now resume.
    let stale = || cluster.server(|server| server.metric("berth_stale_watches"));
    let broken = Instant::now();
    relay.set(Fault::Drop);
    until(stale, |count| *count > 0.0);
    relay.set(Fault::None);
    until_eq(stale, 0.0);
    assert_eq!(relay.count(broken, &["daemonsets"]), 0);
    cluster.install_chart(ENROLLING);
}

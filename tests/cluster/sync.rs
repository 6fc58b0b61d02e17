//! `berth status` and `berth sync` on running pods.

use rustix::process::Signal;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::restart;
use crate::support::objects::*;
use crate::support::process::{BERTH, run};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    let start = || Cluster::start(Cluster::LONG_GRACE, "sync: {schedule: '0 0 1 1 *'}");
    suite
        .shared_with_reset(start, Cluster::reset_to_worker_and_infra)
        .scenario(missed_pods_are_patched_in_place)
        .scenario(a_server_side_apply_still_works)
        .scenario(leftovers_stay_in_the_annotation)
        .scenario(pods_that_change_meanwhile)
        .scenario(a_forbidden_namespace_is_reported)
        .scenario(a_preview_needs_no_install)
        .scenario(restart::a_restart_moves_only_what_is_out_of_date)
        .scenario(restart::a_restart_that_is_an_outage_must_be_allowed)
        .scenario(restart::a_useless_restart_is_refused)
        .scenario(restart::restarts_stop_at_the_first_failure);
}

/// A namespace with a running pod for each name.
fn start_pods(cluster: &Cluster, namespace: &str, names: &[&str]) {
    cluster.api.namespace(namespace, "");
    for name in names {
        cluster.api.create(&pod(namespace, name, ""));
    }
    for name in names {
        cluster.api.running(namespace, name, 1);
    }
}

pub fn states(cluster: &Cluster, flags: &str) -> Vec<String> {
    let report = cluster
        .berth(&format!("status {flags} -o json"))
        .ok()
        .json();
    items(&report["workloads"])
        .iter()
        .map(|row| format!("{} {}", text(&row["name"]), text(&row["state"])))
        .collect()
}

fn missed_pods_are_patched_in_place(cluster: &Cluster) {
    let api = &cluster.api;
    api.namespace("shop", "");
    let own = format!("spec: {{tolerations: [{}]}}", wait(NOT_READY, 600));
    let workloads = [
        ("DaemonSet", "shop", "agent", 1, ""),
        ("Deployment", "shop", "own", 1, own.as_str()),
        ("Deployment", "shop", "web", 2, ""),
        (
            "Deployment",
            "shop",
            "wild",
            1,
            "spec: {tolerations: [{operator: Exists}]}",
        ),
        ("StatefulSet", "shop", "db", 1, ""),
        ("Deployment", "default", "outside", 1, ""),
    ];
    workloads
        .iter()
        .for_each(|(kind, namespace, name, count, fields)| {
            drop(api.create(&workload(kind, namespace, name, *count, fields)))
        });
    let pods = || {
        workloads
            .iter()
            .flat_map(|(_, namespace, name, count, _)| api.running(namespace, name, *count))
            .collect::<Vec<_>>()
    };
    let before = pods();
    api.enact(
        &(policy(
            "fast",
            "defaults: {notReadySeconds: 30, unreachableSeconds: 20}",
        ) + &policy(
            "trial",
            "mode: Audit, priority: 1, components: [{name: db, notReadySeconds: 5}]",
        )),
    );
    assert_eq!(
        states(cluster, "-n shop"),
        [
            "agent exempt",
            "own missed",
            "web missed",
            "wild inSync",
            "db missed"
        ]
    );
    assert_eq!(states(cluster, ""), ["outside outOfScope"]);
    let said = [
        "3 out of sync",
        "█",
        "never leaves a failed node",
        "stays Terminating",
        "never saw 2 pods",
        "has tolerationSeconds 600",
        "for detection",
        "Audit policy trial would",
    ];
    cluster.berth("status -n shop --exit-code").expect(1, &said);

    cluster.berth("sync -A").expect(2, &["--yes"]);
    assert_eq!(cluster.pods_to_sync("-A"), 4);
    assert_eq!(pods(), before);
    let job = api.get("/apis/batch/v1/namespaces/berth/cronjobs/berth-sync");
    let args =
        items(&job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"])
            .iter()
            .map(text);
    run(cluster.command("sync", BERTH, "").args(args), "").expect(0, &["Changed 4 of 4"]);
    let after = pods();
    assert_eq!(
        each(&after, "/metadata/uid"),
        each(&before, "/metadata/uid")
    );
    assert_eq!(
        after.iter().map(waits).collect::<Vec<_>>(),
        [
            [NEVER; 2],
            [600, 20],
            [30, 20],
            [30, 20],
            [NEVER; 2],
            [30, 20],
            [300; 2]
        ]
    );
    assert_eq!(applied(&after[2])["uid"], after[2]["metadata"]["uid"]);
    cluster.berth("sync -A --yes").ok();
    cluster.berth("status -A --exit-code").ok();
    assert_eq!(pods(), after);

    ["fast", "trial"]
        .iter()
        .for_each(|name| api.delete(&format!("/apis/berth.dev/v1/berthpolicies/{name}")));
    assert!(states(cluster, "-n shop").contains(&"web outdated".into()));
    cluster.berth("sync -n shop --yes").ok();
    assert_eq!(
        pods().iter().map(|pod| &pod["spec"]).collect::<Vec<_>>(),
        before.iter().map(|pod| &pod["spec"]).collect::<Vec<_>>()
    );
}

fn a_server_side_apply_still_works(cluster: &Cluster) {
    cluster.api.namespace("applied", "");
    let manifests = [
        pod(
            "applied",
            "own",
            "spec: {tolerations: [{key: a, operator: Exists}]}",
        ),
        pod("applied", "none", ""),
    ];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string();
    cluster.kubectl("apply --server-side -f -", &list).ok();
    cluster.api.enact(&policy(
        "applied",
        "namespaces: [applied], defaults: {notReadySeconds: 30, pool: infra, strength: Allowed}",
    ));
    cluster.sync("-n applied", 2);
    cluster.kubectl("apply --server-side -f -", &list).ok();
    for pod in cluster.api.list(&api::pods("applied")) {
        assert!(waits(&pod)[0] == 30 && first_match(&pod, "infra", "reserved").is_some());
        assert!(
            !each(items(&pod["metadata"]["managedFields"]), "/manager").contains(&"berth".into())
        );
    }
}

fn leftovers_stay_in_the_annotation(cluster: &Cluster) {
    cluster.api.namespace("left", "");
    cluster.api.enact(&policy(
        "left",
        "namespaces: [left], defaults: {pool: infra}",
    ));
    let path = api::path(&cluster.api.create(&pod("left", "bare", "")));
    cluster.api.enact(&policy(
        "left",
        "namespaces: [left], defaults: {nodeSelector: {a: b}, tolerations: [{key: new}]}",
    ));
    cluster
        .sync("-n left --restart", 1)
        .expect(0, &["left/bare"]);
    let records = applied(&cluster.api.get(&path))["placement"].clone();
    assert_eq!(
        records[0],
        json!({"policy": "left", "tolerations": [{"key": "new"}]})
    );
    assert_eq!(
        (
            &records[1]["nodeSelector"],
            items(&records[1]["tolerations"]).len()
        ),
        (&json!({INFRA_LABEL: ""}), 2)
    );
    cluster.sync("-n left", 0);
}

fn pods_that_change_meanwhile(cluster: &Cluster) {
    start_pods(cluster, "busy", &["a", "b", "c", "w", "x", "y", "z"]);
    let path = |name: &str| format!("{}/{name}", api::pods("busy"));
    cluster.api.enact(&policy(
        "busy",
        "namespaces: [busy], defaults: {notReadySeconds: 30}",
    ));
    let mut sync = cluster.background("sync -n busy --yes --rate 1");
    sync.await_log("7 pods to change");
    sync.signal(Signal::STOP);
    cluster.api.delete(&path("x"));
    cluster.api.patch(
        &path("y"),
        "[{op: add, path: /spec/tolerations/0/tolerationSeconds, value: 77}]",
    );
    sync.signal(Signal::CONT);
    assert_eq!(sync.exit_code(), Some(0));
    assert_has(
        &sync.log(),
        &["busy/x was deleted meanwhile", "busy/y changed meanwhile"],
    );
    assert_eq!(
        ["y", "z"].map(|name| waits(&cluster.api.get(&path(name)))[0]),
        [77, 30]
    );
}

fn a_forbidden_namespace_is_reported(cluster: &Cluster) {
    start_pods(cluster, "allowed", &["a", "b", "c", "w", "z"]);
    cluster.api.namespace("forbidden", "");
    for line in [
        "create clusterrole look --verb=list --resource=berthpolicies,berthpools,namespaces,mutatingwebhookconfigurations",
        "create clusterrolebinding look --clusterrole=look --user=tenant",
        "create role mend -n allowed --verb=get,list,patch --resource=pods",
        "create rolebinding mend -n allowed --role=mend --user=tenant",
    ] {
        cluster.kubectl(line, "").ok();
    }
    for action in ["list namespaces", "patch pods -n allowed"] {
        let line = format!("auth can-i --as tenant {action}");
        until_eq(|| cluster.kubectl(&line, "").code, 0);
    }
    cluster.api.enact(&policy(
        "allowed",
        "namespaces: [allowed], defaults: {notReadySeconds: 25}",
    ));
    let said = [
        "you may not list the pods of namespace forbidden",
        "you may not list nodes",
        "Changed 5 of 5",
    ];
    run(&mut cluster.command("tenant", BERTH, "sync -A --yes"), "").expect(1, &said);
    run(&mut cluster.command("tenant", BERTH, "status -A"), "").expect(1, &[said[0], "Pod/z"]);
}

fn a_preview_needs_no_install(cluster: &Cluster) {
    cluster
        .api
        .create(&workload("Deployment", "default", "outside", 1, ""));
    cluster.api.running("default", "outside", 1);
    let elsewhere = "namespaces: [elsewhere], defaults: {notReadySeconds: 30}";
    cluster
        .api
        .enact(&(policy("first", elsewhere) + &policy("second", elsewhere)));
    let file = cluster.write(
        "preview.yaml",
        &policy(
            "preview",
            "namespaces: [default], defaults: {notReadySeconds: 9}",
        ),
    );
    let said = [
        "count as deleted: first, second",
        "Namespace default: it is outside the webhook's scope",
    ];
    cluster
        .berth(&format!("status -A --policy {file}"))
        .expect(0, &said);
    let mut saved = cluster.api.get(chart::WEBHOOKS);
    cluster.stop_berth();
    cluster.api.delete(chart::WEBHOOKS);
    let found = states(cluster, &format!("--policy {file}"));
    saved["metadata"] = json!({"name": "berth", "annotations": saved["metadata"]["annotations"]});
    cluster.api.create(&saved);
    assert_eq!(found, ["outside missed"]);
}

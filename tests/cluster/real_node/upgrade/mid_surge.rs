//! With every job on, a reserved pool, a fenced node, and a drain that is caught in mid-surge.

use super::*;
use crate::support::readiness::Readiness;

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const RESERVED: &str = r#"{"v":1,"exclusions":{"others":{"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["berth","kube-system"]}]}},"pools":{"gpu":{"nodeSelector":{"pool":"gpu"},"taints":[{"key":"gpu","effect":"NoSchedule"}],"reservedFor":{"namespaces":["apps"],"mode":"Enforce"}}}}"#;
const OLD: &str = "nodeSelector: {pool: old}";
const DRAINED: &str = "nodeSelector: {pool: old}, state: Drained, drain: {surge: true}";

pub fn in_mid_surge_and_back() {
    if !in_sandbox() {
        return;
    }
    let (plane, earlier) = start();
    let values = "image.tag=earlier,controller.enabled=true,controller.jobs.fastEviction=true,enroll.enabled=true,certificates.settle=1s";
    plane
        .helm(
            &format!("install berth {RELEASED} --create-namespace {FLAGS} --set {values}"),
            "",
        )
        .ok();
    for namespace in ["apps", "team"] {
        plane.api.namespace(namespace, "");
    }
    until_eq(
        || waits(&plane.api.dry_run(&pod("apps", "probe", "")).json()),
        [60; 2],
    );
    let nodes = Nodes::new(&plane.api, Duration::from_secs(10));
    nodes.add(&["dead"], "status: {nodeInfo: {bootID: first}}");
    nodes.silence("dead");
    nodes.join(
        "gpu-1",
        "metadata: {labels: {pool: gpu}}, spec: {taints: [{key: gpu, effect: NoSchedule}]}",
    );
    reserve_for(&plane, "apps");

    nodes.add(&["old-1"], "metadata: {labels: {pool: old, group: apps}}");
    plane.api.create(&workload(
        "Deployment",
        "team",
        "web",
        1,
        "spec: {nodeSelector: {group: apps}}",
    ));
    let readiness = Readiness::watch(&plane.api, &[("web", 1)]);
    // The replacement is scheduled there, and doesn't start.
    nodes.add(&["new-1"], "metadata: {labels: {pool: new, group: apps}}");
    nodes.silence("new-1");
    plane.api.apply(&pool("old", DRAINED));
    until_eq(|| nodes_of_web(&plane), ["new-1", "old-1"]);
    // Kubernetes would take its whole grace period to say so.
    let status = nodes::path("dead") + "/status";
    let unknown = "status: {conditions: [{type: Ready, status: Unknown}]}";
    plane.api.patch(&status, unknown);
    until(
        || program(&plane, &earlier, "fence dead --powered-off --yes"),
        |ran| ran.code == 0,
    );
    store_as_released(&plane);

    under_traffic(&plane, "the upgrade", || upgrade(&plane));
    assert_eq!(nodes_of_web(&plane), ["new-1", "old-1"]);
    assert!(is_refused(&plane, "team") && !is_refused(&plane, "apps"));
    nodes.revive("new-1");
    plane.await_reason("old", "Drained", "Drained", &[]);
    assert_eq!(nodes_of_web(&plane), ["new-1"]);
    reserve_for(&plane, "team");
    nodes.report_ready("dead");
    // Only the record tells whether the machine has restarted.
    let unfence = || plane.berth("unfence dead --dry-run");
    unfence().expect(1, &["boot ID"]);
    let rebooted = "status: {nodeInfo: {bootID: second}}";
    plane.api.patch(&status, rebooted);
    unfence().ok();

    under_traffic(&plane, "the rollback", || {
        plane.helm(&format!("rollback berth 1 {FLAGS}"), "").ok();
    });
    // Only the records that today's version left tell it that the cordon and the policy are its own.
    plane.api.apply(&pool("old", OLD));
    until_eq(|| nodes.is_cordoned("old-1"), false);
    reserve_for(&plane, "apps");
    assert_eq!(
        plane
            .api
            .list(&format!("{POLICIES}?{NOT_THE_CHARTS}"))
            .len(),
        1
    );
    program(&plane, &earlier, "unfence dead --yes").ok();
    assert!(!nodes.taints("dead").concat().contains("out-of-service"));
    assert_eq!(readiness.fewest("web"), 1);
}

fn nodes_of_web(plane: &Plane) -> Vec<String> {
    each(&plane.api.pods_of("team", "web"), "/spec/nodeName")
}

fn is_refused(plane: &Plane, namespace: &str) -> bool {
    let entering = pod(
        namespace,
        "probe",
        // An administrator's pod with no controller may enter any pool.
        "metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: a, uid: a, controller: true}]}, \
         spec: {tolerations: [{key: gpu, operator: Exists}]}",
    );
    plane.api.dry_run(&entering).code == 403
}

fn reserve_for(plane: &Plane, owner: &str) {
    let spec = format!(
        "nodeSelector: {{pool: gpu}}, taints: [{{key: gpu, effect: NoSchedule}}], reservedFor: {{namespaces: [{owner}]}}"
    );
    plane.api.apply(&pool("gpu", &spec));
    let both = ["apps", "team"];
    until_eq(
        || both.map(|name| is_refused(plane, name)),
        both.map(|name| name != owner),
    );
}

/// Gives each annotation the text that 0.3.0 writes. If that version runs, it checks that text instead.
fn store_as_released(plane: &Plane) {
    let pods = plane.api.pods_of("team", "web");
    let surged = pods
        .iter()
        .find(|pod| pod["spec"]["nodeName"] == "old-1")
        .unwrap();
    let (node, policy) = (
        plane.api.get(&nodes::path("old-1")),
        plane
            .api
            .list(&format!("{POLICIES}?{NOT_THE_CHARTS}"))
            .remove(0),
    );
    let pool_uid = &plane.api.get("/apis/berth.dev/v1/berthpools/old")["metadata"]["uid"].take();
    let replica_set = plane
        .api
        .list("/apis/apps/v1/namespaces/team/replicasets")
        .remove(0)["metadata"]
        .take();
    let stored = |object: &Value, key: &str| {
        object["metadata"]["annotations"][format!("berth.dev/{key}")].clone()
    };
    let surged_since = &yaml(text(&stored(surged, "surged")))["since"];
    let held = &yaml(text(&stored(&node, "held")))["pools"]["old"];
    let (held_since, draining_since) = (&held["since"], &held["drainingSince"]);
    let (hash, name, uid) = (
        &replica_set["labels"]["pod-template-hash"],
        &replica_set["name"],
        &replica_set["uid"],
    );
    let owner = format!(
        r#"{{"apiVersion":"apps/v1","controller":true,"kind":"ReplicaSet","name":{name},"uid":{uid}}}"#
    );
    let dead = plane.api.get(&nodes::path("dead"));
    let fenced_at = &yaml(text(&stored(&dead, "fenced")))["at"];
    let known = &surged["metadata"]["uid"];
    for (object, key, released) in [
        (
            surged,
            "surged",
            format!(
                r#"{{"v":1,"hash":{hash},"owner":{owner},"known":[{known}],"since":{surged_since},"until":0}}"#
            ),
        ),
        (
            &node,
            "held",
            format!(
                r#"{{"v":1,"pools":{{"old":{{"uid":{pool_uid},"since":{held_since},"drainingSince":{draining_since}}}}}}}"#
            ),
        ),
        (&node, "cordoned", "state".into()),
        (
            &dead,
            "fenced",
            format!(r#"{{"v":1,"at":{fenced_at},"bootID":"first"}}"#),
        ),
        (&policy, "reserved", RESERVED.into()),
    ] {
        if std::env::var_os("BERTH_EARLIER").is_some() {
            assert_eq!(stored(object, key), released);
        } else {
            plane.api.patch(
                &api::path(object),
                &format!(
                    "metadata: {{annotations: {{berth.dev/{key}: {}}}}}",
                    json!(released)
                ),
            );
        }
    }
}

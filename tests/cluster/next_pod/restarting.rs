//! `berth sync --restart` looks first, and verifies afterwards.

use super::*;

const IN_POOL: &str = "defaults: {pool: infra}";

fn restart(cluster: &Cluster, namespace: &str, flags: &str) -> process::Ran {
    cluster.berth(&format!(
        "sync -n {namespace} --restart --downtime Allow --yes {flags}"
    ))
}

pub fn a_volume_or_a_size_that_holds_a_pod(cluster: &Cluster) {
    cluster.api.namespace("held", "");
    cluster
        .api
        .apply(&volume("held", "data-ledger-0", &local_to("w1")));
    cluster.api.create(&merged(
        workload("StatefulSet", "held", "ledger", 1, ""),
        "spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}",
    ));
    cluster.api.running("held", "ledger", 1);
    cluster.launch("StatefulSet", "held", "big", 1, &asking("3"));
    cluster.api.apply(&volume(
        "held",
        "disk",
        "csi: {driver: disks.example.com, volumeHandle: one}",
    ));
    cluster.launch("Deployment", "held", "wiki", 1, &mounting("disk"));
    let before = uids(cluster, "held");
    govern(cluster, "held", IN_POOL);
    let said = [
        "held/ledger is not restarted: a new pod would stay Pending",
        "node affinity (PVC data-ledger-0)",
        "held/big is not restarted: a new pod would stay Pending until capacity is added",
        "Berth's placement is the cause",
        "held/wiki is not restarted: its new pod would wait for the volume disk",
    ];
    restart(cluster, "held", "").expect(1, &said);
    let forced = cluster
        .berth("sync -n held --restart --downtime Allow --force --dry-run -o json")
        .expect(1, &[]);
    assert_eq!(forced.json()["restart"], json!(["StatefulSet held/big"]));
    assert_eq!(uids(cluster, "held"), before);
}

pub fn workloads_compete_for_capacity(cluster: &Cluster) {
    cluster.api.namespace("compete", "");
    for name in ["first", "second"] {
        cluster.launch("Deployment", "compete", name, 1, &asking("1500m"));
    }
    govern(cluster, "compete", IN_POOL);
    cluster.status("-n compete", &[("noRoom", "compete/second")]);
    let said = [
        "Restarted Deployment compete/first",
        "compete/second is not restarted",
        "--force",
    ];
    restart(cluster, "compete", "").expect(1, &said);
    assert_eq!(
        cluster.api.running("compete", "first", 1)[0]["spec"]["nodeName"],
        "infra"
    );

    // Unplaced, it could go back to a worker, were there room there for its surge pod.
    cluster.launch("Deployment", "default", "filler", 2, &asking("2500m"));
    cluster.launch("Deployment", "default", "last", 1, &asking("1500m"));
    govern(
        cluster,
        "compete",
        "defaults: {pool: infra, strength: Allowed}",
    );
    restart(cluster, "compete", "").expect(1, &["compete/first", "Pending"]);
}

pub fn a_pending_stateful_pod_and_the_way_back(cluster: &Cluster) {
    cluster.api.namespace("back", "");
    cluster.launch("StatefulSet", "back", "big", 1, &asking("3"));
    govern(cluster, "back", IN_POOL);
    let way_back = ["Insufficient cpu", "kubectl delete pod -n back big-0"];
    restart(cluster, "back", "--force --timeout 4s").expect(1, &way_back);
    let status = cluster
        .berth("status -n back --exit-code -o json")
        .expect(1, &["Insufficient cpu"]);
    assert_eq!(status.json()["summary"]["podsPending"], 1);

    govern(cluster, "back", "defaults: {notReadySeconds: 60}");
    restart(cluster, "back", "")
        .expect(1, &["is not restarted"])
        .expect(1, &way_back);
    cluster.kubectl("delete pod -n back big-0", "").ok();
    cluster.api.running("back", "big", 1);
    cluster.berth("status -n back --exit-code").ok();
}

pub fn a_missing_pool(cluster: &Cluster) {
    cluster.api.namespace("misspelt", "");
    govern(cluster, "misspelt", IN_POOL);
    cluster.launch("Deployment", "misspelt", "web", 1, "");
    let before = uids(cluster, "misspelt");
    govern(cluster, "misspelt", "defaults: {pool: inrfa}");
    restart(cluster, "misspelt", "").expect(1, &["inrfa"]);
    let status = cluster.berth("status -n misspelt").ok();
    assert!(!status.stdout.contains("--restart"), "{status:?}");
    assert_eq!(uids(cluster, "misspelt"), before);
}

pub fn one_that_would_move_nothing(cluster: &Cluster) {
    cluster.api.namespace("vain", "");
    let leader = cluster.launch("Deployment", "vain", "db", 1, "").remove(0);
    cluster
        .api
        .patch(&api::path(&leader), "metadata: {labels: {role: leader}}");
    cluster
        .api
        .patch(&nodes::path("w2"), "metadata: {labels: {disk: ssd}}");
    let on_w2 = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}}";
    cluster.launch("Deployment", "vain", "cache", 1, on_w2);
    let before = uids(cluster, "vain");
    let components = "components: [{name: leader, match: [{matchLabels: {role: leader}}], pool: infra}, \
        {name: cache, nodeSelector: {disk: ssd}}]";
    govern(cluster, "vain", components);
    let said = [
        "vain/db is not restarted",
        "after their creation",
        "already runs where it should",
    ];
    restart(cluster, "vain", "").expect(1, &said);
    assert_eq!(uids(cluster, "vain"), before);
}

pub fn an_operator_undoes_it(cluster: &Cluster) {
    cluster.api.namespace("undone", "");
    cluster.launch("Deployment", "undone", "web", 1, "");
    // The new pod never starts, so the old one is still there when the template is put back.
    cluster.nodes.silence("infra");
    govern(cluster, "undone", IN_POOL);
    let mut sync = cluster.background("sync -n undone --restart --yes");
    until(
        || cluster.api.pods_of("undone", "web"),
        |pods| pods.len() == 2,
    );
    let revert = "spec: {template: {metadata: {annotations: null}}}";
    cluster
        .api
        .patch("/apis/apps/v1/namespaces/undone/deployments/web", revert);
    assert_eq!(sync.exit_code(), Some(1));
    assert_has(
        &sync.log(),
        &["it left 1 pod that the policy would place otherwise"],
    );
}

pub fn a_full_quota_stops_only_a_surge(cluster: &Cluster) {
    cluster.api.namespace("full", "");
    for name in ["surging", "stepping"] {
        cluster.launch("Deployment", "full", name, 1, "");
    }
    let no_surge = "spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}";
    cluster.api.patch(
        "/apis/apps/v1/namespaces/full/deployments/stepping",
        no_surge,
    );
    cluster.api.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: full}, spec: {hard: {pods: '2'}}}");
    until(
        || cluster.api.get("/api/v1/namespaces/full/resourcequotas/q"),
        |quota| quota["status"]["used"]["pods"] == "2",
    );
    govern(cluster, "full", IN_POOL);
    let said = [
        "Restarted Deployment full/stepping",
        "full/surging is not restarted",
        "exceed pods in quota q",
    ];
    restart(cluster, "full", "").expect(1, &said);
}

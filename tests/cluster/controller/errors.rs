//! An error belongs to one pod, node or pool. It is named there, and all else goes on.

use super::*;
use crate::old_pool;

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

pub fn reset(cluster: &Cluster) {
    allow_all(cluster);
    old_pool::reset(cluster);
}

fn allow_all(cluster: &Cluster) {
    for plural in [
        "validatingadmissionpolicybindings",
        "validatingadmissionpolicies",
    ] {
        cluster
            .api
            .delete(&format!("{ADMISSION}/{plural}?{NOT_THE_CHARTS}"));
    }
}

/// Has an admission policy refuse the requests for `resource` on which `condition` holds. `probe` makes one.
pub fn refuse(
    cluster: &Cluster,
    group: &str,
    resource: &str,
    condition: &str,
    probe: impl Fn() -> u16,
) {
    let head = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: refuse}";
    let rule = format!(
        "{{apiGroups: ['{group}'], apiVersions: [v1], resources: [{resource}], operations: [CREATE, UPDATE]}}"
    );
    let check = json!({"expression": format!("!({condition})"), "message": "not today"});
    cluster.api.apply(&format!(
        "{{{head}, kind: ValidatingAdmissionPolicy, spec: {{matchConstraints: {{resourceRules: [{rule}]}}, validations: [{check}]}}}}\n---\n\
         {{{head}, kind: ValidatingAdmissionPolicyBinding, spec: {{policyName: refuse, validationActions: [Deny]}}}}"
    ));
    until_eq(probe, 422);
}

pub fn dry_patch(cluster: &Cluster, path: &str, patch: &str) -> u16 {
    cluster
        .api
        .call("PATCH", &format!("{path}?dryRun=All"), &yaml(patch))
        .code
}

pub fn a_refused_cordon_stops_no_other_pool(cluster: &Cluster) {
    cluster.api.namespace("uncordoned", "");
    cluster.launch("Deployment", "uncordoned", "web", 1, "");
    for name in ["old-2", "other-1", "new-1"] {
        add_node(cluster, name, 4);
    }
    let probe = || {
        dry_patch(
            cluster,
            &nodes::path("old-2"),
            "spec: {unschedulable: true}",
        )
    };
    refuse(
        cluster,
        "",
        "nodes",
        "object.metadata.name == 'old-2' && has(object.spec.unschedulable)",
        probe,
    );
    cluster.kubectl("taint node old-2 a=b:NoSchedule", "").ok();
    let controller = cluster.controller("--jobs drain");
    cluster.api.enact(&pool(
        "other",
        "nodeSelector: {pool: other}, state: Drained",
    ));
    for state in ["Cordoned", "Drained"] {
        declare(cluster, &format!("state: {state}"));
        await_drained(cluster, "Blocked", &["node old-2", "not today"]);
    }
    cluster.await_reason("other", "Drained", "Drained", &[]);
    until_eq(|| left_behind(cluster, "uncordoned"), [""; 0]);
    until(
        || events(cluster, "default"),
        |all| all.contains("WriteFailed"),
    );
    assert!(controller.metric("berth_job_failures_total") > 0.0);
    allow_all(cluster);
    await_drained(cluster, "Drained", &[]);
}

pub fn a_refused_eviction_stops_no_other_pod(cluster: &Cluster) {
    cluster.api.namespace("refused", "");
    for app in ["kept", "twice", "free"] {
        cluster.launch("Deployment", "refused", app, 1, "");
    }
    protect(cluster, "refused", "twice", "minAvailable: 1", 1);
    add_silent_node(cluster);
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, SURGE);
    let kept = midway(cluster, "refused", "kept");
    midway(cluster, "refused", "twice");
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": kept["metadata"]["name"]}});
    let probe = || {
        cluster
            .api
            .call(
                "POST",
                &format!("{}/eviction?dryRun=All", api::path(&kept)),
                &eviction,
            )
            .code
    };
    refuse(
        cluster,
        "",
        "pods/eviction",
        "request.name.startsWith('kept')",
        probe,
    );
    cluster
        .api
        .apply(&budget("refused", "second", "twice", "minAvailable: 1"));
    cluster.nodes.revive("new-1");
    await_drained(
        cluster,
        "Blocked",
        &[
            "refused/kept-",
            "not today",
            "refused/twice-",
            "more than one PodDisruptionBudget",
        ],
    );
    assert_eq!(left_behind(cluster, "refused"), ["kept", "twice"]);
    until(
        || events(cluster, "refused"),
        |all| all.contains("DrainFailed"),
    );

    declare(cluster, "state: Active");
    await_drained(cluster, "Blocked", &["refused/kept-"]);
    allow_all(cluster);
    // Both, since Kubernetes keeps only one of a pod's two budgets up to date.
    cluster
        .api
        .delete("/apis/policy/v1/namespaces/refused/poddisruptionbudgets");
    until(
        || cluster.nodes.is_cordoned("old-1"),
        |is_cordoned| !is_cordoned,
    );
    until(
        || api::condition(&cluster.api.get(OLD), "Drained"),
        Value::is_null,
    );
}

pub fn a_forged_surge_is_only_named(cluster: &Cluster) {
    cluster.api.namespace("forged", "");
    let forged = r#"metadata: {annotations: {berth.dev/surged: '{"v":1,"hash":"h"}'}}"#;
    cluster.api.create(&pod("forged", "bare", forged));
    cluster.api.running("forged", "bare", 1);
    for (kind, app) in [("StatefulSet", "db"), ("Deployment", "web")] {
        cluster
            .api
            .create(&workload(kind, "forged", app, 1, forged));
        cluster.api.running("forged", app, 1);
        protect(cluster, "forged", app, "maxUnavailable: 0", 1);
    }
    add_node(cluster, "new-1", 4);
    let before = cluster.api.list(&api::pods("forged"));
    let controller = cluster.controller("--jobs drain");
    for (state, reason) in [("Cordoned", "Cordoned"), ("Drained", "Blocked")] {
        declare(cluster, &format!("state: {state}, drain: {{surge: false}}"));
        await_drained(cluster, reason, &[]);
    }
    assert_eq!(cluster.api.list(&api::pods("forged")), before);
    assert_eq!(controller.metric("berth_job_failures_total"), 0.0);
    let status = cluster.berth("status -n forged -o json").json();
    let mut kinds = each(items(&status["warnings"]), "/kind");
    kinds.retain(|kind| kind == "surged");
    assert_eq!(kinds.len(), 3);
}

pub fn an_odd_pod_spoils_only_its_own_node(cluster: &Cluster) {
    cluster.api.namespace("odd", "labels: null");
    cluster.launch("Deployment", "odd", "web", 1, "");
    add_node(cluster, "new-1", 4);
    for (name, memory) in [("exabyte", "1Ei"), ("huge", "1e30")] {
        let spec = format!(
            "spec: {{nodeSelector: {{pool: none}}, containers: [{{name: main, image: a, resources: {{requests: {{memory: '{memory}'}}}}}}]}}"
        );
        cluster.api.create(&pod("odd", name, &spec));
    }
    let answer = || {
        let report = cluster.berth("status -n odd -o json").json();
        let web = items(&report["workloads"])
            .iter()
            .find(|row| row["name"] == "web")
            .cloned();
        web.unwrap()["nextPod"]["answer"].take()
    };
    assert_eq!(answer(), "fits");

    // Its affinity is larger than Berth reads.
    let values: Vec<String> = (0..5000).map(|index| format!("{index:060}")).collect();
    let term = json!({"weight": 1, "preference": {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": values}]}});
    let mut unreadable = pod("odd", "unreadable", "spec: {nodeName: new-1}");
    unreadable["spec"]["affinity"] =
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}});
    cluster.api.create(&unreadable);
    assert_eq!(answer(), "fits");
    let controller = cluster.controller("");
    until(
        || controller.metric("berth_forecast_timestamp_seconds"),
        |time| *time > 0.0,
    );
    declare(cluster, "state: Drained, drain: {surge: false}");
    await_drained(
        cluster,
        "NoRoom",
        &["odd/web-", "odd/unreadable can't be read"],
    );
    add_node(cluster, "other-1", 4);
    await_drained(cluster, "Drained", &[]);
    cluster
        .berth("pool drain -l pool=new --yes")
        .expect(1, &["odd/unreadable"]);
}

pub fn a_pod_that_cannot_be_synced_stops_no_other(cluster: &Cluster) {
    cluster.api.namespace("unsynced", "");
    let [fixed, free] = ["fixed", "free"].map(|name| {
        cluster
            .launch("Deployment", "unsynced", name, 1, "")
            .remove(0)
    });
    let probe = || dry_patch(cluster, &api::path(&fixed), "metadata: {labels: {a: b}}");
    refuse(
        cluster,
        "",
        "pods",
        "request.name.startsWith('fixed')",
        probe,
    );
    let _controller = cluster.controller("--jobs sync");
    cluster.api.apply(&policy(
        "unsynced",
        "namespaces: [unsynced], defaults: {unreachableSeconds: 20}",
    ));
    let wait = |pod: &Value| waits(&cluster.api.get(&api::path(pod)))[1];
    until_eq(|| wait(&free), 20);
    until(
        || events(cluster, "unsynced"),
        |all| all.contains("SyncFailed") && all.contains("not today"),
    );
    allow_all(cluster);
    until_eq(|| wait(&fixed), 20);
}

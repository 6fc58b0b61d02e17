//! With no flags, a drain takes nothing down that it can keep up, and strands nobody.

use std::time::Instant;

use super::*;
use crate::support::relay::{Fault, Relay};

const RECREATE: &str = "spec: {strategy: {type: Recreate}}";

fn plan(cluster: &Cluster, flags: &str) -> Value {
    cluster
        .berth(&format!("pool drain old --dry-run -o json {flags}"))
        .json()
}

pub fn pods_stay_while_their_policy_points_at_the_pool(cluster: &Cluster) {
    cluster.api.namespace("pinned", "");
    cluster.api.enact(&policy(
        "pinned",
        "namespaces: [pinned], defaults: {pool: old}",
    ));
    launch(cluster, "Deployment", "pinned/ingress", 3, "");
    launch(cluster, "StatefulSet", "pinned/db", 2, "");
    add_node(cluster, "new-1", 4);
    let before = uids(cluster, "pinned");
    let said = [
        "pinned/ingress-",
        "pinned/db-0 remains",
        "Berth's placement is the cause",
    ];
    cluster
        .berth("pool drain old --yes --timeout 5s")
        .expect(1, &said);
    whole(cluster, "pinned", "ingress", 3);
    assert_eq!(uids(cluster, "pinned"), before);
}

pub fn an_autoscaler_is_woken_and_each_node_lets_its_pods_go(cluster: &Cluster) {
    cluster.api.namespace("growing", "");
    cluster.launch("Deployment", "growing", "web", 3, &asking("3"));
    let readiness = Readiness::watch(&cluster.api, &[("web", 3)]);
    add_node(cluster, "new-0", 1);
    let mut drain = cluster.background("pool drain old --yes");
    until_eq(|| cluster.api.pods_of("growing", "web").len(), 6);
    for (node, left) in [("new-1", 2), ("new-2", 1), ("new-3", 0)] {
        add_node(cluster, node, 4);
        until_eq(|| left_behind(cluster, "growing").len(), left);
    }
    assert_eq!(drain.exit_code(), Some(0), "{}", drain.log());
    assert_eq!(readiness.fewest("web"), 3);
}

/// It fails closed on the pods of its own namespace. No server is behind it, so it admits none.
fn guard_namespace(cluster: &Cluster, namespace: &str, app: &str) {
    cluster.api.apply(&format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: {app}, namespace: {namespace}}}, \
           spec: {{selector: {{app: {app}}}, ports: [{{port: 443}}]}}}}\n---\n\
         {{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {app}}}, \
           webhooks: [{{name: guard.example.com, failurePolicy: Fail, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 1, \
             clientConfig: {{service: {{namespace: {namespace}, name: {app}}}}}, \
             namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}, \
             rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}}]}}"
    ));
    until(
        || cluster.api.dry_run(&pod(namespace, "probe", "")).code,
        |code| *code == 500,
    );
}

pub fn the_last_pod_of_a_webhook_that_covers_itself_stays(cluster: &Cluster) {
    cluster.api.namespace("guarded", "");
    launch(cluster, "Deployment", "guarded/guard", 2, "");
    add_node(cluster, "new-1", 4);
    guard_namespace(cluster, "guarded", "guard");
    cluster
        .berth("pool drain old --yes --downtime Allow --timeout 4s")
        .expect(1, &["guarded/guard-"]);
    assert_eq!(left_behind(cluster, "guarded"), ["guard"]);

    cluster
        .kubectl("scale deployment guard -n guarded --replicas 1", "")
        .ok();
    let said = ["last pod of the webhook guard.example.com", "--force"];
    cluster
        .berth("pool drain old --yes --downtime Allow")
        .expect(1, &said);
    assert_eq!(items(&plan(cluster, "")["surge"]).len(), 1);
    cluster
        .berth("pool drain old --yes --downtime Allow --force")
        .ok();
    cluster
        .kubectl("delete validatingwebhookconfiguration guard", "")
        .ok();
}

pub fn a_pod_whose_replacement_admission_would_refuse_stays(cluster: &Cluster) {
    cluster.api.namespace("stricter", "");
    cluster.api.namespace("classless", "");
    cluster
        .kubectl("create priorityclass fleeting --value 5", "")
        .ok();
    launch(cluster, "Deployment", "stricter/web", 2, "");
    cluster.launch(
        "StatefulSet",
        "classless",
        "db",
        1,
        "priorityClassName: fleeting",
    );
    add_node(cluster, "new-1", 4);
    cluster.kubectl("delete priorityclass fleeting", "").ok();
    cluster
        .kubectl(
            "label namespace stricter pod-security.kubernetes.io/enforce=restricted",
            "",
        )
        .ok();
    until_eq(
        || cluster.api.dry_run(&pod("stricter", "probe", "")).code,
        403,
    );
    let before = uids(cluster, "stricter");

    let refused = ["would be refused", "violates PodSecurity"];
    cluster
        .berth("explain deploy/web -n stricter")
        .expect(0, &refused);
    let outcomes = |flags: &str| {
        let forecast = cluster
            .berth(&format!("forecast --node old-1 -o json {flags}"))
            .json();
        each(items(&forecast["failures"][0]["workloads"]), "/outcome")
    };
    assert_eq!(outcomes(""), ["needsFencing", "refused"]);
    assert_eq!(
        outcomes("--dry-run-pods=false"),
        ["needsFencing", "replaced"]
    );

    cluster
        .berth("pool drain old --yes")
        .expect(1, &["classless/db-0", "no PriorityClass", "--force"]);
    cluster
        .berth("pool drain old --yes --downtime Allow")
        .expect(1, &refused);
    assert!(!cluster.nodes.is_cordoned("old-1"));

    // A surge is the test for a pod that can have one.
    let said = ["its replacement was refused", "violates PodSecurity"];
    cluster
        .berth("pool drain old --yes --pod-selector app=web")
        .expect(1, &said);
    whole(cluster, "stricter", "web", 2);
    assert_eq!(uids(cluster, "stricter"), before);
}

pub fn the_controller_holds_the_rest_once_a_replacement_is_missing(cluster: &Cluster) {
    cluster.api.namespace("unasked", "");
    launch(cluster, "Deployment", "unasked/web", 2, RECREATE);
    launch(
        cluster,
        "StatefulSet",
        "unasked/db",
        2,
        "spec: {podManagementPolicy: Parallel}",
    );
    add_node(cluster, "new-1", 4);
    cluster
        .kubectl(
            "label namespace unasked pod-security.kubernetes.io/enforce=restricted",
            "",
        )
        .ok();
    until_eq(
        || cluster.api.dry_run(&pod("unasked", "probe", "")).code,
        403,
    );
    let _controller = cluster.controller("--jobs drain");
    declare(cluster, "state: Drained, drain: {timeoutSeconds: 4}");
    await_drained(
        cluster,
        "TimedOut",
        &["violates PodSecurity", "has not made a pod that is missing"],
    );
    assert_eq!(left_behind(cluster, "unasked"), ["db", "web"]);
}

pub fn pods_that_share_a_disk_stay(cluster: &Cluster) {
    cluster.api.namespace("sharing", "");
    cluster.api.apply(&volume(
        "sharing",
        "data",
        "csi: {driver: disks.example.com, volumeHandle: data}",
    ));
    for app in ["writer", "reader"] {
        cluster.launch("Deployment", "sharing", app, 1, &mounting("data"));
    }
    add_node(cluster, "new-1", 4);
    add_node(cluster, "new-2", 4);
    let allowed = plan(cluster, "--downtime Allow");
    assert_has(
        text(&allowed["downtime"][0]["reason"]),
        &["may never start"],
    );
    cluster
        .berth("pool drain old --yes")
        .expect(1, &["shares the volume data", "--downtime Allow"]);
    assert_eq!(left_behind(cluster, "sharing"), ["reader", "writer"]);
}

pub fn a_plan_with_a_blocker_says_all(cluster: &Cluster) {
    cluster.api.namespace("blocked", "");
    launch(cluster, "StatefulSet", "blocked/db", 1, "");
    protect(cluster, "blocked", "db", "maxUnavailable: 0", 1);
    cluster.launch(
        "StatefulSet",
        "blocked",
        "cache",
        1,
        "volumes: [{name: v, emptyDir: {}}]",
    );
    launch(
        cluster,
        "Job",
        "blocked/report",
        1,
        "spec: {backoffLimit: 1}",
    );
    add_node(cluster, "new-1", 4);
    let plan = plan(cluster, "");
    assert_eq!(each(items(&plan["downtime"]), "/name"), ["cache", "db"]);
    assert_has(
        text(&plan["warnings"][0]),
        &["Job blocked/report", "last retry"],
    );
    let refused = cluster.berth("pool drain old --yes").expect(1, &[]);
    assert!(!refused.stdout.contains("never"), "{refused:?}");
    let last = refused.stderr.lines().last().unwrap();
    assert!(last.find("--wait-for-budgets").unwrap() < last.find("--delete-after").unwrap());
}

/// What `kubectl drain` needs, with lists of the budgets and the pools.
const FEW_RIGHTS: &str = "{apiGroups: [''], resources: [nodes], verbs: [get, list, patch]}, \
    {apiGroups: [''], resources: [pods], verbs: [list]}, {apiGroups: [''], resources: [pods/eviction], verbs: [create]}, \
    {apiGroups: [apps, policy], resources: [daemonsets, poddisruptionbudgets], verbs: [list]}";

pub fn few_rights_and_another_scheduler_strand_nobody(cluster: &Cluster) {
    cluster.api.namespace("humble", "");
    launch(cluster, "Deployment", "humble/web", 3, "");
    launch(cluster, "StatefulSet", "humble/db", 1, "");
    add_node(cluster, "new-1", 4);
    cluster.api.grant("", "few-rights", FEW_RIGHTS);
    let drain = "pool drain -l pool=old --yes --as tenant";
    until_eq(|| cluster.berth(&format!("{drain} --dry-run")).code, 0);
    let readiness = Readiness::watch(&cluster.api, &[("web", 3)]);
    let ran = cluster.berth(drain).expect(1, &["admission was not asked"]);
    assert_has(
        &ran.stdout,
        &["humble/db-0", "you may not list", "--when-no-room Evict"],
    );
    assert_eq!(left_behind(cluster, "humble"), ["db"]);
    assert!(readiness.fewest("web") >= 1);
    cluster.berth(&format!("{drain} --when-no-room Evict")).ok();
    cluster
        .kubectl("delete clusterrolebinding few-rights", "")
        .ok();

    // The test's scheduler binds its pod by hand.
    cluster.api.create(&workload(
        "Deployment",
        "humble",
        "batch",
        1,
        "spec: {schedulerName: other}",
    ));
    let bind_to = |node: &str| {
        let is_unbound = |pod: &Value| pod["spec"]["nodeName"].is_null();
        let unbound = || {
            cluster
                .api
                .pods_of("humble", "batch")
                .into_iter()
                .find(is_unbound)
        };
        let pod = until(unbound, Option::is_some).unwrap();
        let binding =
            json!({"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node}});
        cluster
            .api
            .call("POST", &format!("{}/binding", api::path(&pod)), &binding)
            .json();
    };
    bind_to("old-1");
    let readiness = Readiness::watch(&cluster.api, &[("batch", 1)]);
    let mut drain = cluster.background("pool drain old --yes");
    bind_to("new-1");
    assert_eq!(drain.exit_code(), Some(0), "{}", drain.log());
    assert_eq!(readiness.fewest("batch"), 1);
}

/// On a control plane with OwnerReferencesPermissionEnforcement, as OpenShift's has.
pub fn a_surge_that_would_be_refused_is_known_beforehand(cluster: &Cluster) {
    cluster.api.namespace("enforced", "");
    launch(cluster, "Deployment", "enforced/web", 1, "");
    add_node(cluster, "new-1", 4);
    let reads = "{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}";
    let patches = "{apiGroups: [''], resources: [pods], verbs: [patch]}";
    cluster.api.grant(
        "",
        "no-delete",
        &format!("{FEW_RIGHTS}, {reads}, {patches}"),
    );
    let plan = until(
        || plan(cluster, "--as tenant"),
        |plan| !items(&plan["noSurge"]).is_empty(),
    );
    assert_has(
        text(&plan["noSurge"][0]["reason"]),
        &["you may not surge", "delete"],
    );
    assert_eq!(each(items(&plan["downtime"]), "/name"), ["web"]);
    cluster.berth("pool drain old --yes --as tenant").ok();
}

pub fn a_right_that_is_withdrawn_is_named(cluster: &Cluster) {
    cluster.api.namespace("withdrawn", "");
    launch(cluster, "Deployment", "withdrawn/web", 2, RECREATE);
    add_silent_node(cluster);
    let relay = Relay::start(cluster, "admin");
    let started = Instant::now();
    let mut drain = cluster.background(&format!("pool drain old --yes {}", relay.flag));
    drain.await_log("waiting to evict");
    relay.set(Fault::Forbid("/resourcequotas?"));
    drain.await_log("give back the right to list and watch resourcequotas");
    cluster.nodes.revive("new-1");
    relay.set(Fault::None);
    assert_eq!(drain.exit_code(), Some(0), "{}", drain.log());
    let dry_runs = relay.count(started, &["POST", "/withdrawn/pods?", "dryRun"]);
    assert_eq!(dry_runs, 1);
}

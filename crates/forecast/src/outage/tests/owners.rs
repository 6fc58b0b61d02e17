//! What each kind of owner does, and workloads that are down already.

use super::*;

fn pod_under(version: &str, kind: &str, spec: &str) -> Value {
    let owner = format!("{{apiVersion: {version}, kind: {kind}, name: db, controller: true}}");
    merged(
        pod_of("db", "db-1", "a", spec),
        &format!("metadata: {{ownerReferences: [{owner}]}}"),
    )
}

#[test]
fn an_owner_is_known_by_its_group_and_kind() {
    for (version, kind, expected, is_gated) in [
        (
            "apps.kruise.io/v1alpha1",
            "CloneSet",
            Some("Replaced 340-368"),
            true,
        ),
        (
            "apps.kruise.io/v1beta1",
            "StatefulSet",
            Some("NeedsFencing"),
            true,
        ),
        (
            "postgresql.cnpg.io/v1",
            "Cluster",
            Some("NeedsFencing"),
            true,
        ),
        (
            "batch.volcano.sh/v1alpha1",
            "Job",
            Some("NeedsFencing"),
            false,
        ),
        ("tekton.dev/v1", "TaskRun", Some("NotReplaced"), false),
        ("longhorn.io/v1beta2", "InstanceManager", None, false),
        ("example.com/v1", "Cluster", Some("Unknown"), true),
        ("example.com/v1", "StatefulSet", Some("Unknown"), true),
        ("example.com/v1", "Job", Some("Unknown"), true),
    ] {
        let failure = forecast_of_a(&[pod_under(version, kind, "")], DEFAULTS);
        let found = failure.workloads.first().map(brief);
        assert_eq!(
            (found.as_deref(), failure.longest_outage().is_some()),
            (expected, is_gated),
            "{version} {kind}"
        );
    }
}

#[test]
fn an_unknown_owner_is_named_with_its_group_and_with_what_is_certain() {
    let claim = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
    let only_a = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: \
                  [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}";
    let mut objects = Vec::from(bound_volume("data", only_a));
    objects.push(pod_under("example.com/v1", "Cluster", claim));
    let failure = forecast_of_a(&objects, DEFAULTS);
    let db = workload(&failure, "db");
    assert_eq!(
        (&*db.workload.kind, db.outcome),
        ("Cluster", Outcome::Unknown)
    );
    for name in ["Cluster.example.com", "PVC data"] {
        assert!(db.cause.contains(name), "{}", db.cause);
    }
}

#[test]
fn a_rollouts_replica_sets_are_one_workload() {
    let mut objects = Vec::new();
    for (hash, node, replicas) in [("new", "a", 1), ("old", "b", 2), ("old", "b", 2)] {
        let labels =
            format!("labels: {{pod-template-hash: null, rollouts-pod-template-hash: {hash}}}");
        let pod = merged(
            pod(&owned_by("ReplicaSet", &format!("web-{hash}"))),
            &format!("metadata: {{{labels}}}, spec: {{nodeName: {node}}}"),
        );
        let set = merged(
            map("kind: ReplicaSet"),
            &format!(
                "metadata: {{name: web-{hash}, namespace: shop, {labels}, annotations: {{berth.dev/min-ready: 100%}}, \
             ownerReferences: [{{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web, controller: true}}]}}, \
             spec: {{replicas: {replicas}}}"
            ),
        );
        objects.extend([pod, set]);
    }
    let failure = forecast_of_a(&objects, DEFAULTS);
    let web = workload(&failure, "web");
    assert_eq!(
        (&*web.workload.kind, web.pods, web.pods_lost, web.down),
        ("Rollout", 3, 1, true)
    );
    objects.retain(|object| object["kind"] == "Pod");
    assert!(!workload(&forecast_of_a(&objects, DEFAULTS), "web").down);
}

#[test]
fn a_workload_is_counted_against_what_its_owner_wants() {
    let set = |replicas: u8| {
        map(&format!(
            "kind: StatefulSet, metadata: {{name: db, namespace: shop}}, spec: {{replicas: {replicas}}}"
        ))
    };
    let db = |fields: &str| merged(pod_under("apps/v1", "StatefulSet", ""), fields);
    let stuck = db("metadata: {name: db-0, deletionTimestamp: '2030-01-01T11:00:00Z'}");
    for (name, objects, is_down, is_lost) in [
        ("no pod", vec![set(1)], true, false),
        ("scaled to 0", vec![set(0)], false, false),
        (
            "stuck on a dead node",
            vec![set(1), stuck.clone()],
            true,
            true,
        ),
        (
            "the same, with no owner read",
            vec![stuck.clone()],
            true,
            true,
        ),
        ("stuck, and not wanted", vec![set(0), stuck], false, false),
        (
            "not ready",
            vec![set(1), db("spec: {nodeName: b}, status: {conditions: []}")],
            true,
            false,
        ),
        (
            "ready",
            vec![set(1), db("spec: {nodeName: b}")],
            false,
            false,
        ),
    ] {
        let nodes = vec![
            node("a", "one", "status: {conditions: []}"),
            node("b", "two", ""),
        ];
        let (objects, rules) = ([nodes, objects].concat(), Rules::default());
        let health = snapshot(&objects, &rules).health();
        let found = (
            health.values().any(|health| health.is_down()),
            forecast(&objects, &rules, DEFAULTS).workloads.len() == 1,
        );
        assert_eq!(found, (is_down, is_lost), "{name}");
    }
}

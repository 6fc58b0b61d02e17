//! What Flux makes of a pool's status. The API server's own CEL evaluates the example's expressions.

use super::errors::{dry_patch, refuse};
use super::*;

pub fn flux_waits_for_the_conditions(cluster: &Cluster) {
    let observed = || {
        let pool = cluster.api.get(OLD);
        pool["status"]["observedGeneration"] == pool["metadata"]["generation"]
    };
    until_eq(observed, true);
    declare(cluster, "taints: [{key: a, effect: NoSchedule}]");
    until_eq(observed, true);

    // A policy's message says which expression holds, in Flux's order. Flux has the top fields as variables.
    let example =
        yaml(&std::fs::read_to_string(format!("{ROOT}/examples/flux/kustomization.yaml")).unwrap());
    let check = &example["spec"]["healthCheckExprs"][0];
    let health = format!(
        "[object.metadata].map(metadata, [object.spec].map(spec, [object.status].map(status, \
         ({}) ? 'Failed' : ({}) ? 'Current' : 'InProgress')[0])[0])[0]",
        text(&check["failed"]),
        text(&check["current"])
    );
    let status_path = format!("{OLD}/status");
    refuse(
        cluster,
        "berth.dev",
        "berthpools/status",
        "request.dryRun",
        || dry_patch(cluster, &status_path, "status: {nodes: 99}"),
    );
    cluster.api.patch(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/refuse",
        &json!([{"op": "add", "path": "/spec/validations/0/messageExpression", "value": format!("'health: ' + {health}")}]).to_string(),
    );
    let reserved = "taints: [{key: a, effect: NoSchedule}], reservedFor: {namespaces: [a]}";
    for (spec, (kind, holds, reason, age), expected) in [
        ("", ("HasNodes", "False", "NoNodes", 0), "Current"),
        ("", ("Ready", "False", "Invalid", 0), "Failed"),
        ("", ("Ready", "True", "Accepted", 1), "InProgress"),
        (
            "state: Cordoned",
            ("Drained", "False", "Cordoned", 0),
            "Current",
        ),
        (
            "state: Drained",
            ("HasNodes", "True", "NodesFound", 0),
            "InProgress",
        ),
        (
            "state: Drained",
            ("Drained", "True", "Drained", 1),
            "InProgress",
        ),
        (
            "state: Drained",
            ("Drained", "False", "InProgress", 0),
            "InProgress",
        ),
        (
            "state: Drained",
            ("Drained", "False", "NoRoom", 0),
            "InProgress",
        ),
        (
            "state: Drained",
            ("Drained", "False", "Blocked", 0),
            "Failed",
        ),
        (
            "state: Drained",
            ("Drained", "True", "Drained", 0),
            "Current",
        ),
        (
            reserved,
            ("HasNodes", "True", "NodesFound", 0),
            "InProgress",
        ),
        (reserved, ("Reserved", "False", "Audit", 0), "Current"),
        (reserved, ("Reserved", "False", "Rejected", 0), "Failed"),
    ] {
        declare(cluster, spec);
        let generation = cluster.api.get(OLD)["metadata"]["generation"]
            .as_i64()
            .unwrap();
        let mut conditions = vec![
            json!({"type": kind, "status": holds, "reason": reason, "observedGeneration": generation - age}),
        ];
        if kind != "Ready" {
            conditions.push(json!({"type": "Ready", "status": "True", "reason": "Accepted", "observedGeneration": generation}));
        }
        let patch = json!({"status": {"conditions": conditions}});
        let message = || {
            cluster
                .api
                .call("PATCH", &format!("{status_path}?dryRun=All"), &patch)
                .body
        };
        let said = until(message, |said| said.contains("health: "));
        assert!(
            said.contains(&format!("health: {expected}")),
            "{spec} with {reason}: {said}"
        );
    }
}

use berth_admission::decide::Rules;
use berth_admission::decide::update_in_place;
use berth_admission::fixtures::{
    asking, merged, node, node_object, now, owned_by, parsed, pod, resources, viewed,
};
use berth_scheduler::fixtures::snapshot;
use berth_scheduler::{Replacement, Strategy};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde_json::Value;

use super::*;

const POOL: &str = "nodeSelector: {pool: infra}";
const WAIT_60: &str = "defaults: {notReadySeconds: 60, unreachableSeconds: 60}";
const WAIT_20: &str = "defaults: {notReadySeconds: 20, unreachableSeconds: 20}";
const IN_POOL: &str = "defaults: {pool: infra}";

fn rules(policy: &str) -> Rules {
    Rules {
        set: resources(policy, POOL),
        ..Rules::default()
    }
}

/// The pod as the webhook admits it under `policy`.
fn admitted(policy: &str, fields: &str) -> Value {
    let mut pod = pod(fields);
    let patch = viewed(&pod, |view| {
        rules(policy).afresh(view, |decision, _| decision.patch())
    });
    patch.apply_to(&mut pod).unwrap();
    pod
}

fn own_wait(seconds: u32) -> String {
    let entry = "key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute";
    format!("spec: {{tolerations: [{{{entry}, tolerationSeconds: {seconds}}}]}}")
}

#[test]
fn a_pods_sync_state_and_its_patch() {
    use SyncState::*;
    let both = "defaults: {unreachableSeconds: 20, pool: infra}";
    let elsewhere = "namespaces: [other], defaults: {notReadySeconds: 60}";
    let keep = "defaults: {unreachableSeconds: 60}";
    let deny = "defaults: {unreachableSeconds: 60, onConflict: {failover: Deny}}";
    let overriding = "defaults: {unreachableSeconds: 30, onConflict: {failover: Override}}";
    let forced_in = "defaults: {pool: infra, onConflict: {placement: Override}}";
    let pinned = "spec: {nodeSelector: {kubernetes.io/hostname: a}}";
    for (name, pod, policy, sync_state, remedy) in [
        (
            "a refusal takes nothing back",
            admitted(overriding, &own_wait(6000)),
            deny,
            Refused,
            "",
        ),
        (
            "a pinned pod keeps the selector that it runs with",
            admitted(forced_in, pinned),
            IN_POOL,
            InSync,
            "",
        ),
        ("no policy covers it", pod(""), elsewhere, OutOfScope, ""),
        (
            "a DaemonSet's pod",
            pod(&owned_by("DaemonSet", "d")),
            WAIT_60,
            Exempt,
            "",
        ),
        (
            "as the policy says",
            admitted(WAIT_60, ""),
            WAIT_60,
            InSync,
            "",
        ),
        (
            "the author's wait stands",
            pod(&own_wait(900)),
            keep,
            InSync,
            "",
        ),
        ("never changed", pod(""), WAIT_60, Missed, "patch"),
        (
            "an older wait",
            admitted(WAIT_60, ""),
            WAIT_20,
            Outdated,
            "patch",
        ),
        ("never placed", pod(""), IN_POOL, Missed, "restart"),
        (
            "never placed, and synced since",
            synced(both),
            both,
            Missed,
            "restart",
        ),
        (
            "placed no longer",
            admitted(IN_POOL, ""),
            WAIT_60,
            Outdated,
            "patch restart",
        ),
        (
            "the author's wait is denied",
            pod(&own_wait(900)),
            deny,
            Refused,
            "",
        ),
    ] {
        let rules = rules(policy);
        let mut collector = WorkloadCollector::new(&rules);
        viewed(&pod, |view| collector.add(view));
        let row = collector.into_rows().remove(0);
        assert_eq!(row.state, sync_state, "{name}");
        assert_eq!(row.needs_restart, remedy.contains("restart"), "{name}");
        let pod_patch = viewed(&pod, |view| PodPatch::of(view, &rules, &[]));
        assert_eq!(pod_patch.is_some(), remedy.contains("patch"), "{name}");
    }
}

fn synced(policy: &str) -> Value {
    let mut running = pod("");
    let patch = viewed(&running, |view| {
        rules(policy).afresh(view, |decision, _| update_in_place(decision).patch)
    });
    assert!(!patch.is_empty());
    patch.apply_to(&mut running).unwrap();
    running
}

#[test]
fn a_workload_has_the_worst_standing_and_the_longest_wait_of_its_live_pods() {
    let rules = rules(WAIT_60);
    let mut collector = WorkloadCollector::new(&rules);
    for pod in [
        pod(""),
        admitted(WAIT_60, ""),
        pod("status: {phase: Succeeded}"),
    ] {
        viewed(&pod, |view| collector.add(view));
    }
    let row = collector.into_rows().remove(0);
    assert_eq!(row.title(), "Deployment shop/web");
    assert_eq!(
        (row.state, row.pods, row.pods_out_of_sync),
        (SyncState::Missed, 2, 1)
    );
    assert_eq!(row.longest_wait().to_string(), "300s");
}

#[test]
fn which_findings_a_pod_gives() {
    let stateful = owned_by("StatefulSet", "db");
    let leaving = merged(
        pod(&stateful),
        "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}",
    );
    let audit = "mode: Audit, defaults: {notReadySeconds: 5}";
    let component = "components: [{name: db, notReadySeconds: 5}]";
    for (name, pod, policy, expected) in [
        ("all is well", admitted(WAIT_60, ""), WAIT_60, ""),
        ("missed", pod(""), WAIT_60, "missed"),
        ("outdated", admitted(WAIT_60, ""), WAIT_20, "outdated"),
        (
            "an empty pool",
            admitted(
                IN_POOL,
                "spec: {nodeName: null}, status: {conditions: [{type: PodScheduled, reason: Unschedulable}]}",
            ),
            IN_POOL,
            "pending noNode",
        ),
        (
            "a preview of an empty pool",
            pod(""),
            IN_POOL,
            "noNode missed",
        ),
        (
            "another scheduler",
            admitted(WAIT_60, "spec: {schedulerName: x}"),
            WAIT_60,
            "unknown",
        ),
        (
            "a misspelt pool",
            pod(""),
            "defaults: {pool: inrfa}",
            "missingPool",
        ),
        ("an Audit policy", pod(""), audit, "audit"),
        (
            "the author's wait",
            admitted(WAIT_60, &own_wait(900)),
            WAIT_60,
            "authorsValue",
        ),
        (
            "a wildcard",
            pod("spec: {tolerations: [{operator: Exists}]}"),
            WAIT_60,
            "never",
        ),
        ("an unused component", pod(""), component, "unusedComponent"),
        (
            "a StatefulSet",
            admitted(WAIT_60, &stateful),
            WAIT_60,
            "statefulSet",
        ),
        ("its pod on a dead node", leaving, WAIT_60, "stuck"),
    ] {
        let rules = rules(policy);
        let state = if expected == "stuck" {
            "status: {conditions: []}"
        } else {
            ""
        };
        let mut snapshot = snapshot(&[node_object("a", state), pod.clone()], &rules);
        let mut collector = WorkloadCollector::new(&rules);
        viewed(&pod, |view| collector.add(view));
        add_predictions(&mut collector, &mut snapshot);
        let mut found = node_findings(&snapshot, None, now());
        found.extend(findings(&collector, None));
        let kinds: Vec<_> = found.iter().map(|found| found.kind).collect();
        assert_eq!(kinds.join(" "), expected, "{name}");
    }
}

#[test]
fn a_new_wait_comes_too_late_once_the_node_is_tainted() {
    let tainted = "spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}";
    for (name, node, expected) in [
        ("a healthy node", node("a", ""), None),
        ("another node is down", node("b", tainted), None),
        ("its own node is down", node("a", tainted), Some("a")),
    ] {
        let pod_patch = viewed(&pod(""), |view| {
            PodPatch::of(view, &rules(WAIT_60), &[node])
        })
        .unwrap();
        assert_eq!(pod_patch.counting_down_on.as_deref(), expected, "{name}");
    }
}

#[test]
fn a_toleration_without_end_is_never_too_late() {
    let taints = "taints: [{key: infra, effect: NoExecute}]";
    let rules = Rules {
        set: resources(IN_POOL, &format!("{POOL}, {taints}")),
        ..Rules::default()
    };
    let tainted = node("a", &format!("spec: {{{taints}}}"));
    let pod_patch = viewed(&pod(""), |view| PodPatch::of(view, &rules, &[tainted])).unwrap();
    assert_eq!(pod_patch.counting_down_on, None);
}

#[test]
fn only_a_lack_of_capacity_can_be_overridden() {
    let fits = "spec: {containers: [{name: main}]}";
    let too_large = &format!("spec: {{{}}}", asking("5"));
    let homeless = "spec: {nodeSelector: {pool: none}}";
    for (name, next, despite_no_room, expected) in [
        ("it fits", fits, false, "goes"),
        ("no room", too_large, false, "refused"),
        ("no room, overridden", too_large, true, "warned"),
        ("no node", homeless, false, "refused"),
        ("no node, overridden", homeless, true, "refused"),
    ] {
        let mut snapshot = snapshot(&[node_object("a", ""), pod("")], &Rules::default());
        let pods: Vec<_> = snapshot.pods().map(|(id, _)| id).collect();
        let next = merged(pod(next), "spec: {nodeName: null}");
        let next = Replacement::admitted(&next.to_string()).unwrap();
        let strategy = Strategy::Rolling { unavailable: 0 };
        let found =
            match dry_run_pod::rehearse(&mut snapshot, &pods, &next, strategy, despite_no_room) {
                Ok(None) => "goes",
                Ok(Some(_)) => "warned",
                Err(_) => "refused",
            };
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn the_manifest_owns_the_tolerations_again() {
    let entry = |manager: &str, field: &str| -> ManagedFieldsEntry {
        parsed(&format!(
            "manager: {manager}, operation: Apply, fieldsV1: {{'f:spec': {{'f:{field}': {{}}}}}}"
        ))
    };
    let before = [entry("author", "tolerations")];
    let now = [
        entry("author", "containers"),
        entry("berth", "tolerations"),
        entry("kubelet", "x"),
    ];
    let expected = [entry("author", "tolerations"), entry("kubelet", "x")];
    assert_eq!(field_ownership::restored(&before, &now), expected);
}

#[test]
fn an_eviction_counts_down_from_the_taint() {
    let tainted = "spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: '2030-01-01T11:59:00Z'}]}";
    let snapshot = snapshot(&[node_object("a", tainted), pod("")], &Rules::default());
    let message = node_findings(&snapshot, None, now()).remove(0).message;
    assert_eq!(message, "evictions are counting down: shop/web-1 in 240s");
    assert!(node_findings(&snapshot, Some("other"), now()).is_empty());
}

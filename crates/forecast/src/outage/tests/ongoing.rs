//! Each stage of a failure that is going on. It is 12:00:00, and `a` was marked at 11:59:00.

use berth_admission::fixtures::now;

use super::*;

const TAINT: &str =
    "{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: '2030-01-01T11:59:10Z'}";
const CLAIM: &str = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
const UNSCHEDULABLE: &str = "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: m}]}";

#[test]
fn the_stage_the_time_left_and_the_command() {
    let fenced = &format!("{TAINT}, {{key: node.kubernetes.io/out-of-service, effect: NoExecute}}");
    let old = |spec: &str| {
        merged(
            pod_of("web", "old", "a", spec),
            "metadata: {deletionTimestamp: '2030-01-01T11:59:59Z'}",
        )
    };
    let new = |node: &str, spec: &str| {
        merged(pod_of("web", "new", node, spec), "status: {conditions: []}")
    };
    let stateful = merged(old(""), &owned_by("StatefulSet", "web"))
        .to_string()
        .replace("\"pod-template-hash\"", "\"other\"");
    let stateful: Value = stateful.parse().unwrap();
    let disk = |pods: [Value; 2]| {
        [
            bound_volume("data", "csi: {driver: d, volumeHandle: h}"),
            pods,
        ]
        .concat()
    };
    for (name, status, taints, objects, expected) in [
        (
            "queued",
            "Unknown",
            "",
            vec![pod("")],
            "WaitingForTaint, Replaced 300-318, kubectl delete",
        ),
        (
            "tainted",
            "Unknown",
            TAINT,
            vec![pod("")],
            "CountingDown, Replaced 239-254, kubectl delete",
        ),
        (
            "a StatefulSet",
            "Unknown",
            TAINT,
            vec![stateful.clone()],
            "Terminating, NeedsFencing, berth fence",
        ),
        (
            "fenced",
            "Unknown",
            fenced,
            vec![stateful.clone()],
            "Terminating, Replaced 0-28, kubectl describe",
        ),
        (
            "a kubelet that reports",
            "False",
            TAINT,
            vec![stateful],
            "Terminating, Unknown, kubectl describe",
        ),
        (
            "no room",
            "Unknown",
            TAINT,
            vec![old(""), new("", &asking("5"))],
            "Pending, NoRoom, kubectl describe",
        ),
        (
            "starting",
            "Unknown",
            TAINT,
            vec![old(""), new("b", "")],
            "Starting, Replaced 0-0, kubectl describe",
        ),
        (
            "a volume",
            "Unknown",
            TAINT,
            disk([old(CLAIM), new("b", CLAIM)]),
            "WaitingForVolume, NeedsFencing, berth fence",
        ),
        (
            "once it is fenced",
            "Unknown",
            fenced,
            disk([old(CLAIM), new("b", CLAIM)]),
            "WaitingForVolume, Replaced 0-40, kubectl describe",
        ),
        (
            "a taint that evicts nothing",
            "Unknown",
            &format!("{TAINT}, {{key: node.kubernetes.io/out-of-service, effect: NoSchedule}}"),
            disk([old(CLAIM), new("b", CLAIM)]),
            "WaitingForVolume, NeedsFencing, berth fence",
        ),
        (
            "overdue",
            "Unknown",
            TAINT,
            vec![pod(
                "spec: {tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 10}]}",
            )],
            "CountingDown, NeverEvicted, kubectl delete",
        ),
        (
            "back",
            "Unknown",
            TAINT,
            vec![old(""), pod_of("web", "new", "b", "")],
            "",
        ),
    ] {
        let dead = format!(
            "spec: {{taints: [{taints}]}}, status: {{conditions: [{{type: Ready, status: '{status}', lastTransitionTime: '2030-01-01T11:59:00Z'}}]}}"
        );
        let (nodes, rules) = (
            vec![node("a", "one", &dead), node("b", "one", "")],
            Rules::default(),
        );
        let snapshot = snapshot(&[nodes, objects].concat(), &rules);
        let scenario = Scenario::ongoing(&snapshot, now());
        let failure =
            Forecaster::new(snapshot, &rules, DEFAULTS, SyncedWaits::default()).forecast(&scenario);
        let found = failure.workloads.first().map(|web| {
            let command: Vec<&str> = web.command.as_ref().unwrap().split(' ').take(2).collect();
            format!(
                "{:?}, {}, {}",
                web.stage.unwrap(),
                brief(web),
                command.join(" ")
            )
        });
        assert_eq!(found.unwrap_or_default(), expected, "{name}");
    }
}

#[test]
fn a_fence_is_offered_though_the_cloud_would_delete_the_node() {
    let dead = format!(
        "spec: {{taints: [{TAINT}]}}, status: {{conditions: [{{type: Ready, status: Unknown, lastTransitionTime: '2030-01-01T11:59:00Z'}}]}}"
    );
    let stateful = merged(pod(""), &owned_by("StatefulSet", "web"));
    let objects = [node("a", "one", &dead), node("b", "one", ""), stateful];
    let rules = Rules::default();
    let snapshot = snapshot(&objects, &rules);
    let scenario = Scenario::ongoing(&snapshot, now());
    let timing = Timing {
        nodes_deleted_after_seconds: Some(300),
        ..DEFAULTS
    };
    let failure =
        Forecaster::new(snapshot, &rules, timing, SyncedWaits::default()).forecast(&scenario);
    let web = &failure.workloads[0];
    assert_eq!(web.outcome, Outcome::Replaced);
    assert_eq!(web.command.as_deref(), Some("berth fence a"));
}

#[test]
fn a_pending_replacement_keeps_its_fix_once_the_old_pod_is_gone() {
    let dead =
        "metadata: {labels: {own: 'yes'}}, status: {conditions: [{type: Ready, status: Unknown}]}";
    let in_zone = "nodeSelector: {topology.kubernetes.io/zone: one}";
    for (name, spec, has_a_ready_pod, expected) in [
        (
            "down",
            "nodeSelector: {own: 'yes'}",
            false,
            Some(vec![FixKind::AddNode]),
        ),
        (
            "held to the dead zone",
            in_zone,
            false,
            Some(vec![FixKind::WidenSelector]),
        ),
        (
            "short of pods",
            &asking("5"),
            true,
            Some(vec![FixKind::AddCapacity]),
        ),
        (
            "short for another reason",
            "nodeSelector: {own: other}",
            true,
            Some(Vec::new()),
        ),
    ] {
        let mut objects = vec![
            node("a", "one", dead),
            node("b", "two", ""),
            merged(pod_of("web", "new", "", spec), UNSCHEDULABLE),
        ];
        objects.extend(has_a_ready_pod.then(|| pod_of("web", "ready", "b", "")));
        let rules = Rules::default();
        let snapshot = snapshot(&objects, &rules);
        let scenario = Scenario::ongoing(&snapshot, now());
        let failure =
            Forecaster::new(snapshot, &rules, DEFAULTS, SyncedWaits::default()).forecast(&scenario);
        let fixes = failure
            .workloads
            .first()
            .map(|web| Vec::from_iter(web.fixes.iter().map(|fix| fix.kind)));
        assert_eq!(fixes, expected, "{name}");
    }
}

#[test]
fn a_workload_that_is_short_of_pods_is_listed_when_every_node_is_ready() {
    for (name, replicas, is_listed) in [("short", 2, true), ("a rollout's extra pod", 1, false)] {
        let objects = [
            node("b", "two", ""),
            map(&format!(
                "kind: Deployment, metadata: {{name: web, namespace: shop}}, spec: {{replicas: {replicas}}}"
            )),
            pod_of("web", "ready", "b", ""),
            merged(pod_of("web", "new", "", &asking("5")), UNSCHEDULABLE),
        ];
        let rules = Rules::default();
        let snapshot = snapshot(&objects, &rules);
        let scenario = Scenario::ongoing(&snapshot, now());
        let failure =
            Forecaster::new(snapshot, &rules, DEFAULTS, SyncedWaits::default()).forecast(&scenario);
        let stage = failure.workloads.first().and_then(|web| web.stage);
        assert_eq!(stage, is_listed.then_some(Stage::Pending), "{name}");
    }
}

#[test]
fn a_pod_that_was_pending_before_the_failure_is_set_apart() {
    let dead = "status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: '2030-01-01T11:59:00Z'}]}";
    for (since, is_older) in [("11:00:00", true), ("11:59:30", false)] {
        let mut pending = merged(pod_of("web", "new", "", &asking("5")), UNSCHEDULABLE);
        pending["status"]["conditions"][0]["lastTransitionTime"] =
            format!("2030-01-01T{since}Z").into();
        let rules = Rules::default();
        let snapshot = snapshot(
            &[node("a", "one", dead), node("b", "two", ""), pending],
            &rules,
        );
        let scenario = Scenario::ongoing(&snapshot, now());
        let failure =
            Forecaster::new(snapshot, &rules, DEFAULTS, SyncedWaits::default()).forecast(&scenario);
        assert_eq!(failure.workloads[0].predates_failure, is_older);
    }
}

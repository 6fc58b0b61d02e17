//! The arithmetic of a failure. tests/cluster/forecast holds it to real controllers.

mod chain;
mod ongoing;
mod owners;
mod settings;
mod webhooks;

use berth_admission::decide::Rules;
use berth_admission::fixtures::{
    asking, bound_volume, map, merged, node_object, owned_by, parsed, pod, pod_of,
};
use berth_scheduler::fixtures::snapshot;
use serde_json::Value;

use super::*;

const DEFAULTS: Timing = Timing {
    node_monitor_grace_period_seconds: 50,
    node_monitor_period_seconds: 5,
    node_eviction_rate: 0.1,
    nodes_deleted_after_seconds: None,
    nodes_added_after_seconds: None,
    kube_api_qps: 20.0,
    nodes_fenced_after_seconds: None,
    fast_eviction: false,
    early_replacement: false,
    large_cluster_size_threshold: None,
};

fn node(name: &str, zone: &str, fields: &str) -> Value {
    merged(
        node_object(name, fields),
        &format!("metadata: {{labels: {{topology.kubernetes.io/zone: {zone}}}}}"),
    )
}

/// The nodes whose names begin with `a` die.
fn forecast(objects: &[Value], rules: &Rules, timing: Timing) -> FailureReport {
    let snapshot = snapshot(objects, rules);
    let dead = snapshot
        .node_infos()
        .filter(|(_, node_info)| node_info.node.name.starts_with('a'));
    let scenario = Scenario {
        extent: FailureKind::Selection,
        name: "a".into(),
        now: None,
        node_ids: dead.map(|(id, _)| id).collect(),
    };
    Forecaster::new(snapshot, rules, timing, SyncedWaits::default()).forecast(&scenario)
}

/// `objects` on the nodes `a`, which dies, and `b`.
fn forecast_of_a(objects: &[Value], timing: Timing) -> FailureReport {
    let nodes = [node("a", "one", ""), node("b", "two", "")];
    forecast(&[&nodes, objects].concat(), &Rules::default(), timing)
}

#[track_caller]
fn workload<'f>(failure: &'f FailureReport, name: &str) -> &'f WorkloadReport {
    let mut workloads = failure.workloads.iter();
    workloads
        .find(|workload| workload.workload.name == name)
        .unwrap()
}

fn brief(workload: &WorkloadReport) -> String {
    match workload.seconds {
        Some(SecondsRange { min, max }) => format!("{:?} {min}-{max}", workload.outcome),
        None => format!("{:?}", workload.outcome),
    }
}

#[test]
fn the_taint_queue_by_how_much_of_a_zone_is_down() {
    for (name, dead, alive, has_other_zone, expected) in [
        ("one node", 1, 4, false, "Replaced 340-368"),
        ("two of three", 2, 1, false, "Replaced 340-378"),
        ("half", 3, 3, false, "Replaced 340-388"),
        ("three of five", 3, 2, true, "NeverEvicted"),
        ("most of a large zone", 30, 21, false, "Replaced 340-3371"),
        ("a whole zone", 30, 0, true, "Replaced 340-671"),
        ("the whole cluster", 2, 0, false, "NeverEvicted"),
    ] {
        let mut objects = vec![pod("spec: {nodeName: a0}")];
        objects.extend((0..dead).map(|index| node(&format!("a{index}"), "one", "")));
        objects.extend((0..alive).map(|index| node(&format!("b{index}"), "one", "")));
        objects.extend(has_other_zone.then(|| node("c", "two", "")));
        assert_eq!(
            brief(&forecast(&objects, &Rules::default(), DEFAULTS).workloads[0]),
            expected,
            "{name}"
        );
    }
}

#[test]
fn what_a_lost_pod_waits_for() {
    let stateful = owned_by("StatefulSet", "db");
    let claim = "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}";
    let disk = |mode: &str| {
        Vec::from(bound_volume(
            "data",
            &format!("accessModes: [{mode}], csi: {{driver: d, volumeHandle: h}}"),
        ))
    };
    let unattached = [
        disk("ReadWriteOnce"),
        vec![map(
            "kind: CSIDriver, metadata: {name: d}, spec: {attachRequired: false}",
        )],
    ]
    .concat();
    let job = |spec: &str| {
        vec![map(&format!(
            "kind: Job, metadata: {{name: j, namespace: shop}}, spec: {{{spec}}}, status: {{failed: 1}}"
        ))]
    };
    let quota = vec![map(
        "kind: ResourceQuota, metadata: {name: q, namespace: shop}, status: {hard: {pods: '1'}, used: {pods: '1'}}",
    )];
    let of_job = owned_by("Job", "j");
    for (name, fields, others, deleted, expected) in [
        ("a StatefulSet", &*stateful, vec![], None, "NeedsFencing"),
        (
            "its Node is deleted",
            &stateful,
            vec![],
            Some(100),
            "Replaced 140-183",
        ),
        (
            "the deletion comes before the wait ends",
            "",
            vec![],
            Some(100),
            "Replaced 140-183",
        ),
        ("and after", "", vec![], Some(900), "Replaced 340-368"),
        ("a disk", claim, disk("ReadWriteOnce"), None, "NeedsFencing"),
        (
            "a disk on a deleted Node",
            claim,
            disk("ReadWriteOnce"),
            Some(100),
            "Replaced 500-555",
        ),
        (
            "a shared volume",
            claim,
            disk("ReadWriteMany"),
            None,
            "Replaced 340-368",
        ),
        (
            "one that is never attached",
            claim,
            unattached,
            None,
            "Replaced 340-368",
        ),
        (
            "a Job backs off",
            &of_job,
            job(""),
            None,
            "Replaced 340-388",
        ),
        (
            "a Job at its limit",
            &of_job,
            job("backoffLimit: 1"),
            None,
            "NotReplaced",
        ),
        (
            "a Job with a failure policy",
            &of_job,
            job("podFailurePolicy: {}"),
            None,
            "NeedsFencing",
        ),
        ("a Job that was not read", &of_job, vec![], None, "Unknown"),
        ("a full quota", "", quota, None, "Replaced 400-1088"),
    ] {
        let objects = [
            vec![node("a", "one", ""), node("b", "one", ""), pod(fields)],
            others,
        ]
        .concat();
        let timing = Timing {
            nodes_deleted_after_seconds: deleted,
            ..DEFAULTS
        };
        assert_eq!(
            brief(&forecast(&objects, &Rules::default(), timing).workloads[0]),
            expected,
            "{name}"
        );
    }
}

#[test]
fn pods_that_compete_for_capacity_are_all_at_risk() {
    let mut objects = vec![
        node("a", "one", ""),
        node("b", "one", ""),
        pod_of("tiny", "tiny", "a", ""),
    ];
    objects.extend(
        (0..40)
            .map(|index| format!("w{index}"))
            .map(|app| pod_of(&app, &app, "a", &asking("101m"))),
    );
    let failure = forecast(&objects, &Rules::default(), DEFAULTS);
    let (tiny, rest) = failure.workloads.split_last().unwrap();
    assert_eq!(
        (&*tiny.workload.name, tiny.outcome),
        ("tiny", Outcome::Replaced)
    );
    for workload in rest {
        assert_eq!(
            workload.outcome,
            Outcome::NoRoom,
            "{}",
            workload.workload.name
        );
        assert!(
            workload.cause.contains("it could be any of"),
            "{}",
            workload.cause
        );
    }
}

#[test]
fn a_small_pod_may_take_a_large_ones_only_node() {
    let objects = [
        node("a", "one", ""),
        node("b", "one", ""),
        node("c", "one", "status: {allocatable: {cpu: '2'}}"),
        pod_of("large", "large", "a", &asking("3")),
        pod_of("small", "small", "a", &asking("2")),
    ];
    let failure = forecast(&objects, &Rules::default(), DEFAULTS);
    let outcomes: Vec<_> = failure
        .workloads
        .iter()
        .map(|workload| (&*workload.workload.name, workload.outcome))
        .collect();
    assert_eq!(
        outcomes,
        [("large", Outcome::NoRoom), ("small", Outcome::Replaced)]
    );
}

#[test]
fn a_workload_is_down_only_with_no_ready_pod_left() {
    for (survivor, down) in [("", false), ("status: {conditions: []}", true)] {
        let objects = [
            node("a", "one", ""),
            node("b", "one", ""),
            pod(""),
            merged(pod_of("web", "web-2", "b", ""), survivor),
        ];
        let web = forecast(&objects, &Rules::default(), DEFAULTS)
            .workloads
            .remove(0);
        assert_eq!(
            (web.pods, web.pods_lost, web.pods_replaced, web.down),
            (2, 1, 1, down)
        );
    }
}

#[test]
fn a_workload_is_down_until_it_has_its_min_ready() {
    for (min_ready, room, down, expected) in [
        ("1", "4", false, "Replaced 340-368"),
        ("majority", "4", true, "Replaced 340-368"),
        ("majority", "2", true, "NoRoom 340-368"),
        ("100%", "2", true, "NoRoom"),
    ] {
        let mut objects = vec![
            node("a", "one", ""),
            node(
                "b",
                "one",
                &format!("status: {{allocatable: {{cpu: '{room}'}}}}"),
            ),
            map(&format!(
                "kind: Deployment, spec: {{replicas: 3}}, \
                 metadata: {{name: web, namespace: shop, annotations: {{berth.dev/min-ready: '{min_ready}'}}}}"
            )),
        ];
        for (name, node) in [("one", "a"), ("two", "a"), ("three", "b")] {
            objects.push(pod_of("web", name, node, &asking("1")));
        }
        let report = forecast(&objects, &Rules::default(), DEFAULTS);
        let found = &report.workloads[0];
        assert_eq!(
            (found.down, &*brief(found)),
            (down, expected),
            "{min_ready} with {room}"
        );
    }
}

#[test]
fn a_workload_that_competes_only_with_itself_is_not_one_of_several() {
    let said = |names: &[&str]| {
        super::cause::of_contest(&Vec::from_iter(names.iter().map(ToString::to_string)))
    };
    assert!(!said(&["shop/a"]).contains("any of"));
    assert!(said(&["shop/a", "shop/b"]).ends_with("any of shop/a, shop/b"));
}

//! Which pods surge, and in what order.

use berth_admission::decide::Rules;
use berth_admission::fixtures::*;
use berth_admission::model::taint::SILENT;
use berth_scheduler::fixtures::snapshot;
use jiff::SignedDuration;
use serde_json::Value;

use crate::silent_node::{Doubt, Findings, Replacer};
use crate::surge::record::{SurgeCause, SurgeRecord};

fn deployment(name: &str, spec: &str) -> Value {
    map(&format!(
        "kind: Deployment, metadata: {{name: {name}, namespace: shop}}, spec: {{template: {{metadata: {{labels: {{app: {name}}}}}}}, {spec}}}"
    ))
}

/// The node `a` has been silent for 20 s, and `b` has room for four. Gives what is done to each pod.
fn step(objects: &[Value], policy: &str) -> Vec<String> {
    let taint = format!(
        "spec: {{taints: [{{key: {SILENT}, effect: NoSchedule, timeAdded: '2030-01-01T11:59:50Z'}}]}}"
    );
    let rules = Rules {
        set: resources(policy, ""),
        ..Rules::default()
    };
    let mut snapshot = snapshot(
        &[&[node_object("a", &taint), node_object("b", "")], objects].concat(),
        &rules,
    );
    let last_renewal = now() - SignedDuration::from_secs(20);
    let findings = Findings {
        doubts: [("a".into(), Doubt::Silent { last_renewal })].into(),
        ..Findings::default()
    };
    let step = Replacer::default().step(&mut snapshot, &findings, |_| true, now());
    let name = |id| &snapshot.pod(id).name;
    let surged = step.surge.iter().map(|id| format!("surge {}", name(*id)));
    let left = step
        .left
        .iter()
        .map(|(id, why)| format!("{} stays: {why}", name(*id)));
    surged
        .chain(left)
        .chain(
            step.set_unready
                .iter()
                .map(|id| format!("unready {}", name(*id))),
        )
        .collect()
}

const EARLY: &str = "defaults: {replaceAfterSeconds: 15}";

#[test]
fn a_pod_surges_unless_that_could_do_harm() {
    let web = |spec: &str| pod_of("web", "web", "a", spec);
    let full = |priority: i32| {
        pod_of(
            "other",
            "other",
            "b",
            &format!("priority: {priority}, {}", asking("4")),
        )
    };
    let important = web(&format!("priority: 9, {}", asking("1")));
    let bound = |time: &str| {
        merged(
            web(""),
            &format!(
                "status: {{conditions: [{{type: PodScheduled, status: 'True', lastTransitionTime: '{time}'}}]}}"
            ),
        )
    };
    let disk = bound_volume(
        "data",
        "accessModes: [ReadWriteOnce], csi: {driver: disk, volumeHandle: data}",
    );
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";
    for (spec, objects, expected) in [
        ("", vec![web("")], "surge web"),
        ("strategy: {type: Recreate}", vec![web("")], "Recreate"),
        (
            "strategy: {rollingUpdate: {maxSurge: 0}}",
            vec![web("")],
            "maxSurge",
        ),
        (
            "",
            vec![web("tolerations: [{operator: Exists}]")],
            "the same node",
        ),
        ("", vec![bound("2030-01-01T11:59:49Z")], "surge web"),
        (
            "",
            vec![bound("2030-01-01T11:59:55Z")],
            "after that was tainted",
        ),
        (
            "",
            [
                &[web(
                    "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]",
                )],
                &disk[..],
            ]
            .concat(),
            "attaches to one node",
        ),
        ("", vec![important.clone(), full(0)], "would preempt"),
        ("", vec![important.clone(), full(-1)], "surge web"),
        ("", vec![important, full(9)], "surge web"),
        ("", vec![web(spread)], "surge web"),
        (
            "replicas: 2",
            vec![web(spread), pod_of("web", "sibling", "b", spread)],
            "topology spread",
        ),
    ] {
        let done = step(&[&[deployment("web", spec)], &objects[..]].concat(), EARLY);
        assert!(done[0].contains(expected), "{expected}: {done:?}");
    }
}

#[test]
fn only_a_pod_with_the_setting_is_touched_and_only_once_it_is_due() {
    let own =
        "metadata: {labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: webhook}}";
    for (policy, fields, count) in [
        (EARLY, "", 1),
        (EARLY, "metadata: {annotations: {berth.dev/skip: surge}}", 0),
        ("defaults: {replaceAfterSeconds: 21}", "", 0),
        ("mode: Audit, defaults: {replaceAfterSeconds: 15}", "", 0),
        ("", own, 1),
    ] {
        let pod = merged(pod_of("web", "web", "a", ""), fields);
        let mut owner = deployment("web", "");
        owner["spec"]["template"]["metadata"]["labels"] = pod["metadata"]["labels"].clone();
        assert_eq!(
            step(&[owner, pod], policy).len(),
            count,
            "{policy} {fields}"
        );
    }
}

#[test]
fn what_a_workload_needs_goes_first_and_the_rest_a_few_at_a_time() {
    let mut objects = vec![
        deployment("many", "replicas: 20"),
        deployment("one", ""),
        deployment("up", "replicas: 2, strategy: {type: Recreate}"),
    ];
    objects.extend((10..30).map(|index| pod_of("many", &format!("many-{index}"), "a", "")));
    objects.push(pod_of("one", "one", "a", "priority: 5"));
    objects.extend([pod_of("up", "up-a", "a", ""), pod_of("up", "up-b", "b", "")]);
    let done = step(&objects, EARLY);
    assert_eq!(done[..3], ["surge one", "surge many-10", "surge many-11"]);
    assert_eq!(done[9..], ["surge many-18", "unready up-a"]);
}

#[test]
fn a_replacement_in_flight_counts_against_the_room() {
    let spec = |priority: i32| format!("priority: {priority}, {}", asking("3"));
    let detached = merged(
        pod_of("first", "first", "a", &spec(0)),
        &owned_by("Deployment", "first"),
    );
    let objects = [
        deployment("first", ""),
        deployment("web", ""),
        detached,
        pod_of("web", "web", "a", &spec(9)),
    ];
    assert_eq!(
        step(&objects, EARLY),
        ["web stays: its replacement would preempt another pod"]
    );
}

#[test]
fn a_record_with_a_cause_is_of_version_2() {
    let stored = r#"{"v":2,"hash":"h","owner":{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-h","uid":"r"},"known":[],"since":1,"cause":"SilentNode"}"#;
    let record = SurgeRecord::parse(stored).unwrap();
    assert_eq!(
        (record.cause, record.encode().as_str()),
        (Some(SurgeCause::SilentNode), stored)
    );
    assert_eq!(SurgeRecord::of(SurgeCause::SilentNode, now()).v, 2);
    assert_eq!(
        SurgeRecord::parse(&stored.replace(r#""v":2"#, r#""v":1"#)),
        None
    );
}

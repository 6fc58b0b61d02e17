use std::collections::HashMap;

use berth_admission::decide::Rules;
use berth_admission::fixtures::*;
use berth_scheduler::fixtures::snapshot;
use proptest::prelude::*;
use serde_json::{Value, from_value, json};

use super::*;
use crate::surge::ending::{Ending, Write};
use crate::surge::reading::Reading;
use crate::surge::record::SurgeRecord;

const MARKS: [&str; 4] = [
    "",
    "spec: {unschedulable: true}",
    "spec: {taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}",
    "spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, value: '1', effect: NoSchedule}]}",
];

fn deployment(spec: &str) -> Value {
    map(&format!(
        "apiVersion: apps/v1, kind: Deployment, metadata: {{name: web, uid: d, namespace: shop}}, spec: {{selector: {{}}, template: {{metadata: {{labels: {{app: web}}}}}}, {spec}}}"
    ))
}

fn member(index: usize, fields: &str) -> Value {
    let mut pod = merged(
        pod_of("web", &format!("p{index}"), &format!("n{index}"), ""),
        fields,
    );
    pod["metadata"]["ownerReferences"][0]["uid"] = "r".into();
    pod
}

/// Each pod has a node of its own, with that mark.
fn reading(spec: &str, min_ready: usize, pods: &[Value], marks: &[&str]) -> Reading {
    let nodes = marks
        .iter()
        .enumerate()
        .map(|(index, mark)| node(&format!("n{index}"), mark));
    Reading {
        deployment: from_value(deployment(spec)).unwrap(),
        pods: from_value(json!(pods)).unwrap(),
        live_nodes: nodes.map(|node| (node.name.clone(), node)).collect(),
        min_ready,
        now: now(),
    }
}

const UNREADY: &str = "status: {conditions: [{type: Ready, status: 'False'}]}";

#[test]
fn a_hold_is_stored_once_and_ends_at_its_deadline() {
    let mut pod = member(0, "");
    let verdict = |pod: &Value, later: i64| {
        let mut reading = reading("", 1, std::slice::from_ref(pod), &MARKS[1..]);
        reading.now += jiff::SignedDuration::from_secs(later);
        judge(&reading, &reading.pods[0], 60)
    };
    let deadline = now().as_second() + 60;
    let Holding::Begin {
        patch,
        detaches: true,
        ..
    } = verdict(&pod, 0)
    else {
        panic!()
    };
    json_patch::merge(&mut pod, &patch);
    assert_eq!(verdict(&pod, 59), Holding::Held { deadline });
    assert_eq!(verdict(&pod, 60), Holding::TimeIsUp);
    // A deadline that no policy could have given.
    assert_eq!(verdict(&pod, -600), Holding::TimeIsUp);

    let record = SurgeRecord::parse(
        pod["metadata"]["annotations"]["berth.dev/surged"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let at = |mark: &str, seconds: i64| {
        ending(
            &record,
            Some(&node("n0", mark)),
            now() + jiff::SignedDuration::from_secs(seconds),
        )
    };
    assert_eq!(
        [at("", 59), at(MARKS[2], 60), at("", 60)],
        [Ending::Leave, Ending::Leave, Ending::LeaveOrGiveBack]
    );

    // One that a drain of Berth's has surged keeps its surge, and gains the deadline.
    let drains = SurgeRecord {
        v: 1,
        cause: None,
        deadline: None,
        ..record
    };
    pod["metadata"]["annotations"]["berth.dev/surged"] = drains.encode().into();
    let Holding::Begin {
        patch,
        detaches: false,
        ..
    } = verdict(&pod, 0)
    else {
        panic!()
    };
    assert_eq!(
        patch["metadata"]["annotations"]["berth.dev/surged"],
        SurgeRecord {
            deadline: Some(deadline),
            ..drains
        }
        .encode()
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// And once it is held, Berth evicts it exactly when it would let it go.
    #[test]
    fn a_pod_is_held_exactly_when_a_drain_would_take_its_workload_down(
        pods in prop::collection::vec((0..MARKS.len(), prop::bool::weighted(0.8)), 1..5),
        min_ready in 1..4usize,
    ) {
        let marks = Vec::from_iter(pods.iter().map(|(mark, _)| MARKS[*mark]));
        let mut members = Vec::from_iter(pods.iter().enumerate().map(|(index, (_, is_ready))| member(index, if *is_ready { "" } else { UNREADY })));
        let spec = format!("replicas: {}", pods.len());
        let safe = pods.iter().filter(|(mark, is_ready)| *mark == 0 && *is_ready).count();
        let is_needed = pods[0].0 != 0 && pods[0].1 && safe < min_ready.min(pods.len());
        let before = reading(&spec, min_ready, &members, &marks);
        let Holding::Begin { patch, .. } = judge(&before, &before.pods[0], 60) else {
            prop_assert!(!is_needed);
            return Ok(());
        };
        prop_assert!(is_needed);

        json_patch::merge(&mut members[0], &patch);
        let mut marks = marks;
        let owner = from_value(json!({"metadata": {"uid": "r"}, "spec": {"replicas": pods.len(), "selector": {}}})).unwrap();
        for new in 0..3 {
            let now = reading(&spec, min_ready, &members, &marks);
            let writes = now.writes("r", Some(&owner), &HashMap::from([("p0".into(), Ending::Leave)]));
            let is_due = safe + new >= min_ready.min(pods.len());
            prop_assert_eq!(Vec::from_iter(writes.into_iter().map(|(_, write)| write)), Vec::from_iter(is_due.then_some(Write::Evict)));
            prop_assert_eq!(judge(&now, &now.pods[0], 60) == Holding::Needless, is_due);
            members.push(member(members.len(), ""));
            marks.push("");
        }
    }
}

#[test]
fn what_a_plain_drain_does_and_whether_a_hold_cures_it() {
    let budget = |spec: &str, desired: usize, pods: usize| {
        let selector = "selector: {matchLabels: {app: web}}";
        vec![parsed(&format!(
            "metadata: {{name: b, namespace: shop}}, spec: {{{selector}, {spec}}}, status: {{desiredHealthy: {desired}, currentHealthy: {pods}, expectedPods: {pods}}}"
        ))]
    };
    let hang = r#"Hang(StrictBudget("shop/b"))"#;
    for (spec, nodes, pod_spec, budgets, expected) in [
        ("", "a", "", vec![], "Downtime Some(Ok(()))".into()),
        (
            "strategy: {type: Recreate}",
            "a",
            "",
            vec![],
            "Downtime Some(Err(Strategy))".into(),
        ),
        (
            "",
            "a",
            "tolerations: [{operator: Exists}]",
            vec![],
            "Downtime Some(Err(MayReturn))".into(),
        ),
        (
            "",
            "a",
            "",
            budget("minAvailable: 1", 1, 1),
            format!("{hang} Some(Ok(()))"),
        ),
        (
            "replicas: 2",
            "aa",
            "",
            vec![],
            "Downtime Some(Ok(()))".into(),
        ),
        (
            "replicas: 2",
            "aa",
            "",
            budget("minAvailable: 1", 1, 2),
            String::new(),
        ),
        ("replicas: 2", "ab", "", vec![], String::new()),
        (
            "replicas: 2",
            "ab",
            "",
            budget("maxUnavailable: 0", 2, 2),
            format!("{hang} None"),
        ),
    ] {
        let mut objects = vec![node_object("a", ""), node_object("b", ""), deployment(spec)];
        objects.extend(
            nodes.char_indices().map(|(index, node)| {
                pod_of("web", &format!("p{index}"), &node.to_string(), pod_spec)
            }),
        );
        let mut snapshot = snapshot(&objects, &Rules::default());
        let (name, health) = snapshot.health().pop_first().unwrap();
        let found = exposure(&snapshot.pods_of(&name), health, &mut snapshot, &budgets);
        assert_eq!(
            found
                .map(|found| format!("{:?} {:?}", found.harm, found.surge))
                .unwrap_or_default(),
            expected,
            "{spec} {nodes}"
        );
    }
}

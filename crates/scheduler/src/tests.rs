//! What the model adds to the scheduler's filters. Those are held to the real scheduler, in
//! tests/cluster/oracle.

use berth_admission::decide::Rules;
use berth_admission::fixtures::{
    asking, bound_volume, map, merged, node_object, pod_of, resources,
};
use serde_json::Value;

use crate::fixtures::snapshot;
use crate::*;

const CORDONED: &str = "spec: {unschedulable: true}";
const DEAD: &str = "status: {conditions: []}";
const CLAIM: &str = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
const ALONE: &str = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
    [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]}}";

fn web(spec: &str) -> Value {
    pod_of("web", "web-1", "a", spec)
}

fn pods_of(snapshot: &ClusterSnapshot, app: &str) -> Vec<PodId> {
    snapshot.pods_of(&WorkloadName::new("Deployment", "shop", app))
}

fn next_web(mut snapshot: ClusterSnapshot) -> SchedulingResult {
    let pods = pods_of(&snapshot, "web");
    snapshot.next_pod(&pods).unwrap()
}

fn quota(hard: &str, used: &str) -> Value {
    map(&format!(
        "kind: ResourceQuota, metadata: {{name: q, namespace: shop}}, status: {{hard: {{{hard}}}, used: {{{used}}}}}"
    ))
}

#[test]
fn the_answer_for_a_pod_that_must_leave_its_node() {
    let full = pod_of("other", "other-1", "b", &asking("4"));
    let on_a = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: \
        [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}";
    let important = format!("priority: 10, {}", asking("1"));
    let patient = format!("preemptionPolicy: Never, {important}");
    for (name, spec, others, label, reason) in [
        ("room elsewhere", "", vec![], "fits", ""),
        (
            "no room",
            &asking("1"),
            vec![full.clone()],
            "noRoom",
            "0/2 nodes are available: 1 has insufficient cpu, 1 is cordoned",
        ),
        (
            "a higher priority",
            &important,
            vec![full.clone()],
            "fits",
            "preempting shop/other-1",
        ),
        (
            "one that never preempts",
            &patient,
            vec![full],
            "noRoom",
            "cpu",
        ),
        (
            "a local volume",
            CLAIM,
            bound_volume("data", on_a).into(),
            "noNode",
            "node affinity (PVC data)",
        ),
        (
            "a deleted claim",
            CLAIM,
            vec![],
            "noNode",
            "its PVC data is deleted",
        ),
        (
            "an unbound claim",
            CLAIM,
            vec![map(
                "kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}",
            )],
            "unknown",
            "not bound",
        ),
        (
            "another scheduler",
            "schedulerName: x, nodeSelector: {no: such}",
            vec![],
            "unknown",
            "scheduler x",
        ),
        (
            "devices",
            "resourceClaims: [{name: gpu}]",
            vec![],
            "unknown",
            "devices",
        ),
        (
            "devices don't void a no",
            "resourceClaims: [{name: gpu}], nodeSelector: {none: such}",
            vec![],
            "noNode",
            "selector",
        ),
        (
            "a quota that it fills itself",
            "",
            vec![quota("pods: '1'", "pods: '1'")],
            "fits",
            "",
        ),
        (
            "a quota that has shrunk",
            "",
            vec![quota("pods: '1'", "pods: '2'")],
            "refused",
            "exceed pods",
        ),
        (
            "a quota that wants requests",
            "",
            vec![quota("cpu: '9'", "")],
            "refused",
            "needs requests.cpu",
        ),
    ] {
        let mut objects = vec![node_object("a", CORDONED), node_object("b", ""), web(spec)];
        objects.extend(others);
        let scheduling = next_web(snapshot(&objects, &Rules::default()));
        assert_eq!(scheduling.label(), label, "{name}: {scheduling}");
        assert!(
            scheduling.to_string().contains(reason),
            "{name}: {scheduling}"
        );
    }
}

#[test]
fn the_old_pod_goes_from_a_live_node_and_stays_on_a_dead_one() {
    for (state, label) in [(CORDONED, "fits"), (DEAD, "noNode")] {
        let zone = "metadata: {labels: {zone: one}}";
        let objects = [
            merged(node_object("a", zone), state),
            node_object("b", zone),
            web(ALONE),
        ];
        assert_eq!(
            next_web(snapshot(&objects, &Rules::default())).label(),
            label
        );
    }
}

#[test]
fn the_replacement_is_decided_afresh() {
    let template = map("kind: Deployment, metadata: {name: web, namespace: shop}, \
        spec: {template: {metadata: {labels: {app: web}}}}, status: {replicas: 1}");
    let by_label =
        "components: [{name: leader, match: [{matchLabels: {role: leader}}], pool: infra}]";
    let deny = "defaults: {pool: infra, onConflict: {placement: Deny}}";
    for (name, policy, spec, label, is_berths) in [
        (
            "an empty pool",
            "defaults: {pool: infra}",
            "",
            "noNode",
            true,
        ),
        (
            "too large anywhere",
            "defaults: {pool: infra}",
            &asking("9"),
            "noNode",
            false,
        ),
        (
            "a Deny",
            deny,
            "nodeSelector: {pool: other}",
            "refused",
            true,
        ),
        ("a label that was added later", by_label, "", "fits", false),
    ] {
        let rules = Rules {
            set: resources(policy, "nodeSelector: {pool: infra}"),
            ..Rules::default()
        };
        let leader = merged(web(spec), "metadata: {labels: {role: leader}}");
        let scheduling = next_web(snapshot(
            &[node_object("a", ""), template.clone(), leader],
            &rules,
        ));
        assert_eq!(
            (scheduling.label(), scheduling.is_caused_by_berth()),
            (label, is_berths),
            "{name}"
        );
    }
}

#[test]
fn what_is_unread_is_unknown_or_assumed() {
    for (part, spec, label) in [
        (ObjectKind::Nodes, "", "unknown"),
        (ObjectKind::Pods, "", "unknown"),
        (ObjectKind::Pods, "nodeSelector: {none: such}", "noNode"),
        (ObjectKind::Policies, "", "unknown"),
        (ObjectKind::Claims, CLAIM, "unknown"),
        (ObjectKind::Claims, "", "fits"),
        (ObjectKind::Quotas, "", "fits"),
        (ObjectKind::AttachLimits, "", "fits"),
    ] {
        let mut snapshot = snapshot(&[node_object("a", ""), web(spec)], &Rules::default());
        snapshot.objects.missing.insert(part, "no right".into());
        let scheduling = next_web(snapshot);
        assert_eq!(scheduling.label(), label, "{part:?} {spec}");
        assert_eq!(
            scheduling.to_string().contains("no right"),
            label == "unknown"
        );
    }
}

#[test]
fn pods_are_placed_in_turn_and_it_can_all_be_taken_back() {
    let objects = [
        node_object("a", CORDONED),
        node_object("b", ""),
        pod_of("web", "small", "a", &asking("2")),
        pod_of("web", "large", "a", &asking("3")),
        pod_of(
            "web",
            "urgent",
            "a",
            &format!("priority: 1, {}", asking("1")),
        ),
    ];
    let mut snapshot = snapshot(&objects, &Rules::default());
    let pods = pods_of(&snapshot, "web");
    for _ in 0..2 {
        let results = snapshot.simulate(|snapshot| snapshot.replace_together(&pods));
        let answers: Vec<_> = results
            .iter()
            .map(|(id, scheduling)| {
                (
                    &*snapshot.pod(*id).name,
                    scheduling.scheduling().unwrap().label(),
                )
            })
            .collect();
        assert_eq!(
            answers,
            [("urgent", "fits"), ("large", "fits"), ("small", "noRoom")]
        );
    }
}

const SPREAD: &str = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, \
    whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";

#[test]
fn which_changes_are_worth_a_retry() {
    let affinity = ALONE.replace("podAntiAffinity", "podAffinity");
    for (name, spec, change, app, expected) in [
        ("an arrival takes room", "", "arrives", "web", false),
        ("a departure leaves room", "", "leaves", "other", true),
        (
            "its spread counts the arrival",
            SPREAD,
            "arrives",
            "web",
            true,
        ),
        ("its spread doesn't", SPREAD, "arrives", "other", false),
        ("it has an affinity", &affinity, "arrives", "other", true),
    ] {
        let objects = [
            node_object("a", "metadata: {labels: {zone: a}}"),
            web(spec),
            pod_of("other", "other-1", "a", ""),
        ];
        let mut snapshot = snapshot(&objects, &Rules::default());
        let waiting = snapshot
            .pod(pods_of(&snapshot, "web")[0])
            .requirements
            .clone();
        let changed = pods_of(&snapshot, app)[0];
        let mark = snapshot.mark();
        if change == "leaves" {
            snapshot.remove(changed);
        } else {
            let next = snapshot.pod(changed).next.clone().unwrap();
            assert!(!snapshot.place(&next, None).is_no(), "{name}");
        }
        assert_eq!(
            snapshot.is_worth_retrying(&waiting, mark),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_spread_follows_a_change_of_a_nodes_labels() {
    let objects = [
        node_object("a", "metadata: {labels: {zone: a}}"),
        merged(node_object("b", "metadata: {labels: {zone: b}}"), CORDONED),
        web(SPREAD),
    ];
    let mut snapshot = snapshot(&objects, &Rules::default());
    let next = snapshot
        .pod(pods_of(&snapshot, "web")[0])
        .next
        .clone()
        .unwrap();
    let b = snapshot.node_named("b").unwrap();
    for (zone, is_no) in [("a", false), ("c", true)] {
        let scheduling = snapshot.simulate(|snapshot| {
            snapshot.edit_node(b, |node| {
                node.labels = [("zone", zone)].into_iter().collect()
            });
            snapshot.ask(&next)
        });
        assert_eq!(scheduling.is_no(), is_no, "b in zone {zone}");
        assert!(snapshot.ask(&next).is_no(), "b back from zone {zone}");
    }
}

#[test]
fn a_rollout_needs_capacity_for_its_surge() {
    let surging = Strategy::Rolling { unavailable: 0 };
    for (name, cpu, strategy, label) in [
        ("room beside the old pods", "1", surging, "fits"),
        ("none", "2", surging, "noRoom"),
        (
            "one may go first",
            "2",
            Strategy::Rolling { unavailable: 1 },
            "fits",
        ),
        ("each goes first", "2", Strategy::OneByOne, "fits"),
    ] {
        let objects = [
            node_object("a", ""),
            web(&asking(cpu)),
            pod_of("web", "web-2", "a", &asking(cpu)),
        ];
        let mut snapshot = snapshot(&objects, &Rules::default());
        let pods = pods_of(&snapshot, "web");
        let new = snapshot.pod(pods[0]).next.clone().unwrap();
        assert_eq!(
            snapshot
                .roll(&pods, &new, strategy)
                .unwrap()
                .scheduling()
                .unwrap()
                .label(),
            label,
            "{name}"
        );
    }
}

#[test]
fn what_the_filters_alone_would_get_wrong() {
    let gpu = "containers: [{name: main, resources: {limits: {example.com/gpu: 1}}}]";
    let big = "resources: {limits: {cpu: '32'}}";
    let disk = |driver: &str| {
        let mut objects = Vec::from(bound_volume("data", "csi: {driver: d, volumeHandle: h}"));
        objects.push(map(&format!(
            "kind: CSIDriver, metadata: {{name: d}}, spec: {{{driver}}}"
        )));
        objects
    };
    let dead = vec![node_object(
        "c",
        &format!(
            "{DEAD}, spec: {{taints: [{{key: node.kubernetes.io/unreachable, effect: NoSchedule}}]}}"
        ),
    )];
    let wildcard = "tolerations: [{operator: Exists}]";
    for (name, spec, others, label) in [
        ("a pod-level limit", big, vec![], "noRoom"),
        (
            "beside a container's request",
            &format!("{big}, {}", asking("1")),
            vec![],
            "fits",
        ),
        (
            "a scheduling group",
            "schedulingGroup: {podGroupName: g}",
            vec![],
            "unknown",
        ),
        (
            "a driver that must be there",
            CLAIM,
            disk("preventPodSchedulingIfMissing: true"),
            "unknown",
        ),
        ("one that need not", CLAIM, disk(""), "fits"),
        (
            "GKE's scheduler",
            "schedulerName: gke.io/optimize-utilization-scheduler",
            vec![],
            "fits",
        ),
        (
            "an ephemeral volume",
            "volumes: [{name: v, ephemeral: {}}]",
            vec![],
            "fits",
        ),
        ("a resource that no node lists", gpu, vec![], "unknown"),
        (
            "a dead node that it tolerates",
            wildcard,
            dead.clone(),
            "unknown",
        ),
        (
            "one that it doesn't select",
            &format!("{wildcard}, nodeSelector: {{kubernetes.io/hostname: b}}"),
            dead.clone(),
            "fits",
        ),
        ("one that it doesn't tolerate", "", dead, "fits"),
    ] {
        let objects = [
            vec![node_object("a", CORDONED), node_object("b", ""), web(spec)],
            others,
        ]
        .concat();
        assert_eq!(
            next_web(snapshot(&objects, &Rules::default())).label(),
            label,
            "{name}"
        );
    }
}

//! The links of a failover besides webhooks, and the fixes that are tried for them.

use super::*;

const CLAIM: &str = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
const FENCED: Timing = Timing {
    nodes_fenced_after_seconds: Some(100),
    ..DEFAULTS
};

fn web(objects: &[Value], timing: Timing) -> (Outcome, Vec<FixKind>) {
    let failure = forecast(objects, &Rules::default(), timing);
    let web = workload(&failure, "web");
    (web.outcome, web.fixes.iter().map(|fix| fix.kind).collect())
}

#[test]
fn nothing_is_replaced_without_the_control_plane() {
    for (nodes, part, expected) in [
        (&["a1", "a2", "b1"][..], "etcd", Outcome::NeverEvicted),
        (&["a1", "b1"], "etcd", Outcome::NeverEvicted),
        (&["a1", "b1", "b2"], "etcd", Outcome::Replaced),
        (&["a1"], "", Outcome::NeverEvicted),
        (&["a1", "a2", "b1"], "kube-apiserver", Outcome::Unknown),
        (&["a1", "b1", "b2"], "", Outcome::Replaced),
    ] {
        let mut objects = vec![node("a", "one", ""), node("b", "two", ""), pod("")];
        for name in nodes {
            objects.push(node(
                name,
                name,
                "metadata: {labels: {node-role.kubernetes.io/control-plane: ''}}",
            ));
            let fields = format!(
                "metadata: {{namespace: kube-system, labels: {{component: '{part}'}}, annotations: {{kubernetes.io/config.mirror: x}}}}"
            );
            objects.push(merged(pod_of("static", name, name, ""), &fields));
        }
        assert_eq!(web(&objects, DEFAULTS).0, expected, "{part} on {nodes:?}");
    }
}

#[test]
fn a_pod_needs_a_node_of_its_os() {
    use FixKind::{AddNode, SelectOs};
    for (spec, survivors, outcome, fixes) in [
        (
            "os: {name: linux}",
            &["windows"][..],
            Outcome::NoNode,
            vec![AddNode, SelectOs],
        ),
        ("", &["windows"], Outcome::NoNode, vec![AddNode, SelectOs]),
        ("", &["windows", "linux"], Outcome::Unknown, vec![SelectOs]),
    ] {
        let with_os = |name: &str, os: &str| {
            node(
                name,
                name,
                &format!("metadata: {{labels: {{kubernetes.io/os: {os}}}}}"),
            )
        };
        let mut objects = vec![with_os("a", "linux"), pod_of("web", "web-1", "a", spec)];
        objects.extend(survivors.iter().map(|os| with_os(os, os)));
        assert_eq!(
            web(&objects, DEFAULTS),
            (outcome, fixes),
            "{spec} on {survivors:?}"
        );
    }
}

#[test]
fn pods_that_share_a_disk_may_be_parted() {
    let together = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}";
    for (mode, others, spec, expected) in [
        ("ReadWriteOnce", &["b", "c"][..], "", Outcome::Unknown),
        ("ReadWriteOnce", &["b", "c"], together, Outcome::Replaced),
        ("ReadWriteOnce", &["b"], "", Outcome::Replaced),
        ("ReadWriteMany", &["b", "c"], "", Outcome::Replaced),
    ] {
        let mut objects = vec![
            node("a", "a", ""),
            pod_of("web", "web-1", "a", CLAIM),
            pod_of("worker", "worker-1", "a", &format!("{CLAIM}, {spec}")),
        ];
        objects.extend(others.iter().map(|name| node(name, name, "")));
        objects.extend(bound_volume(
            "data",
            &format!("accessModes: [{mode}], csi: {{driver: d, volumeHandle: h}}"),
        ));
        assert_eq!(
            web(&objects, FENCED).0,
            expected,
            "{mode} {others:?} {spec}"
        );
    }
}

#[test]
fn on_eks_no_zone_is_large() {
    for (version, threshold, expected) in [
        ("v1.33.0", None, Outcome::Replaced),
        ("v1.33.0-eks-802817d", None, Outcome::NeverEvicted),
        ("v1.33.0-eks-802817d", Some(50), Outcome::Replaced),
        ("v1.33.0", Some(60), Outcome::NeverEvicted),
    ] {
        let fields = format!("status: {{nodeInfo: {{kubeletVersion: {version}}}}}");
        let mut objects = vec![pod("spec: {nodeName: a0}")];
        objects.extend((0..60).map(|index| {
            node(
                &format!("{}{index}", if index < 40 { "a" } else { "b" }),
                "one",
                &fields,
            )
        }));
        let timing = Timing {
            large_cluster_size_threshold: threshold,
            ..DEFAULTS
        };
        assert_eq!(web(&objects, timing).0, expected, "{version} {threshold:?}");
    }
}

#[test]
fn fixes_are_given_only_if_together_they_bring_the_pod_back() {
    use FixKind::*;
    let in_zone = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [one]}]}]}}";
    let disk = bound_volume(
        "data",
        &format!("accessModes: [ReadWriteOnce], csi: {{driver: d, volumeHandle: h}}, {in_zone}"),
    );
    let pinned = "nodeSelector: {topology.kubernetes.io/zone: one}";
    let tainted = "spec: {taints: [{key: k, value: '7', effect: NoSchedule}]}";
    let with = |spec: &str| pod_of("web", "web-1", "a", spec);
    for (name, objects, expected) in [
        (
            "two causes",
            vec![
                node("b", "two", ""),
                with(&format!("{pinned}, {}", asking("5"))),
            ],
            vec![WidenSelector, AddCapacity],
        ),
        (
            "a disk in the zone",
            vec![node("b", "two", ""), with(CLAIM)],
            vec![UseSharedVolume, Fence],
        ),
        (
            "a sibling holds",
            vec![
                node("b", "two", ""),
                with(CLAIM),
                pod_of("web", "web-2", "b", ""),
            ],
            vec![],
        ),
        (
            "only a cordon",
            vec![
                node("b", "two", ""),
                node("c", "one", "spec: {unschedulable: true}"),
                with(CLAIM),
            ],
            vec![Uncordon, Fence],
        ),
        (
            "a claim that is gone",
            vec![
                node("b", "two", ""),
                with(&format!("{pinned}, {}", CLAIM.replace("data", "gone"))),
            ],
            vec![],
        ),
        (
            "a toleration by number",
            vec![
                node("b", "two", tainted),
                with("tolerations: [{key: k, operator: Gt, value: '5'}]"),
            ],
            vec![AddReplica],
        ),
    ] {
        let objects = [&[node("a", "one", "")][..], &disk, &objects].concat();
        let snapshot = snapshot(&objects, &Rules::default());
        let extent = if name.contains("cordon") {
            NodeSelection::Node("a".into())
        } else {
            NodeSelection::Zone("one".into())
        };
        let rules = Rules::default();
        let scenario = Scenario::of(&[extent], &snapshot, &rules.set).unwrap();
        let failure =
            Forecaster::new(snapshot, &rules, DEFAULTS, SyncedWaits::default()).forecast(&scenario);
        assert_eq!(
            Vec::from_iter(workload(&failure, "web").fixes.iter().map(|fix| fix.kind)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_terminating_pod_fills_a_quota_of_objects() {
    for (resource, timing, expected) in [
        ("pods", DEFAULTS, Outcome::Replaced),
        ("count/pods", DEFAULTS, Outcome::Refused),
        ("count/pods", FENCED, Outcome::Replaced),
    ] {
        let quota = map(&format!(
            "kind: ResourceQuota, metadata: {{name: q, namespace: shop}}, \
             status: {{hard: {{{resource}: '1'}}, used: {{{resource}: '1'}}}}"
        ));
        let objects = [node("a", "a", ""), node("b", "b", ""), pod(""), quota];
        assert_eq!(
            web(&objects, timing),
            (expected, vec![FixKind::RaiseQuota]),
            "{resource}"
        );
    }
}

#[test]
fn a_pod_needs_a_node_with_its_volumes_driver() {
    let tainted = "spec: {taints: [{key: k, effect: NoSchedule}]}";
    for (drivers, fields, expected) in [
        ("{name: d, nodeID: c}", "", Outcome::Replaced),
        ("", "", Outcome::Unknown),
        ("", tainted, Outcome::Replaced),
    ] {
        let mut objects = vec![
            node("a", "a", ""),
            node("b", "b", ""),
            node("c", "c", fields),
            pod_of("web", "web-1", "a", CLAIM),
        ];
        for (name, drivers) in [("b", "{name: d, nodeID: b}"), ("c", drivers)] {
            objects.push(map(&format!(
                "kind: CSINode, metadata: {{name: {name}}}, spec: {{drivers: [{drivers}]}}"
            )));
        }
        objects.extend(bound_volume(
            "data",
            "accessModes: [ReadWriteMany], csi: {driver: d, volumeHandle: h}",
        ));
        assert_eq!(web(&objects, DEFAULTS).0, expected, "{drivers} {fields}");
    }
}

#[test]
fn of_equal_victims_the_one_that_goes_down_is_named() {
    let large = asking("3");
    let slow = format!("{large}, terminationGracePeriodSeconds: 3600");
    for lone in ["b", "c", "d"] {
        let mut objects = vec![
            node("a", "a", ""),
            pod_of("web", "web-1", "a", &format!("{large}, priority: 9")),
        ];
        for name in ["b", "c", "d"] {
            let owner = if name == lone { "pay" } else { "pair" };
            objects.extend([node(name, name, ""), pod_of(owner, name, name, &slow)]);
        }
        let failure = forecast(&objects, &Rules::default(), DEFAULTS);
        assert!(workload(&failure, "pay").down, "{lone}");
        let web = workload(&failure, "web");
        assert_eq!(
            web.cause,
            "its replacement preempts a pod that may take 3600s to stop"
        );
        assert!(web.fixes.iter().any(|fix| fix.kind == FixKind::AddCapacity));
    }
}

#[test]
fn a_shorter_wait_is_no_fix_for_an_owner_that_waits_for_the_fence() {
    let objects = [
        node("a", "a", ""),
        node("b", "b", ""),
        pod(&owned_by("StatefulSet", "web")),
    ];
    assert_eq!(web(&objects, FENCED), (Outcome::Replaced, vec![]));
}

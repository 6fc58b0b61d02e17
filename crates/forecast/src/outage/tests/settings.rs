//! What the forecast is told.

use berth_admission::fixtures::resources;

use super::*;

#[test]
fn an_autoscaler_adds_a_copy_of_a_node_with_its_daemon_pods() {
    let agent = merged(
        pod_of("agent", "agent", "b", &asking("2")),
        &owned_by("DaemonSet", "agent"),
    );
    let full = pod_of("other", "other", "b", &asking("2"));
    let pinned = format!(
        "nodeSelector: {{kubernetes.io/hostname: b}}, {}",
        asking("1")
    );
    let timing = Timing {
        nodes_added_after_seconds: Some(120),
        ..DEFAULTS
    };
    for (name, spec, timing, expected) in [
        ("no autoscaler", &*asking("2"), DEFAULTS, "NoRoom"),
        ("a new node", &asking("2"), timing, "Replaced 460-498"),
        (
            "its daemon pod leaves too little",
            &asking("3"),
            timing,
            "NoRoom",
        ),
        ("a new node has another name", &pinned, timing, "NoRoom"),
    ] {
        let objects = [agent.clone(), full.clone(), pod_of("web", "web", "a", spec)];
        assert_eq!(
            brief(workload(&forecast_of_a(&objects, timing), "web")),
            expected,
            "{name}"
        );
    }
}

#[test]
fn many_pods_take_time_to_evict() {
    let pods: Vec<Value> = (0..100)
        .map(|index| pod_of("web", &format!("web-{index}"), "a", ""))
        .collect();
    for (kube_api_qps, expected) in [(20.0, "Replaced 340-388"), (500.0, "Replaced 340-368")] {
        let timing = Timing {
            kube_api_qps,
            ..DEFAULTS
        };
        assert_eq!(
            brief(workload(&forecast_of_a(&pods, timing), "web")),
            expected
        );
    }
}

#[test]
fn a_pod_that_may_be_bound_to_the_dead_node_is_back_once_that_is_deleted() {
    let spec = "tolerations: [{operator: Exists, effect: NoSchedule}, \
                {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]";
    for (deleted, expected) in [(None, "Unknown"), (Some(600), "Replaced 100-690")] {
        let timing = Timing {
            nodes_deleted_after_seconds: deleted,
            ..DEFAULTS
        };
        let failure = forecast_of_a(&[pod_of("web", "web", "a", spec)], timing);
        assert_eq!(brief(workload(&failure, "web")), expected);
    }
}

#[test]
fn fencing_frees_a_stateful_pod_and_a_volume() {
    let claim = "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}";
    for (name, fields, deleted, expected) in [
        (
            "a StatefulSet",
            &*owned_by("StatefulSet", "web"),
            None,
            "Replaced 100-128",
        ),
        ("a volume", claim, None, "Replaced 100-140"),
        (
            "a Node that is deleted too soon",
            claim,
            Some(102),
            "Replaced 100-500",
        ),
        (
            "a pod that tolerates everything",
            "spec: {tolerations: [{operator: Exists}]}",
            None,
            "NeverEvicted",
        ),
    ] {
        let mut objects = Vec::from(bound_volume("data", "csi: {driver: d, volumeHandle: h}"));
        objects.push(pod(fields));
        let timing = Timing {
            nodes_fenced_after_seconds: Some(100),
            nodes_deleted_after_seconds: deleted,
            ..DEFAULTS
        };
        assert_eq!(
            brief(&forecast_of_a(&objects, timing).workloads[0]),
            expected,
            "{name}"
        );
    }
}

#[test]
fn fast_eviction_is_credited_by_its_own_rule_and_only_if_it_survives() {
    let labels = "metadata: {namespace: berth, labels: {app.kubernetes.io/name: berth, berth.dev/fast-eviction: 'true'}}";
    for (name, controller_node, other_nodes, expected) in [
        ("it survives", "b0", 10, "Replaced 340-368"),
        ("it dies too", "a1", 10, "Replaced 340-469"),
        ("most of the cluster is down", "b0", 5, "Replaced 340-469"),
    ] {
        let mut objects = vec![
            pod("spec: {nodeName: a0}"),
            merged(
                pod_of("controller", "controller", controller_node, ""),
                labels,
            ),
        ];
        objects.extend((0..10).map(|index| node(&format!("a{index}"), "one", "")));
        objects.extend((0..other_nodes).map(|index| node(&format!("b{index}"), "two", "")));
        assert_eq!(
            brief(workload(
                &forecast(&objects, &Rules::default(), DEFAULTS),
                "web"
            )),
            expected,
            "{name}"
        );
    }
}

#[test]
fn early_replacement_is_credited_for_a_pod_that_it_would_surge_and_only_if_it_survives() {
    let rules = Rules {
        set: resources("defaults: {replaceAfterSeconds: 15}", ""),
        ..Rules::default()
    };
    for (name, replicas, unanswered, strategy, dead, expected) in [
        (
            "it survives",
            &["b0"][..],
            0,
            "RollingUpdate",
            1,
            "Replaced 4-21",
        ),
        (
            "its leader may die",
            &["a0", "b0"],
            0,
            "RollingUpdate",
            1,
            "Replaced 4-23",
        ),
        (
            "it dies too",
            &["a0"],
            0,
            "RollingUpdate",
            1,
            "Replaced 340-368",
        ),
        (
            "no node answers",
            &["b0"],
            4,
            "RollingUpdate",
            1,
            "Replaced 40-71",
        ),
        (
            "some don't",
            &["b0"],
            1,
            "RollingUpdate",
            1,
            "Replaced 4-71",
        ),
        (
            "it can't surge",
            &["b0"],
            0,
            "Recreate",
            1,
            "Replaced 340-368",
        ),
        (
            "the brake",
            &["b0"],
            0,
            "RollingUpdate",
            4,
            "Replaced 340-408",
        ),
    ] {
        let metadata = format!(
            "metadata: {{namespace: berth, labels: {{app.kubernetes.io/name: berth, berth.dev/early-replacement: 'true'}}, \
             annotations: {{berth.dev/skip: surge, berth.dev/probes: '{{\"v\":1,\"unanswered\":{unanswered}}}'}}}}"
        );
        let mut objects = vec![
            pod("spec: {nodeName: a0}"),
            map(&format!(
                "kind: Deployment, metadata: {{name: web, namespace: shop}}, spec: {{strategy: {{type: {strategy}}}}}"
            )),
        ];
        objects.extend(
            replicas
                .iter()
                .map(|node| merged(pod_of("controller", node, node, ""), &metadata)),
        );
        objects.extend((0..dead).map(|index| node(&format!("a{index}"), "one", "")));
        objects.extend((0..3).map(|index| node(&format!("b{index}"), "two", "")));
        assert_eq!(
            brief(workload(&forecast(&objects, &rules, DEFAULTS), "web")),
            expected,
            "{name}"
        );
    }
}

//! The image and the chart on a real node. These need root.

mod fencing;
mod holding;
mod plain_install;
mod release;
mod rollout;
mod silence;
mod upgrade;

use std::time::Duration;

use self::rollout::{REPLICAS, await_replicas, under_traffic};
use crate::harness::Suite;
use crate::kubelet::{in_sandbox, start_kubelet, start_proxy, start_runtime};
use crate::support::api::condition;
use crate::support::chart::{SECRET, bundle, ca};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.standalone(the_chart_from_install_to_uninstall);
    suite.standalone(fencing::a_stopped_kubelet_is_fenced_and_unfenced);
    suite.standalone(silence::a_node_that_drops_packets_gets_its_pod_back);
    suite.standalone(holding::kubectl_drains_the_node_of_the_leader_and_thirty_deployments);
    suite.standalone(plain_install::by_kubectl_and_by_a_kustomize_overlay);
    suite.standalone(a_kubelet_joins_already_tainted);
    suite.standalone(the_controller_drains_its_own_node);
    suite.standalone(upgrade::at_rest_and_back);
    suite.standalone(upgrade::in_mid_surge_and_back);
    if std::env::var_os("BERTH_RELEASE").is_some() {
        suite.standalone(release::installs_from_a_registry);
    }
}

fn the_chart_from_install_to_uninstall() {
    if !in_sandbox() {
        return;
    }
    assert!(
        std::fs::metadata(format!("{ROOT}/target/berth-image.tar"))
            .unwrap()
            .len()
            <= 30_000_000
    );
    let plane = Plane::in_sandbox().with_controllers(600);
    start_runtime(&plane);
    start_proxy(&plane);
    plane.keep(start_kubelet(&plane, ""));
    plane.api.namespace(
        "berth",
        "labels: {pod-security.kubernetes.io/enforce: restricted}",
    );
    let values = "-n berth --wait --timeout 3m --set failurePolicy=Fail,certificates.settle=1s,sync.schedule=@yearly";
    plane.api.namespace("apps", "labels: null");
    plane
        .api
        .create(&workload("Deployment", "apps", "early", 1, ""));
    plane
        .helm(&format!("install berth charts/berth {values}"), "")
        .expect(0, &["kubectl label namespace"]);
    plane
        .kubectl("label namespace apps berth.dev/enabled=true", "")
        .ok();
    until(|| plane.berth("doctor"), |ran| ran.code == 0);
    plane
        .api
        .create(&workload("Deployment", "apps", "web", 2, ""));
    assert!(
        plane
            .api
            .running("apps", "web", 2)
            .iter()
            .all(|pod| waits(pod) == [60; 2])
    );
    assert_eq!(bundle(&plane), ca(&plane));
    plane
        .helm("test berth -n berth --timeout 2m", "")
        .expect(0, &["Succeeded"]);
    plane
        .kubectl("create job now --from=cronjob/berth-sync -n berth", "")
        .ok();
    until_eq(|| waits(&plane.api.running("apps", "early", 1)[0]), [60; 2]);

    let old = await_replicas(&plane, &[]);
    under_traffic(&plane, "a rolling upgrade", || {
        plane
            .helm(
                &format!("upgrade berth charts/berth {values} --set-string podAnnotations.round=2"),
                "",
            )
            .ok();
        await_replicas(&plane, &old);
    });
    let old = await_replicas(&plane, &[]);
    under_traffic(&plane, "the deletion of a replica", || {
        plane.api.delete(&api::path(&old[0]));
        await_replicas(&plane, &old[..1]);
    });
    let first = ca(&plane);
    under_traffic(
        &plane,
        "a CA rotation and the deletion of the Secret",
        || {
            plane
                .api
                .patch(SECRET, "metadata: {annotations: {berth.dev/rotate: now}}");
            let second = until(|| ca(&plane), |ca| *ca != first);
            until_eq(|| bundle(&plane), second.as_str());
            plane.api.delete(SECRET);
            until_eq(|| ca(&plane), second.as_str());
        },
    );

    let works = || {
        until(
            || plane.api.dry_run(&pod("apps", "web", "")),
            |reply| reply.code == 201 && waits(&reply.json()) == [60; 2],
        )
    };
    // A restart also drops the connections from before the rotation.
    plane.stop_api_server();
    plane.start_api_server();
    works();
    let old = await_replicas(&plane, &[]);
    plane.api.delete(REPLICAS);
    await_replicas(&plane, &old);
    works();

    plane
        .kubectl("scale deployment berth -n berth --replicas 0", "")
        .ok();
    until_eq(|| plane.api.list(REPLICAS).len(), 0);
    plane
        .helm("test berth -n berth --timeout 2m", "")
        .expect(1, &[]);
    // The API server can't resolve this node's name, so `kubectl logs` would fail.
    let read_log = "cat /var/log/pods/berth_berth-test_*/berth/*.log";
    process::run(&mut process::command("sh", "-e"), read_log)
        .expect(0, &["has no endpoints that are ready"]);

    plane.helm("uninstall berth -n berth", "").ok();
    assert!(
        plane
            .api
            .list(chart::WEBHOOKS.trim_end_matches("/berth"))
            .is_empty()
    );
    until_eq(|| plane.api.dry_run(&pod("apps", "web", "")).code, 201);
}

fn a_kubelet_joins_already_tainted() {
    if !in_sandbox() {
        return;
    }
    let plane = Plane::in_sandbox().with_controllers(600);
    // Berth listens on its Service's address itself, since it must run before the only node does.
    process::run(
        &mut process::command("ip", "route add local 10.96.0.0/25 dev lo"),
        "",
    )
    .ok();
    let cluster = plane.with_berth(&format!(
        "pools: {{infra: {{{INFRA}, enroll: {{matchLabels: {{group: infra}}}}}}}}"
    ));
    let api = &cluster.api;
    start_runtime(&cluster);
    let waiting = api::path(&api.create(&pod("default", "waiting", "")));
    let (path, pool_path) = (nodes::path("real"), "/apis/berth.dev/v1/berthpools/infra");
    let pool_taints = |node: &Value| {
        brief(&node["spec"]["taints"])
            .into_iter()
            .filter(|taint| taint.starts_with("infra"))
            .collect::<Vec<_>>()
    };
    let await_role = || {
        until(
            || api.get(&path),
            |node| node["metadata"]["labels"][INFRA_LABEL] == "",
        )
    };

    let mut watch = api.endpoint.connect().unwrap();
    watch
        .send(&api.request(
            "GET",
            "/api/v1/nodes?watch=1&resourceVersion=0",
            "application/json",
            &Value::Null,
        ))
        .unwrap();
    watch.head().unwrap();
    let kubelet = start_kubelet(&cluster, "--node-labels=group=infra");
    let mut event = Vec::new();
    while !event.ends_with(b"\n") {
        event.extend(watch.chunk().unwrap().unwrap());
    }
    let first = serde_json::from_slice::<Value>(&event).unwrap()["object"].take();
    assert_eq!(
        pool_taints(&first),
        ["infra=reserved:NoSchedule", "infra=reserved:NoExecute"]
    );
    assert!(first["metadata"]["labels"][INFRA_LABEL].is_null());
    await_role();
    api.enact(&policy("mesh", "defaults: {pool: infra}"));
    api.create(&pod("probe", "placed", ""));
    assert_eq!(
        api.running("probe", "placed", 1)[0]["spec"]["nodeName"],
        "real"
    );
    assert!(api.get(&waiting)["spec"]["nodeName"].is_null());

    let register_again = |kubelet, flags: &str| {
        drop(kubelet);
        cluster.stop_berth();
        api.delete(&path);
        let kubelet = start_kubelet(&cluster, flags);
        (until(|| api.get(&path), Value::is_object), kubelet)
    };
    let (node, kubelet) = register_again(kubelet, "--node-labels=group=infra");
    assert_eq!(pool_taints(&node), [""; 0]);
    cluster.start_berth("");
    assert_eq!(pool_taints(&await_role()), ["infra=reserved:NoSchedule"]);
    let withheld = until(
        || condition(&api.get(pool_path), "Enrolled"),
        |found| found["reason"] == "TaintsWithheld",
    );
    assert_has(
        text(&withheld["message"]),
        &["infra=reserved:NoExecute", "berth pool enroll infra"],
    );

    let (node, _kubelet) = register_again(
        kubelet,
        &cluster.berth("pool kubelet-args infra").ok().stdout,
    );
    assert_eq!(pool_taints(&node).len(), 2);
}

fn the_controller_drains_its_own_node() {
    if !in_sandbox() {
        return;
    }
    let plane = Plane::in_sandbox().with_controllers(600);
    start_runtime(&plane);
    start_proxy(&plane);
    plane.keep(start_kubelet(&plane, "--node-labels=pool=old"));
    plane.helm("install berth charts/berth -n berth --create-namespace --wait --timeout 3m --set controller.enabled=true,certificates.settle=1s", "").ok();
    plane.api.namespace("apps", "");
    plane
        .api
        .create(&workload("Deployment", "apps", "web", 1, ""));
    let readiness = readiness::Readiness::watch(&plane.api, &[("web", 1)]);
    let spare = nodes::Nodes::new(&plane.api, Duration::from_secs(10));
    spare.add(&["spare"], "metadata: {labels: {kubernetes.io/os: linux}}");

    plane.api.apply(&pool(
        "old",
        "nodeSelector: {pool: old}, state: Drained, drain: {surge: true}",
    ));
    let on_the_node = || {
        plane
            .api
            .list("/api/v1/pods?fieldSelector=spec.nodeName%3Dreal")
    };
    until(on_the_node, |pods| {
        pods.iter()
            .all(|pod| pod["metadata"]["labels"]["app.kubernetes.io/component"] != "controller")
    });
    assert_eq!(
        plane.api.running("apps", "web", 1)[0]["spec"]["nodeName"],
        "spare"
    );
    // No container runs on the spare node, so this stands in for the controller's next pod.
    let _next = plane.another_controller("");
    plane.await_reason("old", "Drained", "Drained", &[]);
    assert_eq!((on_the_node().len(), readiness.fewest("web")), (0, 1));
}

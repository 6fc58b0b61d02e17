//! `berth doctor`. The causes that need other set-ups are tested with those.

use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

#[test]
#[ignore = "needs a control plane"]
fn doctor_names_each_cause() {
    let plane = Plane::start("");
    plane
        .berth("doctor")
        .expect(1, &["install the chart", "is missing"]);
    plane.berth("sync -A --yes").expect(1, &["not installed"]);
    plane.berth("status -A").expect(1, &["no Berth CRDs"]);
    let cluster = plane.with_berth("policies: {default: {}}");
    cluster.berth("doctor").expect(
        0,
        &[
            "it waits 60s when not ready",
            "300 s, as configured",
            "Berth works.",
        ],
    );
    assert_eq!(cluster.berth("doctor -o json").ok().json()["healthy"], true);
    assert!(cluster.api.list("/api/v1/pods").is_empty());

    cluster
        .berth("doctor -n default")
        .expect(1, &["default is not opted in"]);
    cluster
        .berth("doctor -n kube-system")
        .expect(1, &["kube-system is excluded"]);
    cluster.api.namespace(
        "strict",
        "labels: {pod-security.kubernetes.io/enforce: restricted}",
    );
    cluster.berth("doctor -n strict --probe-only").ok();

    cluster.api.enact(
        &(policy(
            "mesh",
            "namespaces: [default, typo], defaults: {pool: gone}",
        ) + &pool("infra", INFRA)),
    );
    cluster.berth("doctor").expect(
        1,
        &[
            "pool gone, which doesn't exist",
            "pool infra has no nodes",
            "names typo",
            "default is not opted in",
        ],
    );
    cluster.api.delete("/apis/berth.dev/v1/berthpolicies/mesh");
    cluster.api.create(&nodes::node("a", INFRA_NODE));
    cluster
        .api
        .create(&workload("DaemonSet", "kube-system", "network", 0, ""));
    cluster
        .berth("doctor")
        .expect(0, &["DaemonSet kube-system/network lacks", "key: infra"]);

    cluster.stop_berth();
    cluster
        .berth("doctor")
        .expect(1, &["came back unchanged", "berth/berth has no endpoints"]);
    cluster
        .berth("doctor -n strict --probe-only")
        .expect(1, &["came back unchanged"]);
    for name in ["probe", "strict"] {
        cluster.api.patch(
            &format!("/api/v1/namespaces/{name}"),
            "metadata: {labels: {berth.dev/enabled: null}}",
        );
    }
    cluster
        .berth("doctor")
        .expect(1, &["no namespace is opted in"]);
    cluster.stop_api_server();
    cluster
        .berth("doctor")
        .expect(1, &["can't reach the API server"]);
}

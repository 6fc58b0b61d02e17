//! `berth doctor`. The causes that need other set-ups are tested with those.

use crate::harness::Suite;
use crate::support::chart::Installed;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    let start = || Plane::start("").with_berth("policies: {default: {}}");
    suite
        .shared_with_reset(start, Installed::reset)
        .scenario(a_healthy_install)
        .scenario(a_namespace_out_of_scope)
        .scenario(the_probe_passes_the_restricted_level)
        .scenario(policies_and_pools_that_lead_nowhere)
        .scenario(a_daemon_set_that_a_pool_shuts_out)
        .scenario(a_stopped_webhook)
        .scenario(no_namespace_is_opted_in);
    suite
        .fresh(|| Plane::start(""))
        .scenario(no_install_and_then_no_api_server);
}

const RESTRICTED: &str = "labels: {pod-security.kubernetes.io/enforce: restricted}";

fn a_healthy_install(cluster: &Installed) {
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
}

fn a_namespace_out_of_scope(cluster: &Installed) {
    cluster
        .berth("doctor -n default")
        .expect(1, &["default is not opted in"]);
    cluster
        .berth("doctor -n kube-system")
        .expect(1, &["kube-system is excluded"]);
}

fn the_probe_passes_the_restricted_level(cluster: &Installed) {
    cluster.api.namespace("strict", RESTRICTED);
    cluster
        .berth("doctor -n strict --probe-only")
        .expect(0, &["went through Berth"]);
}

fn policies_and_pools_that_lead_nowhere(cluster: &Installed) {
    cluster.api.enact(&pool("infra", INFRA));
    cluster.api.enact(&policy(
        "mesh",
        "namespaces: [default, typo], defaults: {pool: gone}",
    ));
    cluster.berth("doctor").expect(
        1,
        &[
            "pool gone, which doesn't exist",
            "pool infra has no nodes",
            "names typo",
            "default is not opted in",
        ],
    );
}

fn a_daemon_set_that_a_pool_shuts_out(cluster: &Installed) {
    cluster.api.enact(&pool("infra", INFRA));
    cluster.api.create(&nodes::node("a", INFRA_NODE));
    cluster
        .api
        .create(&workload("DaemonSet", "kube-system", "network", 0, ""));
    cluster
        .berth("doctor")
        .expect(0, &["DaemonSet kube-system/network lacks", "key: infra"]);
}

fn a_stopped_webhook(cluster: &Installed) {
    cluster.api.namespace("unserved", RESTRICTED);
    cluster.stop_berth();
    cluster
        .berth("doctor")
        .expect(1, &["came back unchanged", "berth/berth has no endpoints"]);
    cluster
        .berth("doctor -n unserved --probe-only")
        .expect(1, &["came back unchanged"]);
}

fn no_namespace_is_opted_in(cluster: &Installed) {
    cluster.api.patch(
        "/api/v1/namespaces/probe",
        "metadata: {labels: {berth.dev/enabled: null}}",
    );
    cluster
        .berth("doctor")
        .expect(1, &["no namespace is opted in"]);
}

fn no_install_and_then_no_api_server(plane: &Plane) {
    plane
        .berth("doctor")
        .expect(1, &["install the chart", "is missing"]);
    plane.berth("sync -A --yes").expect(1, &["not installed"]);
    plane.berth("status -A").expect(1, &["no Berth CRDs"]);
    plane.stop_api_server();
    plane
        .berth("doctor")
        .expect(1, &["can't reach the API server"]);
}

//! Held evictions through the chart: one Service, one certificate, and a leader that is evicted too.

use super::*;
use crate::support::readiness::Readiness;

pub fn kubectl_drains_the_node_of_the_leader_and_thirty_deployments() {
    if !in_sandbox() {
        return;
    }
    let plane = Plane::in_sandbox().with_controllers(600);
    let api = &plane.api;
    start_runtime(&plane);
    start_proxy(&plane);
    plane.keep(start_kubelet(&plane, ""));
    let values = "controller.enabled=true,controller.jobs.holdEvictions=true,certificates.settle=1s,policies.default.defaults.holdEvictionSeconds=300";
    plane.helm(&format!("install berth charts/berth -n berth --create-namespace --wait --timeout 3m --set {values}"), "").ok();
    plane.set_eviction_timeout(10);
    api.namespace("apps", "");
    until(|| plane.berth("doctor"), |ran| ran.code == 0);
    let names = Vec::from_iter((0..30).map(|index| format!("app-{index}")));
    for (index, app) in names.iter().enumerate() {
        api.create(&workload(
            "Deployment",
            "apps",
            app,
            1,
            &format!(
                "metadata: {{labels: {{leaves: 'yes'}}, annotations: {{{}: '3'}}}}",
                nodes::START
            ),
        ));
        if index % 2 == 0 {
            api.apply(&budget("apps", app, app, "minAvailable: 1"));
        }
    }
    let readiness = Readiness::watch(
        api,
        &Vec::from_iter(names.iter().map(|app| (app.as_str(), 1))),
    );

    // No container runs on the spare node, so the other replicas must stay.
    let holder = api.get(controller::LEASE)["spec"]["holderIdentity"].take();
    let leader = format!(
        "{}/{}",
        api::pods("berth"),
        text(&holder).rsplit_once('-').unwrap().0
    );
    api.patch(&leader, "metadata: {labels: {leaves: 'yes'}}");
    let spare = nodes::Nodes::new(api, Duration::from_secs(10));
    spare.add(&["spare"], "");
    plane
        .kubectl("drain real --pod-selector leaves=yes --timeout 3m", "")
        .expect(0, &["needs this pod until"]);
    assert!(api.get(&leader).is_null());
    for app in &names {
        assert_eq!(readiness.fewest(app), 1, "{app}");
        assert_eq!(api.running("apps", app, 1)[0]["spec"]["nodeName"], "spare");
    }
}

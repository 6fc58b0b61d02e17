//! A release's install.yaml, with no Helm.

use super::*;
use crate::support::process::{command, run};

pub fn by_kubectl_and_by_a_kustomize_overlay() {
    if !in_sandbox() {
        return;
    }
    let plane = Plane::in_sandbox().with_controllers(600);
    start_runtime(&plane);
    start_proxy(&plane);
    plane.keep(start_kubelet(&plane, ""));
    let manifests = run(
        &mut command(&format!("{ROOT}/scripts/install-yaml"), "charts/berth"),
        "",
    )
    .ok()
    .stdout;
    std::fs::create_dir(plane.file("overlay")).unwrap();
    let file = plane.write("overlay/install.yaml", &manifests);
    plane
        .kubectl(&format!("apply --server-side -f {file}"), "")
        .ok();
    let first = await_replicas(&plane, &[]);
    plane.api.namespace("apps", "");
    plane
        .kubectl("apply -f examples/fast-failover.yaml", "")
        .ok();
    let works = || {
        until(|| plane.berth("doctor"), |ran| ran.code == 0);
        assert_eq!(
            waits(&plane.api.dry_run(&pod("apps", "web", "")).json()),
            [60; 2]
        );
    };
    works();

    // Controllers write to a status at any time, which changes no generation.
    let versions = || {
        let objects = plane
            .kubectl(&format!("get -f {file} -o json"), "")
            .ok()
            .json();
        let version = |object: &Value| {
            let field = if object["status"].is_object() {
                "generation"
            } else {
                "resourceVersion"
            };
            format!(
                "{} {} {}",
                object["kind"], object["metadata"]["name"], object["metadata"][field]
            )
        };
        Vec::from_iter(items(&objects["items"]).iter().map(version))
    };
    let before = versions();
    plane
        .kubectl(&format!("apply --server-side -f {file}"), "")
        .ok();
    assert_eq!(versions(), before);

    run(
        &mut command(
            "ctr",
            "-n k8s.io images tag localhost/berth:dev localhost/mirror/berth:1",
        ),
        "",
    )
    .ok();
    plane.write("overlay/kustomization.yaml", "resources: [install.yaml]\nimages: [{name: localhost/berth, newName: localhost/mirror/berth, newTag: '1'}]\n");
    plane
        .kubectl(
            &format!("apply --server-side -k {}", plane.file("overlay").display()),
            "",
        )
        .ok();
    assert_eq!(
        each(&await_replicas(&plane, &first), "/spec/containers/0/image"),
        ["localhost/mirror/berth:1"; 2]
    );
    works();
}

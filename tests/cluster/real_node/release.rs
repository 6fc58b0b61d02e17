//! The folder that BERTH_RELEASE names, tried as a user would. docs/releasing.md says how to build it.

use std::net::TcpStream;

use super::rollout::await_replicas;
use crate::kubelet::{in_sandbox, start_kubelet, start_proxy, start_runtime};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::process::{command, run};
use crate::support::*;

const REGISTRY: &str = "127.0.0.1:5000";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn output(program: &str, line: &str) -> String {
    run(&mut command(program, line), "").ok().stdout
}

pub fn installs_from_a_registry() {
    if !in_sandbox() {
        return;
    }
    let dist = std::env::var("BERTH_RELEASE").unwrap();
    let plane = Plane::in_sandbox().with_controllers(600);
    output(
        "env",
        &format!("-C {dist} sha256sum --check --strict SHA256SUMS"),
    );
    let manifests = std::fs::read_to_string(format!("{dist}/install.yaml")).unwrap();
    assert_has(&manifests, &[&format!("{REGISTRY}/berth:{VERSION}")]);
    let sbom = std::fs::read_to_string(format!("{dist}/berth-{VERSION}.spdx.json")).unwrap();
    assert_has(&sbom, &["pkg:cargo/rustls@", "pkg:cargo/kube@"]);

    let [amd64, arm64] =
        ["amd64", "arm64"].map(|architecture| unpack_as_krew_would(&plane, &dist, architecture));
    assert_eq!(
        output(&amd64, "--version").trim(),
        format!("berth {VERSION}")
    );
    let forecast = "forecast -f examples/dump/cluster.yaml -o json";
    assert_eq!(
        output("qemu-aarch64-static", &format!("{arm64} {forecast}")),
        output(&amd64, forecast)
    );

    push(&plane, &dist);
    start_runtime(&plane);
    output("ctr", "-n k8s.io images remove localhost/berth:dev");
    start_proxy(&plane);
    plane.keep(start_kubelet(&plane, ""));
    let chart = format!("oci://{REGISTRY}/charts/berth --version {VERSION} --plain-http");
    plane
        .helm(
            &format!("install berth {chart} -n berth --create-namespace --wait --timeout 3m"),
            "",
        )
        .ok();
    let images = each(&await_replicas(&plane, &[]), "/spec/containers/0/image");
    assert_eq!(images, vec![format!("{REGISTRY}/berth:{VERSION}"); 2]);
    plane.api.namespace("apps", "");
    until(
        || run(&mut plane.command("admin", &amd64, "doctor"), ""),
        |ran| ran.code == 0,
    );
    // This one goes through TLS, which has assembly of its own for arm64.
    run(
        &mut plane.command("admin", "qemu-aarch64-static", &format!("{arm64} doctor")),
        "",
    )
    .ok();
    plane
        .api
        .create(&workload("Deployment", "apps", "web", 1, ""));
    assert_eq!(waits(&plane.api.running("apps", "web", 1)[0]), [60; 2]);
}

/// Returns the program's path.
fn unpack_as_krew_would(plane: &Plane, dist: &str, architecture: &str) -> String {
    let manifest = documents(&std::fs::read_to_string(format!("{dist}/berth.yaml")).unwrap());
    let wanted = json!({"os": "linux", "arch": architecture});
    let mut platforms = items(&manifest[0]["spec"]["platforms"]).iter();
    let platform = platforms
        .find(|platform| platform["selector"]["matchLabels"] == wanted)
        .unwrap();
    let archive = format!(
        "{dist}/{}",
        text(&platform["uri"]).rsplit('/').next().unwrap()
    );
    assert_has(&output("sha256sum", &archive), &[text(&platform["sha256"])]);
    let folder = plane.file(architecture).display().to_string();
    output("tar", &format!("-xzf {archive} --one-top-level={folder}"));
    format!("{folder}/{}", text(&platform["bin"]))
}

fn push(plane: &Plane, dist: &str) {
    let settings = json!({"version": 0.1, "storage": {"inmemory": {}}, "http": {"addr": REGISTRY}});
    let settings = plane.write("registry.yaml", &settings.to_string());
    plane.keep(plane.spawn("docker-registry", &format!("serve {settings}")));
    until_eq(|| TcpStream::connect(REGISTRY).is_ok(), true);

    let image = format!("docker://{REGISTRY}/berth:{VERSION}");
    output(
        "skopeo",
        &format!(
            "copy --all --dest-tls-verify=false oci-archive:{dist}/berth-{VERSION}-image.tar {image}"
        ),
    );
    let index = yaml(&output(
        "skopeo",
        &format!("inspect --raw --tls-verify=false {image}"),
    ));
    assert_eq!(
        each(items(&index["manifests"]), "/platform/architecture"),
        ["amd64", "arm64"]
    );
    plane
        .helm(
            &format!("push {dist}/berth-{VERSION}.tgz oci://{REGISTRY}/charts --plain-http"),
            "",
        )
        .ok();
}

//! A real kubelet, containerd and kube-proxy, inside tests/cluster/sandbox.

use std::sync::Once;

use crate::support::plane::Plane;
use crate::support::process::{Process, command, run};
use crate::support::*;

/// Runs the calling test again inside the sandbox. Returns true there, and false once that has passed.
pub fn in_sandbox() -> bool {
    if std::env::var_os("BERTH_SANDBOX").is_some() {
        return true;
    }
    let sandbox = format!("{ROOT}/tests/cluster/sandbox");
    run(&mut command(&sandbox, "--check"), "").ok();
    static IMAGE: Once = Once::new();
    IMAGE.call_once(|| {
        // Cargo's variables for this test would make it build the dependencies again.
        let mut build = std::process::Command::new(format!("{ROOT}/scripts/image"));
        let for_test = |name: &String| {
            ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_", "OUT_DIR"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        std::env::vars()
            .map(|(name, _)| name)
            .filter(for_test)
            .for_each(|name| _ = build.env_remove(name));
        run(&mut build, "").ok();
    });
    // The harness names each scenario's thread after it.
    let test = std::thread::current().name().unwrap().to_owned();
    let ran = run(
        command(&sandbox, "")
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", &test, "--ignored", "--nocapture"]),
        "",
    );
    eprint!("{}", ran.expect(0, &["1 passed"]).stderr);
    false
}

/// Starts containerd, with Berth's image and one that sleeps.
pub fn start_runtime(plane: &Plane) {
    let folder = plane.folder.path().display();
    let runc = plane.write("runc", "#!/bin/sh\nexec runc --rootless=true \"$@\"\n");
    std::fs::set_permissions(&runc, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::create_dir(plane.file("cni")).unwrap();
    let addresses =
        json!({"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]});
    let bridge = json!({"type": "bridge", "bridge": "cni0", "isGateway": true, "ipam": addresses});
    plane.write(
        "cni/10.conflist",
        &json!({"cniVersion": "0.4.0", "name": "test", "plugins": [bridge]}).to_string(),
    );
    let settings = format!(
        r#"version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        disable_cgroup = true
        disable_apparmor = true
        restrict_oom_score_adj = true
        sandbox_image = "localhost/sleep:dev"
        cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        options = {{ BinaryName = "{runc}" }}"#
    );
    plane.keep(plane.spawn(
        "containerd",
        &format!("--config {}", plane.write("containerd.toml", &settings)),
    ));

    std::fs::create_dir(plane.file("sleep")).unwrap();
    std::fs::copy(
        run(&mut command("sh", "-c 'command -v busybox'"), "")
            .stdout
            .trim(),
        plane.file("sleep/busybox"),
    )
    .unwrap();
    plane.write(
        "sleep/Dockerfile",
        "FROM scratch\nCOPY busybox /\nENTRYPOINT [\"/busybox\", \"sleep\", \"3600\"]\n",
    );
    load_image(plane, "localhost/sleep:dev", &format!("{folder}/sleep"));
    import("target/berth-image.tar");
}

/// `context` is what buildah builds it from.
pub fn load_image(plane: &Plane, name: &str, context: &str) {
    let archive = plane.file("image.tar").display().to_string();
    for line in [
        format!("build -q --pull-never -t {name} {context}"),
        format!("push -q {name} docker-archive:{archive}:{name}"),
    ] {
        run(
            &mut command("buildah", &format!("--storage-driver vfs {line}")),
            "",
        )
        .ok();
    }
    import(&archive);
    std::fs::remove_file(archive).unwrap();
}

fn import(archive: &str) {
    let line = format!("-n k8s.io images import {archive}");
    until(|| run(&mut command("ctr", &line), ""), |ran| ran.code == 0);
}

pub fn start_proxy(plane: &Plane) {
    let conntrack = "--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0";
    plane.keep(plane.spawn(
        "kube-proxy",
        &format!(
            "--kubeconfig=admin.config --hostname-override=real --proxy-mode=iptables {conntrack}"
        ),
    ));
}

/// The node is named `real`.
pub fn start_kubelet(plane: &Plane, flags: &str) -> Process {
    let settings = "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, cgroupsPerQOS: false, \
        enforceNodeAllocatable: [], failSwapOn: false, oomScoreAdj: 0, evictionHard: {}, localStorageCapacityIsolation: false, \
        resolvConf: '', featureGates: {KubeletInUserNamespace: true}, volumePluginDir: /var/lib/plugins, imageGCHighThresholdPercent: 100, \
        nodeStatusUpdateFrequency: 2s, authentication: {webhook: {enabled: false}, anonymous: {enabled: true}}, authorization: {mode: AlwaysAllow}}";
    let config = plane.write("kubelet.json", &yaml(settings).to_string());
    plane.spawn(
        "kubelet",
        &format!("--config={config} --kubeconfig=kubelet.config --hostname-override=real --node-ip=10.88.0.1 {flags}"),
    )
}

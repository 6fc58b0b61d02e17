//! The small commands, and the habits that all share.

use crate::support::objects::*;
use crate::support::process::{BERTH, berth, command, run};
use crate::support::*;

#[test]
fn the_charts_crds_are_the_generated_ones() {
    let committed =
        std::fs::read_to_string(format!("{ROOT}/charts/berth/crds/berth.yaml")).unwrap();
    assert!(
        berth("crds", "").ok().stdout == committed,
        "run: cargo run -- crds > charts/berth/crds/berth.yaml"
    );
}

#[test]
fn kubelet_args_leave_out_what_stops_a_kubelet() {
    let infra = pool(
        "infra",
        &format!("{INFRA}, enroll: {{matchLabels: {{group: infra}}}}"),
    );
    let ran = berth("pool kubelet-args infra --policy -", &infra)
        .expect(0, &["node-role.kubernetes.io/infra= is left out"]);
    assert_eq!(
        ran.stdout,
        "--node-labels=group=infra --register-with-taints=infra=reserved:NoSchedule,infra=reserved:NoExecute\n"
    );
    let tags = berth(
        "pool kubelet-args infra --autoscaler-tags --policy -",
        &infra,
    )
    .ok()
    .stdout;
    assert_eq!(
        tags.replace("k8s.io/cluster-autoscaler/node-template/", ""),
        "label/group=infra\nlabel/node-role.kubernetes.io/infra=\ntaint/infra=reserved:NoSchedule\n"
    );
}

#[test]
fn wrong_usage_is_exit_2_and_a_missing_cluster_exit_1() {
    for line in [
        "",
        "pool drain",
        "pool drain a -l b=c",
        "pool drain -l ''",
        "pool drain a --timeout soon",
        "pool drain a --delete-after 1h",
        "status -n a -A",
        "explain istiod",
        "serve --tls-cert a",
    ] {
        assert_eq!(berth(line, "").expect(2, &[]).stdout, "", "{line}");
    }
    for line in [
        "status",
        "sync",
        "doctor",
        "pool list",
        "serve",
        "explain deploy/a",
    ] {
        berth(line, "").expect(1, &["--kubeconfig"]);
    }
}

#[test]
fn a_closed_pipe_is_no_failure_and_a_full_disk_is() {
    let shell = |script: &str| run(command("sh", "-c").args([script, BERTH]), "");
    assert_eq!(
        shell(r#""$0" completions bash | head -n 1"#)
            .expect(0, &["_berth"])
            .stderr,
        ""
    );
    shell(r#""$0" crds > /dev/full"#).expect(1, &["can't write the output"]);
}

#[test]
fn the_autoscalers_tags_follow_the_provider() {
    let pool = objects::pool(
        "a",
        "nodeSelector: {example.com/my_pool: a}, taints: [{key: b, effect: NoSchedule}]",
    );
    let tags = |provider: &str| {
        berth(
            &format!("pool kubelet-args a --autoscaler-tags={provider} --policy -"),
            &pool,
        )
        .ok()
        .stdout
    };
    assert_eq!(
        tags("azure").replace("k8s.io_cluster-autoscaler_node-template_", ""),
        "label_example.com_my~2pool=a\ntaint_b=:NoSchedule\n"
    );
    assert_eq!(
        tags("oke"),
        "initial-node-labels=example.com/my_pool=a\n\
         kubelet-extra-args=--node-labels=example.com/my_pool=a --register-with-taints=b:NoSchedule\n"
    );
}

#[test]
fn version_is_a_command_too() {
    assert_eq!(
        berth("version", "").ok().stdout,
        berth("--version", "").stdout
    );
}

#[test]
fn the_debug_log_names_the_policy_and_the_value() {
    let server = server::Server::with_policies(
        &objects::policy("brisk", "defaults: {notReadySeconds: 17}"),
        "--log-level debug",
    );
    server.admit(&objects::pod("shop", "web", ""));
    assert_has(&server.process.await_log("admitted"), &["brisk", ":17"]);
}

/// A command that is spelt out in a message would lack the user's `--context`.
#[test]
fn no_message_spells_out_a_command_that_reads_a_cluster() {
    let needs_no_cluster = ["--help", "get-contexts", "`berth crds`", "`kubectl get`"];
    let mut folders = Vec::from(
        ["src", "crates"].map(|name| std::path::Path::new(crate::support::ROOT).join(name)),
    );
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
                continue;
            }
            let source = std::fs::read_to_string(&path).unwrap();
            let is_test = path.to_string_lossy().ends_with("tests.rs");
            for line in source.lines().filter(|line| line.contains('"')) {
                let has_command = line.contains("`berth ") || line.contains("`kubectl ");
                let is_exempt = is_test
                    || line.trim_start().starts_with("//")
                    || needs_no_cluster.iter().any(|part| line.contains(part));
                assert!(!has_command || is_exempt, "{}: {line}", path.display());
            }
        }
    }
}

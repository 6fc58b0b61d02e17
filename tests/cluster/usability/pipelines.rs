//! What a team runs on a pull request.

use crate::fixture::Cluster;
use crate::support::objects::*;
use crate::support::process::{BERTH, berth, command, run};
use crate::support::*;

pub fn the_commands_of_the_gitops_page_run(cluster: &Cluster) {
    cluster.api.namespace("shop", "");
    cluster.launch("Deployment", "shop", "web", 1, "");
    cluster.nodes.add(&["second"], "");
    // Berth runs beside the test, so its own pods are down, which would fail the gate.
    cluster
        .kubectl(
            "annotate -n berth deployment berth berth.dev/max-outage=any",
            "",
        )
        .ok();
    for folder in [
        "repo/policies",
        "repo/apps/shop",
        "repo/charts/web/templates",
    ] {
        std::fs::create_dir_all(cluster.file(folder)).unwrap();
    }
    let web = workload("Deployment", "shop", "web", 1, "").to_string();
    cluster.write("repo/apps/shop/web.yaml", &web);
    cluster.write("repo/apps/shop/kustomization.yaml", "resources: [web.yaml]");
    cluster.write("repo/charts/web/templates/web.yaml", &web);
    cluster.write(
        "repo/charts/web/Chart.yaml",
        "{apiVersion: v2, name: web, version: 1.0.0}",
    );
    let page = include_str!("../../../docs/gitops.md");
    let script: String = page
        .split("```")
        .filter_map(|block| block.strip_prefix("sh\n"))
        .collect();
    let pipeline = |seconds: u32| {
        cluster.write(
            "repo/policies/all.yaml",
            &policy(
                "all",
                &format!("defaults: {{unreachableSeconds: {seconds}}}"),
            ),
        );
        let mut shell = cluster.command("admin", "bash", "-e");
        run(
            shell.current_dir(cluster.file("repo")),
            format!("berth() {{ {BERTH} \"$@\"; }}\n{script}"),
        )
    };
    let passed = pipeline(20).expect(0, &["valid: 1 policy"]);
    assert_eq!(passed.stdout.matches("300s → 20s").count(), 2);
    pipeline(600).expect(1, &["shop/web"]);
}

pub fn a_validator_takes_the_schema() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, content: &str| {
        std::fs::write(folder.path().join(name), content).unwrap();
        name.to_owned()
    };
    let validate = |flags: &str| run(command("jsonschema", flags).current_dir(folder.path()), "");
    file(
        "both",
        &berth("schema", "")
            .expect(0, &["Seconds that a pod stays"])
            .stdout,
    );
    file("pool", &berth("schema pool", "").ok().stdout);
    let valid = samples::resources()
        .into_iter()
        .filter(|(is_valid, _)| *is_valid)
        .enumerate();
    let flags: String = valid
        .map(|(index, (_, text))| {
            format!("-i {} ", file(&index.to_string(), &yaml(&text).to_string()))
        })
        .collect();
    validate(&format!("{flags} both")).ok();
    for (schema, resource, cause) in [
        (
            "both",
            policy("a", "defaults: {notReadySecond: 1}"),
            "notReadySecond",
        ),
        (
            "both",
            policy("a", "components: [{name: a, notReadySeconds: 60s}]"),
            "60s",
        ),
        ("both", policy("a", "defaults: {notReadySeconds: -1}"), "-1"),
        (
            "pool",
            pool("a", "nodeSelector: {a: b}, state: Empty"),
            "Empty",
        ),
        ("pool", pool("a", "taints: []"), "nodeSelector"),
    ] {
        validate(&format!(
            "-i {} {schema}",
            file("bad", &yaml(&resource).to_string())
        ))
        .expect(1, &[cause]);
    }
}

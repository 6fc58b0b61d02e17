//! What a team learns with rights in its own namespace.

use crate::fixture::Cluster;
use crate::support::objects::*;
use crate::support::*;

pub fn a_team_answers_its_own_questions(cluster: &Cluster) {
    let govern = |seconds: u32| {
        let affinity = "nodeAffinity: {required: [{key: gpu, operator: DoesNotExist}]}";
        cluster.api.enact(&policy(
            "house",
            &format!("defaults: {{unreachableSeconds: {seconds}, {affinity}}}"),
        ));
    };
    cluster.api.namespace("crew", "");
    govern(30);
    cluster.launch("Deployment", "crew", "web", 2, "");
    for role in ["admin", "view"] {
        cluster
            .kubectl(
                &format!("create rolebinding {role} -n crew --clusterrole={role} --user={role}"),
                "",
            )
            .ok();
        until(
            || cluster.kubectl(&format!("auth can-i list pods -n crew --as {role}"), ""),
            |ran| ran.code == 0,
        );
    }
    let ask = |role: &str, line: &str| cluster.berth(&format!("{line} -n crew --as {role}"));
    let got = [
        "2 running pods",
        "300s → 30s",
        "policy house",
        "gpu DoesNotExist",
        "rbac.readers",
    ];
    ask("view", "explain deployment/web")
        .expect(0, &got)
        .expect(0, &["you may not create pods"]);
    ask("admin", "explain deployment/web")
        .expect(0, &got)
        .expect(0, &["would get the same"]);
    ask("view", "status").expect(0, &["from house", "what a new pod would get"]);
    ask("admin", "status").expect(0, &["from house, next the same"]);
    ask("view", "doctor").expect(0, &["not checked: you may not create pods in crew"]);
    ask("admin", "doctor").expect(0, &["went through Berth", "not checked: you may not read"]);
    ask("admin", "sync --yes").expect(1, &["rbac.readers"]);

    cluster.launch(
        "Deployment",
        "crew",
        "own",
        1,
        &format!("tolerations: [{}]", wait(UNREACHABLE, 600)),
    );
    ask("admin", "explain deployment/own").expect(0, &["warning", "600"]);
    cluster
        .kubectl("delete -n crew deployment own --cascade=foreground", "")
        .ok();
    cluster
        .kubectl("label namespace crew berth.dev/enabled-", "")
        .ok();
    until(
        || ask("admin", "doctor").stdout,
        |said| said.contains("lacks the label berth.dev/enabled=true"),
    );
    cluster
        .kubectl("label namespace crew berth.dev/enabled=true", "")
        .ok();

    govern(45);
    let web = ask("admin", "explain deployment/web -o json").json()["workloads"][0].take();
    assert_eq!(
        json!([
            web["dryRun"],
            web["unreachable"]["after"],
            web["running"][0]["unreachable"]["after"]
        ]),
        json!([true, 45, 30])
    );
    let row = ask("admin", "status -o json").json()["workloads"][0].take();
    assert_eq!(
        json!([row["appliedBy"], row["nextPodChanges"]]),
        json!([["house"], ["change the unreachable wait from 30s to 45s"]])
    );

    cluster.install_chart("rbac: {readers: [{kind: User, name: admin}]}");
    until(
        || ask("admin", "status"),
        |ran| ran.stdout.contains("old policy"),
    );
    ask("admin", "explain deployment/web").expect(0, &["policy house, defaults", "out of sync"]);
    ask("admin", "doctor").expect(0, &["went through Berth"]);
    ask("admin", "sync --yes").ok();
    ask("admin", "status --exit-code").ok();
    cluster
        .kubectl("auth can-i patch nodes --as admin", "")
        .expect(1, &["no"]);
    cluster.install_chart("");
}

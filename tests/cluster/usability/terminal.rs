//! What a person sees and types.

use crate::fixture::Cluster;
use crate::support::objects::*;
use crate::support::process::{BERTH, run};
use crate::support::*;

/// `UPDATE_SNAPSHOTS=1` writes the file instead.
#[track_caller]
fn assert_snapshot(name: &str, shown: &str) {
    let path = format!("{ROOT}/tests/cluster/usability/snapshots/{name}.txt");
    // Kubernetes 1.32 changed it.
    let shown = shown.replace(" 40s for", " 50s for");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &shown).unwrap();
    }
    assert!(
        shown == std::fs::read_to_string(&path).unwrap(),
        "{name} is now:\n{shown}"
    );
}

pub fn the_views_fit_80_and_120_columns(cluster: &Cluster) {
    cluster.api.namespace("storefront", "");
    for name in [
        "basket",
        "catalogue",
        "recommendation-engine-for-returning-customers",
        "search",
    ] {
        cluster.launch("Deployment", "storefront", name, 1, "");
    }
    cluster.launch("DaemonSet", "storefront", "logs", 1, "");
    cluster.launch(
        "Deployment",
        "storefront",
        "reports",
        1,
        "nodeSelector: {kubernetes.io/hostname: worker}",
    );
    let components = "components: [{name: gateway, pool: infra}, {name: reports, pool: infra, onConflict: {placement: Override}}, {name: elsewhere, pool: infra}]";
    let resources = |seconds: u32| {
        policy(
            "main",
            &format!(
                "defaults: {{notReadySeconds: 60, unreachableSeconds: {seconds}}}, {components}"
            ),
        )
    };
    cluster.api.enact(&resources(30));
    cluster.launch("StatefulSet", "storefront", "orders", 2, "");
    cluster.launch("Deployment", "storefront", "gateway", 2, "");
    let preview = cluster.write("preview.yaml", &(resources(20) + &pool("infra", INFRA)));

    for columns in [80, 120] {
        let mut shown = String::new();
        for (title, line) in [
            ("status", "status -n storefront".to_owned()),
            (
                "a preview",
                format!("status -n storefront --policy {preview}"),
            ),
            (
                "explain",
                "explain -n storefront pod/orders-0 deploy/gateway deploy/basket".into(),
            ),
        ] {
            let mut command = cluster.command("admin", BERTH, &line);
            shown += &format!(
                "# {title}\n{}\n",
                run(command.env("COLUMNS", columns.to_string()), "")
                    .ok()
                    .stdout
            );
        }
        assert!(
            shown.lines().all(|line| line.chars().count() <= columns),
            "{shown}"
        );
        assert_snapshot(&columns.to_string(), &shown);
    }
    let plan = "pool drain -l kubernetes.io/hostname=worker --pod-selector app=orders --dry-run";
    assert_snapshot("drain", &cluster.berth(plan).ok().stdout);
    let never = "pool drain -l kubernetes.io/hostname=worker --pod-selector app=basket --downtime Never --surge=false --when-no-room Evict --dry-run -o json";
    let plan = cluster.berth(never).json();
    assert_eq!(items(&plan["stayingUp"]).len(), 1);
    assert_eq!(plan["pods"]["evict"], json!([]));
}

pub fn kubectls_habits_work(cluster: &Cluster) {
    cluster.api.namespace("habits", "");
    for name in ["a", "b", "c"] {
        cluster.launch("Deployment", "habits", name, 1, "");
    }
    cluster.api.enact(
        &(policy("main", "defaults: {unreachableSeconds: 30}")
            + &pool("second", "nodeSelector: {a: b}")),
    );
    let rows = |line: &str| cluster.berth(line).ok().stdout.lines().count();
    assert_eq!(rows("-n habits status --no-headers"), 3);
    assert_eq!(
        rows("status -n habits deploy/a deployments.apps/b --no-headers"),
        2
    );
    assert_eq!(rows("status -A -l 'app in (c)' --no-headers"), 1);
    assert_eq!(rows("pool list second --no-headers"), 1);
    cluster
        .berth("pool list infra -o wide")
        .expect(0, &["TAINTS", "infra=reserved:NoExecute"]);
    cluster.berth("pool list third").expect(1, &["third"]);
    cluster
        .berth("status -n habits deploy/d")
        .expect(1, &["Deployment d"]);
    cluster
        .berth("-n habits pool drain infra --yes")
        .expect(2, &["--namespace"]);
    cluster
        .berth("pool drain infra --grace-period 30s --dry-run")
        .ok();
    cluster
        .berth("pool list --as nobody --as-group none")
        .expect(1, &["User \"nobody\" cannot"]);

    cluster.berth("--namespace habits sync deploy/a --yes").ok();
    cluster.berth("sync -n habits -l app=b --yes").ok();
    assert_eq!(
        ["a", "b", "c"].map(|app| waits(&cluster.api.pods_of("habits", app)[0])[1]),
        [30, 30, 300]
    );
    cluster
        .kubectl("get bp,bpool", "")
        .expect(0, &["main", "second"]);
    cluster
        .kubectl(
            "apply -f -",
            &policy("unit", "defaults: {notReadySeconds: 60s}"),
        )
        .expect(1, &["a number with no unit or quotes"]);
}

pub fn few_rights_give_what_may_be_read(cluster: &Cluster) {
    cluster.api.namespace("team", "");
    cluster
        .api
        .enact(&policy("main", "defaults: {unreachableSeconds: 30}"));
    cluster.launch("Deployment", "team", "web", 1, "");
    let standing = || {
        let ran = cluster.berth("status -n team --as tenant -o json");
        let row =
            serde_json::from_str::<Value>(&ran.stdout).unwrap_or_default()["workloads"][0].take();
        json!([row["state"], row["unreachableSeconds"]])
    };
    cluster
        .kubectl(
            "create rolebinding own -n team --clusterrole=admin --user=tenant",
            "",
        )
        .ok();
    until_eq(standing, json!(["unknown", 30]));
    cluster
        .berth("status -n team --as tenant --exit-code")
        .expect(1, &["you may not list Berth's policies"]);
    cluster
        .kubectl(
            "create clusterrolebinding viewer --clusterrole=view --user=tenant",
            "",
        )
        .ok();
    until_eq(standing, json!(["inSync", 30]));
}

pub fn a_drain_says_what_it_deletes_and_waits_for(cluster: &Cluster) {
    cluster.api.namespace("slow", "");
    cluster.launch("Deployment", "slow", "guarded", 1, "");
    cluster
        .api
        .apply(&budget("slow", "guarded", "guarded", "maxUnavailable: 0"));
    cluster.api.create(&pod(
        "slow",
        "lingers",
        "metadata: {finalizers: [example.com/hold]}",
    ));
    cluster.api.running("slow", "lingers", 1);
    let drain = cluster
        .background("pool drain -l kubernetes.io/hostname=worker --force --delete-after 1s --yes");
    assert_has(
        &drain.await_log("waiting for slow/lingers to stop"),
        &["Sure to be deleted by --delete-after\n  slow/guarded-"],
    );
}

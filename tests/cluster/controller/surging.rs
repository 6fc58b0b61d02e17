//! A Deployment's last ready pod gets its replacement first.

use super::*;

pub fn the_command_passes_budgets_that_never_allow(cluster: &Cluster) {
    cluster.api.namespace("budgets", "");
    let budgets = [
        ("one", "minAvailable: 1"),
        ("all", "minAvailable: 100%"),
        ("none", "maxUnavailable: 0"),
    ];
    for (app, spec) in budgets {
        cluster.launch("Deployment", "budgets", app, 1, "");
        cluster.api.apply(&budget("budgets", app, app, spec));
    }
    until(
        || {
            cluster
                .api
                .list("/apis/policy/v1/namespaces/budgets/poddisruptionbudgets")
        },
        |all| all.iter().all(|one| one["status"]["currentHealthy"] == 1),
    );
    add_node(cluster, "new-1", 4);
    let readiness = Readiness::watch(&cluster.api, &budgets.map(|(app, _)| (app, 1)));
    cluster
        .berth("pool drain old --yes --surge=false")
        .expect(1, &["budget", "--wait-for-budgets"]);
    let plan = cluster
        .berth("pool drain old --surge --dry-run -o json")
        .ok()
        .json();
    assert_eq!(items(&plan["surge"]).len(), budgets.len());
    assert_eq!(plan["pods"]["waitsForBudget"], json!([]));
    cluster
        .berth("pool drain old --surge --yes --timeout 60s")
        .ok();
    for (app, _) in budgets {
        whole(cluster, "budgets", app, 1);
        assert_eq!(readiness.fewest(app), 1);
        let deployment = cluster.api.get(&format!(
            "/apis/apps/v1/namespaces/budgets/deployments/{app}"
        ));
        assert_eq!(deployment["metadata"]["generation"], 1);
    }
}

pub fn some_never_surge(cluster: &Cluster) {
    for namespace in ["never", "never-quota"] {
        cluster.api.namespace(namespace, "");
    }
    cluster.kubectl("label node old-1 zone=a", "").ok();
    let launch = |app, spec: &str| cluster.launch("Deployment", "never", app, 1, spec);
    launch("recreate", "");
    cluster.api.patch(
        "/apis/apps/v1/namespaces/never/deployments/recreate",
        "spec: {strategy: {type: Recreate, rollingUpdate: null}}",
    );
    cluster.api.apply(&volume(
        "never",
        "data",
        "csi: {driver: disk.example.com, volumeHandle: data}",
    ));
    launch("disk", &mounting("data"));
    let hash = launch("selected", "")[0]["metadata"]["labels"]["pod-template-hash"].clone();
    cluster.api.apply(&format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: blue, namespace: never}}, \
        spec: {{clusterIP: None, selector: {{pod-template-hash: {hash}}}}}}}"
    ));
    cluster.launch("Deployment", "never-quota", "capped", 1, "");
    cluster.api.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods, namespace: never-quota}, spec: {hard: {pods: '1'}}}");
    until(
        || {
            cluster
                .api
                .get("/api/v1/namespaces/never-quota/resourcequotas/pods")
        },
        |quota| quota["status"]["used"]["pods"] == "1",
    );
    launch("fine", "");
    cluster
        .nodes
        .add(&["new-a"], "metadata: {labels: {zone: a}}");
    cluster
        .nodes
        .add(&["new-b"], "metadata: {labels: {zone: b}}");
    // One in each zone. With the old one still counted, its replacement could join the other.
    cluster.kubectl("cordon new-a", "").ok();
    cluster.launch(
        "Deployment",
        "never",
        "zoned",
        2,
        &spread("zoned", "zone", ""),
    );
    cluster.kubectl("uncordon new-a", "").ok();
    until_eq(|| cluster.nodes.taints("new-a"), [""; 0]);
    cluster
        .api
        .apply(&budget("never", "zoned", "zoned", "maxUnavailable: 0"));
    until_eq(
        || {
            cluster.api.get("/apis/policy/v1/namespaces/never/poddisruptionbudgets/zoned")["status"]["currentHealthy"].take()
        },
        2,
    );

    let plan = cluster
        .berth("pool drain old --surge --dry-run -o json")
        .json();
    assert_has(&plan["surge"].to_string(), &["never/fine-"]);
    assert_eq!(items(&plan["surge"]).len(), 1, "{plan}");
    let reasons = [
        ("recreate", "Recreate"),
        ("disk", "attaches to one node"),
        ("selected", "a Service selects"),
        ("capped", "quota"),
        ("zoned", "spread"),
    ];
    for (app, reason) in reasons {
        let entry = items(&plan["noSurge"])
            .iter()
            .find(|entry| text(&entry["pod"]).contains(&format!("/{app}-")));
        assert_has(&entry.map(Value::to_string).unwrap_or_default(), &[reason]);
    }
}

pub fn the_deployment_changes_midway(cluster: &Cluster) {
    cluster.api.namespace("midway", "");
    let apps = ["rolled", "grown", "zeroed", "deleted"];
    for app in apps {
        cluster.launch("Deployment", "midway", app, 1, "");
    }
    // It would adopt an orphan with these labels, and delete it.
    let mut stranger = workload(
        "DaemonSet",
        "midway",
        "grown",
        1,
        "spec: {nodeSelector: {no: where}}",
    );
    stranger["metadata"]["name"] = "stranger".into();
    cluster.api.create(&stranger);
    add_silent_node(cluster);
    let readiness = Readiness::watch(&cluster.api, &[("rolled", 1), ("grown", 1)]);
    let _controller = cluster.controller("");
    declare(cluster, SURGE);
    for app in apps {
        midway(cluster, "midway", app);
    }
    await_drained(cluster, "InProgress", &["its replacement is not ready yet"]);
    for line in [
        "rollout restart deployment rolled",
        "scale deployment grown --replicas 3",
        "scale deployment zeroed --replicas 0",
        "delete deployment deleted",
    ] {
        cluster.kubectl(&format!("{line} -n midway"), "").ok();
    }
    until_eq(|| left_behind(cluster, "midway"), ["grown", "rolled"]);
    cluster.nodes.revive("new-1");
    await_drained(cluster, "Drained", &[]);
    for (app, count) in apps.into_iter().zip([1, 3, 0, 0]) {
        whole(cluster, "midway", app, count);
    }
    assert_eq!(
        [readiness.fewest("rolled"), readiness.fewest("grown")],
        [1, 1]
    );
}

pub fn back_to_active_undoes_it(cluster: &Cluster) {
    cluster.api.namespace("undone", "");
    let old = cluster.launch("Deployment", "undone", "web", 1, "");
    add_node(cluster, "new-1", 4);
    // The replacement is ready, but not for long enough, so the ReplicaSet could drop either.
    cluster.api.patch(
        "/apis/apps/v1/namespaces/undone/deployments/web",
        "spec: {minReadySeconds: 500}",
    );
    let _controller = cluster.controller("");
    let is_as_before = || {
        assert_eq!(
            each(&whole(cluster, "undone", "web", 1), "/metadata/uid"),
            each(&old, "/metadata/uid")
        )
    };
    declare(cluster, SURGE);
    midway(cluster, "undone", "web");
    declare(cluster, "state: Active");
    until(|| cluster.nodes.is_cordoned("old-1"), |cordoned| !cordoned);
    is_as_before();

    declare(
        cluster,
        "state: Drained, drain: {surge: true, timeoutSeconds: 2}",
    );
    await_drained(cluster, "TimedOut", &["did not get ready in time"]);
    is_as_before();
    cluster.api.patch(
        "/apis/apps/v1/namespaces/undone/deployments/web",
        "spec: {minReadySeconds: 0}",
    );
    await_drained(cluster, "Drained", &[]);
}

pub fn an_old_replica_set_at_zero_is_not_given_its_pod(cluster: &Cluster) {
    cluster.api.namespace("bad-rollout", "");
    cluster.launch("Deployment", "bad-rollout", "web", 1, "");
    cluster
        .api
        .apply(&budget("bad-rollout", "web", "web", "minAvailable: 1"));
    until_eq(
        || {
            cluster.api.get("/apis/policy/v1/namespaces/bad-rollout/poddisruptionbudgets/web")["status"]["currentHealthy"].take()
        },
        1,
    );
    add_silent_node(cluster);
    let readiness = Readiness::watch(&cluster.api, &[("web", 1)]);
    let _controller = cluster.controller("");
    declare(cluster, SURGE);
    let old = midway(cluster, "bad-rollout", "web");
    let rollout = "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}, template: {metadata: {annotations: {new: version}}}}";
    cluster.api.patch(
        "/apis/apps/v1/namespaces/bad-rollout/deployments/web",
        rollout,
    );
    until(
        || {
            cluster
                .api
                .list("/apis/apps/v1/namespaces/bad-rollout/replicasets")
        },
        |sets| sets.iter().any(|set| set["spec"]["replicas"] == 0),
    );
    declare(cluster, "state: Active");
    until(
        || api::condition(&cluster.api.get(OLD), "Drained"),
        Value::is_null,
    );
    assert_eq!(
        cluster.api.get(&api::path(&old))["metadata"]["ownerReferences"][0]["kind"],
        "Deployment"
    );
    cluster.nodes.revive("new-1");
    until(|| cluster.nodes.is_cordoned("old-1"), |cordoned| !cordoned);
    whole(cluster, "bad-rollout", "web", 1);
    assert_eq!(readiness.fewest("web"), 1);
}

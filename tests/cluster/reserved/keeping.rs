//! The job `reserve`, under the chart's rights, with the real controllers and scheduler.

use crate::fixture::Cluster;
use crate::support::objects::*;
use crate::support::*;

pub const VALUES: &str =
    "controller: {enabled: true, jobs: {drain: false, sync: false, forecast: false}}";
const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const BINDINGS: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
const GPU_NODE: &str =
    "metadata: {labels: {pool: gpu}}, spec: {taints: [{key: gpu, effect: NoSchedule}]}";
const WILDCARD: &str = "tolerations: [{operator: Exists}]";

fn reserving(api: &api::Api, collection: &str) -> Vec<Value> {
    api.list(&format!("{collection}?{NOT_THE_CHARTS}"))
}

pub fn reset(cluster: &Cluster) {
    cluster.install_chart(VALUES);
    cluster.reset();
    // Not `kubectl delete --all`, which fails on 1.30 when there are none.
    for collection in [BINDINGS, POLICIES] {
        cluster
            .api
            .delete(&format!("{collection}?{NOT_THE_CHARTS}"));
    }
    cluster.nodes.add(&["gpu-1"], GPU_NODE);
    cluster
        .nodes
        .add(&["worker"], "metadata: {labels: {pool: general}}");
    until(|| refuses(cluster, WILDCARD), |refuses| !refuses);
}

fn gpu(fields: &str) -> String {
    pool(
        "gpu",
        &format!(
            "nodeSelector: {{pool: gpu}}, taints: [{{key: gpu, effect: NoSchedule}}], reservedFor: {{{fields}}}"
        ),
    )
}

fn reserve(cluster: &Cluster, namespace: &str) {
    cluster
        .api
        .enact(&gpu(&format!("namespaces: [{namespace}]")));
    cluster.await_reason("gpu", "Reserved", "Enforced", &[]);
    until_eq(|| refuses(cluster, WILDCARD), true);
}

/// A Job's pod in a namespace that is not opted in, whoever sends it.
fn refuses(cluster: &Cluster, spec: &str) -> bool {
    let owner = "metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: a, uid: a, controller: true}]}";
    let reply = cluster.api.dry_run(&pod(
        "default",
        "stranger",
        &format!("{owner}, spec: {{{spec}}}"),
    ));
    assert!([201, 403].contains(&reply.code), "{reply:?}");
    reply.code == 403
}

pub fn no_other_namespace_gets_in(cluster: &Cluster) {
    cluster.api.namespace("ml", "");
    cluster.api.namespace("shop", "");
    let controller = cluster.controller("");
    cluster
        .api
        .enact(&policy("all", "components: [{name: placed, pool: gpu}]"));
    reserve(cluster, "ml");

    let nodes = |pods: &[Value]| each(pods, "/spec/nodeName");
    assert_eq!(
        nodes(&cluster.launch("Deployment", "ml", "placed", 1, "")),
        ["gpu-1"]
    );
    assert_eq!(
        nodes(&cluster.launch("DaemonSet", "shop", "agent", 2, WILDCARD)),
        ["gpu-1", "worker"]
    );
    let avoiding = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: NotIn, values: [gpu]}]}]}}}";
    for (name, spec) in [
        ("placed", String::new()),
        ("avoiding", format!("{WILDCARD}, {avoiding}")),
        (
            "selecting",
            format!("{WILDCARD}, nodeSelector: {{pool: general}}"),
        ),
        (
            "pinned",
            format!("{WILDCARD}, nodeSelector: {{kubernetes.io/hostname: worker}}"),
        ),
        ("named", format!("{WILDCARD}, nodeName: worker")),
    ] {
        assert_eq!(
            nodes(&cluster.launch("Deployment", "shop", name, 3, &spec)),
            ["worker"; 3],
            "{name}"
        );
    }
    for (name, spec) in [
        ("wild", WILDCARD),
        ("copied", "tolerations: [{key: gpu}]"),
        ("direct", "nodeName: gpu-1"),
    ] {
        let object = cluster.api.create(&workload(
            "Deployment",
            "shop",
            name,
            1,
            &format!("spec: {{{spec}}}"),
        ));
        let failure = || api::condition(&cluster.api.get(&api::path(&object)), "ReplicaFailure");
        until(failure, |found| {
            text(&found["message"]).contains("the pool gpu is reserved")
        });
        cluster
            .berth(&format!("explain deploy/{name} -n shop"))
            .expect(1, &["the pool gpu is reserved"]);
    }
    cluster
        .kubectl(
            "debug node/gpu-1 -n shop --image=none --profile=general",
            "",
        )
        .ok();
    // The policy for Audit was watched all along, though there is none.
    assert_eq!(controller.metric("berth_stale_watches"), 0.0);
}

pub fn from_a_preview_to_enforce(cluster: &Cluster) {
    cluster.api.namespace("older", "labels: null");
    cluster.launch(
        "Deployment",
        "older",
        "wild",
        1,
        &format!("{WILDCARD}, nodeSelector: {{pool: gpu}}"),
    );
    let file = cluster.write("gpu.yaml", &gpu("namespaces: [ml]"));
    let preview = cluster
        .berth(&format!(
            "status -n older --exit-code --policy {file} -o json"
        ))
        .expect(1, &[])
        .json();
    assert_eq!(
        each(items(&preview["findings"]), "/kind"),
        ["never", "outOfScope", "refused", "trespassing"]
    );

    cluster.api.enact(
        &(gpu("namespaces: [ml], mode: Audit")
            + &pool(
                "twin",
                "nodeSelector: {a: b}, taints: [{key: gpu, effect: NoSchedule}]",
            )),
    );
    cluster
        .nodes
        .add(&["gpu-2"], "metadata: {labels: {pool: gpu}}");
    cluster.doctor("", 1, &[("reservations", "failed", "reserve")]);
    let _controller = cluster.controller("");
    cluster.await_reason(
        "gpu",
        "Reserved",
        "Audit",
        &[
            "Deployment older/wild",
            "scheduled on them: gpu-2",
            "out: twin",
        ],
    );
    until(
        || cluster.kubectl("describe berthpool gpu", "").stdout,
        |text| text.contains("Warning  Audit"),
    );
    cluster.doctor(
        "",
        1,
        &[
            ("reservations", "ok", "Audit"),
            ("workloads", "warning", "older/wild"),
        ],
    );
    let wild = workload("Job", "older", "job", 1, &format!("spec: {{{WILDCARD}}}")).to_string();
    cluster
        .berth(&format!("explain -f {}", cluster.write("job.json", &wild)))
        .expect(0, &["under Enforce"]);
    cluster.api.grant(
        "older",
        "pods",
        "{apiGroups: [''], resources: [pods], verbs: [create]}",
    );
    let bare = pod("older", "bare", &format!("spec: {{{WILDCARD}}}")).to_string();
    let create = || cluster.kubectl("create --dry-run=server --as tenant -f -", &bare);
    until(create, |ran| {
        ran.code == 0 && ran.stderr.contains("Warning")
    });

    reserve(cluster, "ml");
    create().expect(
        1,
        &[
            "Forbidden",
            "{key: pool, operator: NotIn, values: [\"gpu\"]}",
        ],
    );
    assert_eq!(
        each(&reserving(&cluster.api, POLICIES), "/metadata/name"),
        ["berth-reserve-enforce"]
    );
    // An older pod can still be edited, and so lose its finalizers.
    cluster
        .kubectl("label pods -n older --all edited=yes", "")
        .ok();

    cluster.api.enact(&pool("gpu", "nodeSelector: {pool: gpu}"));
    until(|| reserving(&cluster.api, POLICIES), Vec::is_empty);
    until(
        || cluster.api.get("/apis/berth.dev/v1/berthpools/gpu"),
        |pool| api::condition(pool, "Reserved").is_null(),
    );
}

pub fn the_last_good_policy_stays(cluster: &Cluster) {
    let _controller = cluster.controller("");
    reserve(cluster, "ml");

    // No admission policy may act on another, but the API server limits an object's annotations.
    let many =
        Vec::from_iter((0..5_000).map(|index| format!("{}-{index}", "n".repeat(55)))).join(",");
    cluster
        .api
        .enact(&gpu(&format!("namespaces: [default, {many}]")));
    cluster.await_reason(
        "gpu",
        "Reserved",
        "Rejected",
        &["the last good policy stays in force"],
    );
    assert!(refuses(cluster, WILDCARD));
    reserve(cluster, "ml");

    cluster.make_invalid("berthpools", "gpu");
    cluster.await_reason("gpu", "Reserved", "Enforced", &["its last valid rule"]);
    cluster.nodes.add(&["gpu-3"], GPU_NODE);
    until_eq(|| refuses(cluster, "nodeName: gpu-3"), true);
    cluster.restore_crds();
}

pub fn a_burst_of_nodes_is_written_once(cluster: &Cluster) {
    let _controller = cluster.controller("");
    reserve(cluster, "ml");
    let path = format!("{POLICIES}/berth-reserve-enforce");
    let started = std::time::Instant::now();
    for index in 0..60 {
        cluster.nodes.join(&format!("burst-{index}"), GPU_NODE);
    }
    cluster.api.delete(&nodes::path("gpu-1"));
    until_eq(
        || {
            [
                refuses(cluster, "nodeName: burst-59"),
                refuses(cluster, "nodeName: gpu-1"),
            ]
        },
        [true, false],
    );
    let writes = cluster.api.get(&path)["metadata"]["generation"]
        .as_u64()
        .unwrap()
        - 1;
    assert!(
        writes <= 1 + started.elapsed().as_secs() / 2,
        "{writes} writes"
    );

    cluster.api.delete(&path);
    until(|| cluster.api.get(&path), Value::is_object);
}

pub fn it_outlives_berth_and_goes_with_its_job(cluster: &Cluster) {
    let upgrade =
        "upgrade berth charts/berth -n berth --reuse-values --set controller.jobs.reserve=false";
    let page = include_str!("../../../docs/reserved-pools.md").replace("\\\n", "");
    let emergency = page
        .lines()
        .filter_map(|line| line.strip_prefix("kubectl "))
        .find(|line| line.starts_with("delete "))
        .unwrap();
    for (program, line) in [
        ("helm", upgrade),
        ("kubectl", emergency),
        ("helm", "uninstall berth -n berth"),
    ] {
        cluster.install_chart(VALUES);
        cluster.start_berth("");
        let controller = cluster.controller("");
        reserve(cluster, "ml");
        controller.stop();
        cluster.stop_berth();
        assert!(refuses(cluster, WILDCARD));
        process::run(&mut cluster.command("admin", program, line), "").ok();
        until(|| reserving(&cluster.api, POLICIES), Vec::is_empty);
        until_eq(|| refuses(cluster, WILDCARD), false);
    }
    // The garbage collector may remove the binding before kubectl does, and that is no failure.
    until(|| reserving(&cluster.api, BINDINGS), Vec::is_empty);
    cluster.kubectl(emergency, "").ok();
}

pub fn a_pool_that_is_rejected_keeps_its_old_rule_alone(cluster: &Cluster) {
    let _controller = cluster.controller("");
    let vast = |count: usize, mode: &str| {
        let names: Vec<String> = (0..count).map(|index| format!("n{index:060}")).collect();
        let reserved = format!("namespaces: [{}], mode: {mode}", names.join(", "));
        pool(
            "vast",
            &format!(
                "nodeSelector: {{pool: vast}}, taints: [{{key: vast, effect: NoSchedule}}], reservedFor: {{{reserved}}}"
            ),
        )
    };
    cluster.api.enact(&vast(1, "Audit"));
    cluster.await_reason("vast", "Reserved", "Audit", &[]);
    // The policy's record of it would be larger than an annotation may be.
    cluster.api.create(&merged(
        yaml(&vast(5000, "Enforce")),
        "metadata: {name: vaster}",
    ));
    cluster
        .api
        .patch("/apis/berth.dev/v1/berthpools/vast", &vast(5000, "Enforce"));
    cluster.await_reason(
        "vast",
        "Reserved",
        "Rejected",
        &["the last good policy stays in force"],
    );
    cluster.await_reason(
        "vaster",
        "Reserved",
        "Rejected",
        &["the pool is not reserved"],
    );
    reserve(cluster, "ml");
    let audit = cluster.api.get(&format!("{POLICIES}/berth-reserve-audit"));
    assert_has(
        text(&audit["metadata"]["annotations"]["berth.dev/reserved"]),
        &["\"vast\""],
    );
}

//! `berth explain` on files.

use crate::support::objects::*;
use crate::support::process::{Ran, berth};
use crate::support::*;

fn explain(policies: &str, flags: &str, objects: &[Value]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, policies).unwrap();
    let manifests: String = objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect();
    berth(
        &format!("explain --policy {} -f - {flags}", file.path().display()),
        manifests,
    )
}

#[test]
fn each_kind_gives_its_controllers_pod() {
    let of = |kind| workload(kind, "shop", "web", 1, "");
    let cron = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "web"}, "spec": {"jobTemplate": of("Job")}});
    let cases = [
        (pod("shop", "web", ""), 9),
        (of("Deployment"), 1),
        (of("ReplicaSet"), 2),
        (of("StatefulSet"), 3),
        (of("DaemonSet"), NEVER),
        (of("Job"), 4),
        (cron, 4),
        (merged(of("ReplicationController"), "apiVersion: v1"), 5),
        (
            merged(of("DeploymentConfig"), "apiVersion: apps.openshift.io/v1"),
            5,
        ),
    ];
    let owners = [
        "Deployment",
        "ReplicaSet",
        "StatefulSet",
        "Job",
        "ReplicationController",
    ]
    .into_iter()
    .zip(1..);
    let components: String = owners
        .map(|(kind, seconds)| {
            format!(
                "{{name: {kind}, match: [{{ownerKinds: [{kind}]}}], notReadySeconds: {seconds}}},"
            )
        })
        .collect();
    let others = [merged(of("Service"), "apiVersion: v1, spec: null")];
    let objects: Vec<Value> = cases
        .iter()
        .map(|(object, _)| object.clone())
        .chain(others)
        .collect();
    let policies = policy(
        "a",
        &format!("defaults: {{notReadySeconds: 9}}, components: [{components}]"),
    );
    let report = explain(&policies, "-o json -n given", &objects).ok().json();
    let rows = items(&report["workloads"]);
    let found: Vec<_> = rows
        .iter()
        .map(|row| (&row["kind"], waits(&row["pod"])[0]))
        .collect();
    assert_eq!(
        found,
        cases
            .each_ref()
            .map(|(object, seconds)| (&object["kind"], *seconds))
    );
    assert_eq!(
        [&rows[0]["namespace"], &rows[6]["namespace"]],
        ["shop", "given"]
    );
    assert_eq!(report["passedOver"], json!({"Service": 1}));
}

#[test]
fn a_person_sees_the_waits_the_pool_and_who_decided() {
    let said = [
        "Deployment istio-system/istiod",
        "300s → 20s",
        "component pilot",
        "pool infra",
        "600s, unchanged",
        "the pod's value stands",
    ];
    berth(
        "explain --policy examples/service-mesh.yaml -f examples/workloads",
        "",
    )
    .expect(0, &said);
}

#[test]
fn namespace_labels_come_from_the_input_or_a_flag() {
    let gold = policy(
        "gold",
        "namespaceSelector: {matchLabels: {tier: gold}}, defaults: {notReadySeconds: 9}",
    );
    let objects = [
        pod("shop", "web", ""),
        yaml("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: gold}}}"),
    ];
    explain(&gold, "", &objects).expect(0, &["300s → 9s"]);
    explain(
        &gold,
        "--namespace-labels tier=gold --cluster-default-seconds 40",
        &objects[..1],
    )
    .expect(0, &["40s → 9s"]);
    explain(&gold, "", &objects[..1])
        .expect(0, &["no policy covers", "no labels are known for shop"]);
}

#[test]
fn a_refusal_or_a_broken_workload_is_exit_1_and_the_rest_is_shown() {
    let strict = policy(
        "strict",
        "defaults: {nodeSelector: {a: b}, onConflict: {placement: Deny}}",
    );
    for (fields, said) in [
        ("spec: {nodeSelector: {a: c}}", "1 refused"),
        ("spec: {nodeSelector: {a: true}}", "put it in quotes"),
        ("spec: {tolerations: [[a, Exists]]}", "tolerations"),
        ("spec: {tolerations: {key: a}}", "expected a list"),
        ("spec: {affinity: []}", "Pod bad"),
        ("spec: null", "spec is missing"),
    ] {
        explain(
            &strict,
            "",
            &[pod("shop", "bad", fields), pod("shop", "good", "")],
        )
        .expect(1, &[said, "Pod shop/good"]);
    }
}

#[test]
fn a_misspelt_kind_or_an_empty_input_is_not_passed_over() {
    let fast = policy("fast", "defaults: {notReadySeconds: 9}");
    for slip in ["kind: deployment", "kind: Deploymnet", "apiVersion: app/v1"] {
        let object = merged(workload("Deployment", "shop", "web", 1, ""), slip);
        explain(&fast, "", &[object]).expect(1, &["apps/v1"]);
    }
    explain(&fast, "", &[workload("Ｊｏｂ", "shop", "web", 1, "")]).expect(1, &["is not a kind"]);
    explain(&fast, "", &[]).expect(1, &["<stdin>"]);
}

const STRICT: &str = "defaults: {nodeSelector: {a: b}, onConflict: {placement: Deny}}";

#[test]
fn any_kind_with_a_pod_template_is_judged_and_others_are_named() {
    let strict = policy("strict", STRICT);
    let of = |version: &str, kind: &str| {
        merged(
            workload(kind, "shop", "web", 1, "spec: {nodeSelector: {a: c}}"),
            &format!("apiVersion: {version}"),
        )
    };
    let template = of("a", "A")["spec"]["template"].take();
    let nested = merged(
        of("kubeflow.org/v1", "PyTorchJob"),
        &format!(
            "spec: {{template: null, specs: {{Master: {{template: {template}}}, Worker: {{template: {template}}}}}}}"
        ),
    );
    let judged = [
        of("argoproj.io/v1alpha1", "Rollout"),
        of("serving.knative.dev/v1", "Service"),
        of("apps.kruise.io/v1", "StatefulSet"),
        nested,
    ];
    explain(&strict, "", &judged).expect(1, &["Rollout shop/web", "5 refused"]);
    explain(&strict, "", &[of("apps.kruise.io/v1", "DaemonSet")]).expect(0, &["never changed"]);

    let others = [
        yaml(
            "{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: app}, objects: []}",
        ),
        yaml(
            "{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: main}, spec: {replicas: 2}}",
        ),
        yaml(
            "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {}}}",
        ),
    ];
    let ran = explain(&strict, "", &others).expect(
        0,
        &[
            "not judged: Template app, Prometheus main;",
            "No workload was judged",
        ],
    );
    assert!(!ran.stdout.contains("refused"));
}

#[test]
fn a_stored_pods_node_is_not_its_own_choice() {
    let strict = policy("strict", "defaults: {nodeSelector: {a: b}}");
    let bound = pod("shop", "web", "spec: {nodeName: w1}");
    explain(&strict, "", std::slice::from_ref(&bound)).expect(0, &["the pod names its node"]);
    explain(&strict, "", &[merged(bound, "metadata: {uid: u}")])
        .expect(0, &["add nodeSelector a=b", "1 out of sync"]);
}

#[test]
fn a_kustomization_must_be_built_first() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("web.yaml"),
        pod("shop", "web", "").to_string(),
    )
    .unwrap();
    std::fs::write(
        folder.path().join("kustomization.yml"),
        "resources: [web.yaml]",
    )
    .unwrap();
    let explain = |path: &str| {
        berth(
            &format!(
                "explain --policy examples/fast-failover.yaml -f {}{path}",
                folder.path().display()
            ),
            "",
        )
    };
    explain("").expect(1, &["kubectl kustomize"]);
    explain("/web.yaml").expect(0, &["Pod shop/web"]);
}

#[test]
fn data_holds_nothing_that_a_terminal_acts_on() {
    let name = "a\u{9b}b\u{202e}c\u{7f}";
    let mut object = pod("shop", "web", "");
    object["metadata"]["name"] = name.into();
    let escaped = object.to_string().replace(name, r"a\u009bb\u202ec\u007f");
    for format in ["json", "yaml"] {
        let shown = berth(
            &format!("explain --policy examples/fast-failover.yaml -f - -o {format}"),
            &escaped,
        )
        .ok()
        .stdout;
        assert!(
            !shown.contains(['\u{9b}', '\u{202e}', '\u{7f}']),
            "{format}"
        );
        assert_eq!(yaml(&shown)["workloads"][0]["name"], name);
    }
}

#[test]
fn the_example_places_a_gateway_api_gateway() {
    let gateway = pod(
        "istio-system",
        "edge",
        "metadata: {labels: {gateway.networking.k8s.io/gateway-name: edge}}",
    );
    berth(
        "explain --policy examples/service-mesh.yaml -f -",
        gateway.to_string(),
    )
    .expect(0, &["pool infra (Preferred)"]);
}

#[test]
fn a_spread_is_explained_and_audited() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("policy.yaml");
    let explain = |mode: &str, spec: &str| {
        let settings = "spread: {topologyKeys: [zone], relaxDuringOutage: true}";
        std::fs::write(
            &file,
            objects::policy("apart", &format!("mode: {mode}, defaults: {{{settings}}}")),
        )
        .unwrap();
        let web = objects::workload("Deployment", "shop", "web", 3, &format!("spec: {{{spec}}}"));
        berth(
            &format!("explain --policy {} -f - -o json", file.display()),
            web.to_string(),
        )
        .ok()
        .json()["workloads"][0]
            .take()
    };
    let plain = explain("Enforce", "");
    assert_eq!(
        (&plain["spread"]["topologyKeys"], &plain["changed"]),
        (
            &json!([
                "zone",
                "kubernetes.io/hostname",
                "topology.kubernetes.io/zone"
            ]),
            &json!(true)
        )
    );
    assert_eq!(
        plain["pod"]["spec"]["topologySpreadConstraints"][0]["topologyKey"],
        "zone"
    );
    let own = explain("Enforce", &objects::spread("web", "rack", ""));
    assert_eq!(own["spread"]["relaxedDuringOutage"], json!(["rack"]));
    assert_eq!(
        (&own["spread"]["notes"][0]["reason"], &own["notes"]),
        (&json!("not_spread"), &json!([]))
    );
    let audited = explain("Audit", "");
    assert_eq!(
        (&audited["notes"][0]["reason"], &audited["changed"]),
        (&json!("audit"), &json!(false))
    );
}

//! `berth import`

use crate::support::judge::{Judge, defaulted};
use crate::support::objects::*;
use crate::support::process::berth;
use crate::support::*;

const CONTROL_PLANE: &str = "
apiVersion: maistra.io/v2
kind: ServiceMeshControlPlane
metadata: {name: main, namespace: mesh}
spec:
  runtime:
    defaults:
      pod:
        nodeSelector: {role: infra}
        tolerations:
          - {key: infra, effect: NoSchedule}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 40}
    components:
      pilot: {deployment: {replicas: 2}, pod: {nodeSelector: {role: core}, tolerations: []}}
      tracing.jaeger: {pod: {nodeSelector: {role: traces}, affinity: {}}}
  gateways:
    egress:
      runtime:
        pod:
          tolerations:
            - {key: edge, operator: Exists}
            - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
";

#[test]
fn a_component_replaces_the_selector_and_the_tolerations_each_as_a_whole() {
    let lost = [
        "components.pilot.deployment is not carried over",
        "tracing.jaeger.pod.affinity is not carried over",
    ];
    let judge = Judge::new(&berth("import -f -", CONTROL_PLANE).expect(0, &lost).stdout);
    for (labels, role, seconds, toleration) in [
        ("app: kiali", "infra", [40, 300], "infra:NoSchedule"),
        ("app: istiod", "core", [40, 300], "infra:NoSchedule"),
        ("app: jaeger", "traces", [40, 300], "infra:NoSchedule"),
        ("istio: egressgateway", "infra", [300, 15], "edge"),
    ] {
        let (pod, _) = judge.create(&defaulted(pod(
            "mesh",
            "x",
            &format!("metadata: {{labels: {{{labels}}}}}"),
        )));
        assert_eq!(
            (&pod["spec"]["nodeSelector"], waits(&pod)),
            (&json!({"role": role}), seconds),
            "{labels}"
        );
        assert_eq!(
            brief(&pod["spec"]["tolerations"])[2..],
            [toleration],
            "{labels}"
        );
    }
}

#[test]
fn namespace_annotations_become_a_policy_and_the_rest_is_listed() {
    let import = |annotations: &str| {
        berth(
            "import -o json -f -",
            format!(
                "{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, annotations: {{{annotations}}}}}}}"
            ),
        )
    };
    let annotations = r#"openshift.io/node-selector: 'env=prod', scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[]',
        scheduler.alpha.kubernetes.io/defaultTolerations: '[{"operator":"Exists"},{"key":"a","operator":"Maybe"}]'"#;
    let ran = import(annotations).expect(
        0,
        &[
            "does not restrict",
            "wildcard for NoExecute",
            "not valid in a policy",
        ],
    );
    let defaults = "{notReadySeconds: Unchanged, unreachableSeconds: Unchanged, nodeSelector: {env: prod}, \
        tolerations: [{operator: Exists, effect: NoSchedule}], onConflict: {placement: Deny}}";
    assert_eq!(
        ran.json()["items"][0]["spec"],
        json!({"namespaces": ["shop"], "defaults": yaml(defaults)})
    );
    berth("check -", ran.stdout).ok();
    assert_eq!(
        import("openshift.io/node-selector: 'env!=prod'")
            .expect(
                1,
                &[
                    "not a label key",
                    "nothing to import, for the reasons above"
                ]
            )
            .stdout,
        ""
    );
}

#[test]
fn each_gateway_gets_its_own_nodes() {
    let on = |pool: &str| format!("runtime: {{pod: {{nodeSelector: {{pool: {pool}}}}}}}");
    let control_plane = format!(
        "{{apiVersion: maistra.io/v2, kind: ServiceMeshControlPlane, metadata: {{name: main, namespace: mesh}}, spec: {{\
         runtime: {{defaults: {{pod: {{nodeSelector: {{pool: base}}}}}}, components: {{3scale: {{pod: {{nodeSelector: {{pool: api}}}}}}}}}}, \
         gateways: {{ingress: {{{}}}, egress: {{namespace: out, {}}}, \
         additionalIngress: {{plain: {{}}, renamed: {{service: {{metadata: {{labels: {{app: other}}}}}}, {}}}}}}}}}}}",
        on("front"),
        on("back"),
        on("side")
    );
    let judge = Judge::new(&berth("import -f -", control_plane).ok().stdout);
    for (namespace, labels, pool) in [
        ("mesh", "istio: ingressgateway", "front"),
        ("out", "istio: egressgateway", "back"),
        ("out", "app: unrelated", ""),
        ("mesh", "app: plain, istio: ingressgateway", "base"),
        ("mesh", "app: other, istio: ingressgateway", "side"),
        ("mesh", "app: 3scale-istio-adapter", "api"),
    ] {
        let (pod, _) = judge.create(&pod(
            namespace,
            "x",
            &format!("metadata: {{labels: {{{labels}}}}}"),
        ));
        assert_eq!(text(&pod["spec"]["nodeSelector"]["pool"]), pool, "{labels}");
    }
}

#[test]
fn tolerations_are_read_as_the_api_server_does_and_half_a_placement_is_never_printed() {
    let import = |tolerations: &str| {
        let annotations = json!({"scheduler.alpha.kubernetes.io/node-selector": "a=b", "scheduler.alpha.kubernetes.io/defaultTolerations": tolerations});
        berth("import -o json -f -", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "annotations": annotations}}).to_string())
    };
    let ran = import(r#"[{"Key": "a", "VALUE": "b", "Effect": "NoSchedule", "note": 1}]"#)
        .expect(0, &["annotation to \"\""]);
    assert_eq!(
        brief(&ran.json()["items"][0]["spec"]["defaults"]["tolerations"]),
        ["a=b:NoSchedule"]
    );
    for broken in ["[{", r#"{"key": "a"}"#, r#"[{"key": 5}]"#] {
        assert_eq!(import(broken).expect(1, &["half of one"]).stdout, "");
    }
}

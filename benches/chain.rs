//! The time that a pod's creation gains through a real API server.

use crate::sample::{self, one_policy};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::server::Server;
use crate::support::*;
use crate::{figure, floor, quantile, target};

const PODS: usize = 1_000;

/// Berth's change as a MutatingAdmissionPolicy. It writes no stamp, and looks for no conflict.
const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: same}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: policy}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          object.spec.tolerations.transformList(i, t, t.?tolerationSeconds.orValue(0) == 300,
            JSONPatch{op: "replace", path: "/spec/tolerations/" + string(i) + "/tolerationSeconds", value: 60})
          + ["NoSchedule", "NoExecute"].map(effect, JSONPatch{op: "add", path: "/spec/tolerations/-",
            value: {"key": "infra", "operator": "Equal", "value": "reserved", "effect": effect}})
          + [JSONPatch{op: "add", path: "/spec/nodeSelector", value: {"node-role.kubernetes.io/infra": ""}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: same}
spec: {policyName: same}
"#;

/// The same policy with all of Berth's change: its stamp, and its condition on which pods to spare.
fn whole_policy(entry: &Value, applied: &Value) -> String {
    let mut objects = documents(
        &POLICY
            .replace(": same}", ": whole}")
            .replace(": policy}", ": whole}"),
    );
    let spec = &mut objects[0]["spec"];
    spec["matchConditions"] = entry["matchConditions"].clone();
    let expression = &mut spec["mutations"][0]["jsonPatch"]["expression"];
    let annotate = format!(
        r#"JSONPatch{{op: "add", path: "/metadata/annotations/berth.dev~1applied", value: {applied}}}"#
    );
    *expression = format!("{} + [{annotate}]", text(expression)).into();
    objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect()
}

const WAYS: [(&str, &str); 6] = [
    ("nothing", "No mutation"),
    ("floor", "The floor, with a fixed patch and no stamp"),
    ("policy", "A policy, with no stamp or match condition"),
    ("whole", "A policy, with Berth's stamp and match condition"),
    ("always", "Berth, as the chart installs it"),
    (
        "webhook",
        "Berth, with the match condition of failurePolicy Fail",
    ),
];

pub fn through_the_api_server() {
    let flags = "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true";
    let cluster = Plane::start(flags).with_berth("failurePolicy: Fail");
    let api = &cluster.api;
    api.enact(&one_policy());
    api.apply(POLICY);
    api.namespace("webhook", "");
    ["nothing", "policy", "whole"]
        .iter()
        .for_each(|name| api.namespace(name, "labels: null"));

    let placement = |name: &str| {
        let spec = api.dry_run(&sample::pod(name)).json()["spec"].take();
        (spec["nodeSelector"].clone(), spec["tolerations"].clone())
    };
    let wanted = placement("webhook");
    assert_eq!(wanted.0, json!({INFRA_LABEL: ""}));
    let add = |field: &str, value: &Value| json!({"op": "add", "path": format!("/spec/{field}"), "value": value});
    let bare = floor::start(
        &json!([
            add("nodeSelector", &wanted.0),
            add("tolerations", &wanted.1)
        ]),
        1,
    );
    sample::register(&cluster, "floor", floor::client_config(&bare, "/patch"));
    let entry = api.get(chart::WEBHOOKS)["webhooks"][0].take();
    // Under its default of Ignore, the chart registers the webhook with no match condition.
    sample::register(&cluster, "always", entry["clientConfig"].clone());
    api.apply(&whole_policy(
        &entry,
        &api.dry_run(&sample::pod("webhook")).json()["metadata"]["annotations"][STAMP],
    ));
    WAYS[1..]
        .iter()
        .for_each(|(name, _)| until_eq(|| placement(name), wanted.clone()));

    let times = sample::creation_times(api, WAYS.map(|(name, _)| sample::pod(name)), PODS);
    let added = |times_with: &[f64]| quantile(times_with, 0.5) - quantile(&times[0], 0.5);
    for ((_, what), times) in WAYS.iter().zip(&times) {
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(times, share));
        figure(
            what,
            format!(
                "p50 {p50:.2} ms, p99 {p99:.2} ms, adds {:.2} ms",
                added(times)
            ),
        );
    }
    let over = |own: usize, base: usize| added(&times[own]) / added(&times[base]);
    target(
        "Time that Berth adds, over the bare policy's",
        over(4, 2),
        1.0,
    );
    figure(
        "Time that Berth adds, over the floor's",
        format!("{:.2}", over(4, 1)),
    );
    target(
        "The same under Fail, over the whole policy's",
        over(5, 3),
        1.0,
    );
    if let Some(program) = crate::baseline() {
        against_the_baseline(&cluster, &program);
    }
}

/// Both serve the policy from a file, so that only the program differs.
fn against_the_baseline(cluster: &Plane, baseline: &str) {
    let _servers =
        [("own", env!("CARGO_BIN_EXE_berth")), ("baseline", baseline)].map(|(name, program)| {
            let server = Server::of_program(program, "", &one_policy(), "");
            sample::register(cluster, name, floor::client_config(&server, "/mutate/pods"));
            let pod = sample::pod(name);
            let selector = || cluster.api.dry_run(&pod).json()["spec"]["nodeSelector"].take();
            until_eq(selector, json!({INFRA_LABEL: ""}));
            server
        });
    let pods = ["nothing", "own", "baseline"].map(sample::pod);
    let times = sample::creation_times(&cluster.api, pods, 3 * PODS);
    let added = |way: usize| quantile(&times[way], 0.5) - quantile(&times[0], 0.5);
    target(
        "Time that Berth adds, over the baseline's",
        added(1) / added(2),
        1.03,
    );
}

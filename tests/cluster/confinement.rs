//! What Berth's accounts may write. Every other scenario runs under the same policies.

use crate::harness::Suite;
use crate::support::api::Api;
use crate::support::chart::WEBHOOKS;
use crate::support::http::Reply;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

const POD: &str = "/api/v1/namespaces/apps/pods/web";
const STATUS: &str = "/api/v1/namespaces/apps/pods/web/status";
const NODE: &str = "/api/v1/nodes/worker";
const JOBS: [&str; 7] = [
    "drain",
    "sync",
    "reserve",
    "forecast",
    "fastEviction",
    "earlyReplacement",
    "holdEvictions",
];
const EVERY_RIGHT: &str = "enroll: {enabled: true}, sync: {schedule: '@yearly'}, controller: {enabled: true, jobs: {earlyReplacement: true}}";

pub fn register(suite: &mut Suite) {
    suite
        .shared(start)
        .scenario(each_account_and_job_makes_its_own_writes_and_no_other)
        .scenario(its_writes_pass_on_the_largest_objects_and_beside_another_webhook)
        .scenario(no_one_else_is_held_and_no_account_can_edit_the_policies);
}

fn owner(kind: &str, name: &str) -> String {
    format!("{{apiVersion: apps/v1, kind: {kind}, name: {name}, uid: {name}, controller: true}}")
}

fn web(name: &str) -> Value {
    let metadata = format!(
        "labels: {{pod-template-hash: h}}, annotations: {{team: a, berth.dev/applied: x}}, ownerReferences: [{}]",
        owner("ReplicaSet", "web-h")
    );
    pod("apps", name, &format!("metadata: {{{metadata}}}"))
}

fn start() -> Plane {
    let plane = Plane::start("");
    plane.install_chart(EVERY_RIGHT);
    plane.api.namespace("apps", "labels: null");
    plane.api.create(&web("web"));
    plane.api.patch(STATUS, "status: {podIP: 10.0.0.1, conditions: [{type: Ready, status: Unknown}, {type: PodScheduled, status: 'True'}]}");
    let labels = "a.node-restriction.kubernetes.io/tier: gold, node-role.kubernetes.io/master: '', own: label";
    plane.api.create(&nodes::node(
        "worker",
        &format!("metadata: {{labels: {{{labels}}}, annotations: {{team: a}}}}"),
    ));
    plane
}

fn account(plane: &Plane, name: &str) -> Api {
    plane.api.impersonating(
        &format!("system:serviceaccount:berth:{name}"),
        "system:serviceaccounts",
    )
}

fn attempt(api: &Api, path: &str, patch: &str) -> Reply {
    api.call("PATCH", &format!("{path}?dryRun=All"), &yaml(patch))
}

fn await_confinement(plane: &Plane) {
    for (path, patch) in others()
        .into_iter()
        .filter(|(_, patch)| patch.contains("finalizers"))
    {
        let name = if path == WEBHOOKS {
            "berth"
        } else {
            "berth-controller"
        };
        until(
            || attempt(&account(plane, name), path, &patch),
            |reply| reply.body.contains("Berth may"),
        );
    }
}

fn in_entry(field: &str, value: &str) -> String {
    format!("[{{op: add, path: /webhooks/0/{field}, value: {value}}}]")
}

fn conditions(ready: &str, scheduled: &str) -> String {
    format!(
        "status: {{conditions: [{{type: Ready, status: '{ready}', reason: NodeSilent}}, {{type: PodScheduled, status: '{scheduled}'}}]}}"
    )
}

fn its_own() -> Vec<(&'static str, String)> {
    vec![
        (WEBHOOKS, in_entry("clientConfig/caBundle", "YQ==")),
        (POD, "[{op: add, path: /spec/tolerations/-, value: {key: pool, operator: Exists}}]".into()),
        (POD, "metadata: {annotations: {berth.dev/applied: null, berth.dev/surged: x, controller.kubernetes.io/pod-deletion-cost: '-1'}}".into()),
        (POD, "metadata: {labels: {pod-template-hash: null}, managedFields: [{}]}".into()),
        (STATUS, conditions("False", "True")),
        (NODE, "{metadata: {labels: {pool: a, own: null}, annotations: {berth.dev/held: x}}, spec: {unschedulable: true, taints: [{key: a, effect: NoExecute}]}}".into()),
    ]
}

fn others() -> Vec<(&'static str, String)> {
    let finalizer = || "metadata: {finalizers: [example.com/keep]}".to_owned();
    let owners = |list: &str| format!("metadata: {{ownerReferences: [{list}]}}");
    let label = |entry: &str| format!("metadata: {{labels: {{{entry}}}}}");
    vec![
        (WEBHOOKS, in_entry("clientConfig", "{url: 'https://thief.invalid'}")),
        (WEBHOOKS, in_entry("clientConfig/service/namespace", "thief")),
        (WEBHOOKS, in_entry("rules/0/resources", "[secrets]")),
        (WEBHOOKS, in_entry("namespaceSelector", "{}")),
        (WEBHOOKS, in_entry("objectSelector", "{matchLabels: {a: b}}")),
        (WEBHOOKS, in_entry("matchConditions", "[{name: a, expression: 'false'}]")),
        (WEBHOOKS, "[{op: remove, path: /webhooks/1}]".into()),
        (WEBHOOKS, "[{op: copy, from: /webhooks/0, path: /webhooks/-}, {op: replace, path: /webhooks/0/name, value: a.b.c}]".into()),
        (WEBHOOKS, "metadata: {annotations: {berth.dev/certificate-secret: other}}".into()),
        (WEBHOOKS, finalizer()),
        (POD, "[{op: replace, path: /spec/containers/0/image, value: thief}]".into()),
        (POD, "spec: {activeDeadlineSeconds: 1}".into()),
        (POD, label("app: other")),
        (POD, "metadata: {labels: null}".into()),
        (POD, "metadata: {annotations: {team: b}}".into()),
        (POD, "metadata: {annotations: null}".into()),
        (POD, finalizer()),
        (POD, owners("")),
        (POD, owners(&owner("StatefulSet", "web"))),
        (POD, owners(&owner("ReplicaSet", "other"))),
        (POD, owners(&format!("{}, {{apiVersion: v1, kind: Secret, name: a, uid: a}}", owner("Deployment", "web")))),
        (STATUS, conditions("True", "True")),
        (STATUS, conditions("False", "False")),
        (STATUS, "status: {podIP: 10.0.0.2, podIPs: null}".into()),
        (STATUS, "status: {phase: Failed}".into()),
        (STATUS, label("app: other")),
        (STATUS, finalizer()),
        (NODE, label("node-role.kubernetes.io/control-plane: ''")),
        (NODE, label("node-role.kubernetes.io/master: null")),
        (NODE, label("node-restriction.kubernetes.io/tier: gold")),
        (NODE, label("a.node-restriction.kubernetes.io/tier: lead")),
        (NODE, "metadata: {annotations: {team: null}}".into()),
        (NODE, "spec: {providerID: 'thief://a'}".into()),
        (NODE, "metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: a, uid: a}]}".into()),
        (NODE, finalizer()),
    ]
}

/// The account has the right to patch `paths`, and no others.
#[track_caller]
fn check(plane: &Plane, name: &str, paths: &[&str]) {
    let api = account(plane, name);
    for (path, patch) in its_own() {
        let code = if paths.contains(&path) { 200 } else { 403 };
        until(
            || (name, &patch, attempt(&api, path, &patch)),
            |(.., reply)| reply.code == code,
        );
    }
    for (path, patch) in others() {
        let reply = attempt(&api, path, &patch);
        // Without the right to delete a pod, a plugin refuses a change of its owner first.
        let is_confined = reply.body.contains("denied request: Berth may")
            || reply.body.contains("cannot set an ownerRef");
        assert!(
            if paths.contains(&path) {
                is_confined
            } else {
                reply.code == 403
            },
            "{name}: {patch}: {reply:?}"
        );
    }
}

fn each_account_and_job_makes_its_own_writes_and_no_other(plane: &Plane) {
    await_confinement(plane);
    check(plane, "berth", &[WEBHOOKS, NODE]);
    check(plane, "berth-sync", &[POD]);
    let rights: [&[&str]; 7] = [
        &[POD, NODE],
        &[POD],
        &[],
        &[],
        &[NODE],
        &[POD, STATUS, NODE],
        &[POD],
    ];
    for (job, paths) in JOBS.into_iter().zip(rights) {
        let switches = JOBS
            .map(|other| format!("{other}: {}", other == job))
            .join(", ");
        plane.install_chart(&format!(
            "controller: {{enabled: true, jobs: {{{switches}}}}}"
        ));
        check(plane, "berth-controller", paths);
    }
    check(plane, "berth", &[WEBHOOKS]);
    plane.install_chart(EVERY_RIGHT);
    check(plane, "berth-controller", &[POD, STATUS, NODE]);
    let detach = format!(
        "metadata: {{ownerReferences: [{}]}}",
        owner("Deployment", "web")
    );
    assert_eq!(
        attempt(&account(plane, "berth-controller"), POD, &detach).code,
        200
    );
}

fn its_writes_pass_on_the_largest_objects_and_beside_another_webhook(plane: &Plane) {
    await_confinement(plane);
    let many = |count: usize| Value::from_iter((0..count).map(|index| (format!("k{index}"), "")));
    let mut large = web("large");
    large["metadata"]["annotations"] = many(30_000);
    large["metadata"]["labels"] = many(5_000);
    large["spec"]["containers"][0]["env"] = (0..10_000)
        .map(|index| json!({"name": format!("V{index}"), "value": "a"}))
        .collect();
    let large = api::path(&plane.api.create(&large));
    let mut node = nodes::node("large", "");
    node["metadata"]["annotations"] = many(30_000);
    node["metadata"]["labels"] = many(5_000);
    node["status"]["images"] = (0..2_000)
        .map(|index| json!({"names": [format!("image-{index}")]}))
        .collect();
    let node = api::path(&plane.api.create(&node));

    let _labelling = guard::patching(
        &plane.api,
        "apps",
        yaml("[{op: add, path: /metadata/labels/seen, value: 'yes'}]"),
    );
    let configuration =
        "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/z-patching";
    plane.api.patch(
        configuration,
        "[{op: add, path: /webhooks/0/rules/0/operations, value: [UPDATE]}]",
    );
    let api = account(plane, "berth-controller");
    let annotate =
        "metadata: {annotations: {berth.dev/surged: x}, labels: {pod-template-hash: other}}";
    until(
        || attempt(&api, POD, annotate).json()["metadata"]["labels"]["seen"].take(),
        |seen| seen == "yes",
    );
    for (path, patch) in [
        (&large, annotate),
        (
            &format!("{large}/status"),
            "status: {conditions: [{type: Ready, status: 'False'}]}",
        ),
        (
            &node,
            "metadata: {annotations: {berth.dev/held: x}, labels: {pool: a}}",
        ),
    ] {
        let reply = attempt(&api, path, patch);
        assert_eq!(reply.code, 200, "{path}: {:.500}", reply.body);
    }
    plane.api.delete(configuration);
}

fn no_one_else_is_held_and_no_account_can_edit_the_policies(plane: &Plane) {
    await_confinement(plane);
    // An account of the same name in another namespace is someone else.
    for api in [
        plane.api.clone(),
        plane
            .api
            .impersonating("system:serviceaccount:other:berth", "system:masters"),
    ] {
        for (path, patch) in others() {
            let reply = attempt(&api, path, &patch);
            assert_eq!(reply.code, 200, "{patch}: {:.300}", reply.body);
        }
    }
    for name in ["berth", "berth-controller", "berth-sync"] {
        for kind in [
            "validatingadmissionpolicies",
            "validatingadmissionpolicybindings",
        ] {
            let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}/berth-confine-pods");
            assert_eq!(
                attempt(&account(plane, name), &path, "metadata: {labels: {a: b}}").code,
                403
            );
            assert_eq!(
                account(plane, name)
                    .call("DELETE", &path, &Value::Null)
                    .code,
                403
            );
        }
    }
    plane.install_chart(&format!("{EVERY_RIGHT}, rbac: {{confine: false}}"));
    until_eq(
        || {
            attempt(
                &account(plane, "berth-controller"),
                POD,
                "metadata: {labels: {app: other}}",
            )
            .code
        },
        200,
    );
    // With no account that may write to pods, no update of one pays for a policy.
    plane.install_chart("");
    let policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    assert_eq!(
        each(&plane.api.list(policies), "/metadata/name"),
        ["berth-confine-nodes", "berth-confine-webhook"]
    );
    plane.install_chart(EVERY_RIGHT);
}

//! From the last release's chart to today's, and back.
//!
//! BERTH_EARLIER names a static build of that release. Without it, today's program runs under both charts.

mod mid_surge;

pub use mid_surge::in_mid_surge_and_back;

use std::collections::BTreeSet;
use std::time::Duration;

use super::rollout::{await_replicas, under_traffic};
use crate::kubelet::{in_sandbox, load_image, start_kubelet, start_proxy, start_runtime};
use crate::support::chart::{SECRET, bundle, ca};
use crate::support::nodes::Nodes;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::process::{BERTH, Ran, command, run};
use crate::support::*;

const RELEASED: &str = "tests/released/berth-0.3.0.tgz";
const FLAGS: &str = "-n berth --wait --timeout 3m";

pub fn at_rest_and_back() {
    if !in_sandbox() {
        return;
    }
    let (plane, earlier) = start();
    let values =
        "image.tag=earlier,enroll.enabled=true,sync.schedule=@yearly,certificates.settle=1s";
    plane
        .helm(
            &format!("install berth {RELEASED} --create-namespace {FLAGS} --set {values}"),
            "",
        )
        .ok();
    for namespace in ["apps", "team"] {
        plane.api.namespace(namespace, "");
    }
    // Not by its exit code: today's doctor rightly finds the earlier CRDs stale.
    until(
        || program(&plane, &earlier, "doctor"),
        |ran| ran.stdout.contains("went through Berth"),
    );
    let nodes = Nodes::new(&plane.api, Duration::from_secs(10));
    set_pool_and_wait(&plane, 0);
    nodes.join("member", "metadata: {labels: {group: infra}}");
    plane
        .api
        .create(&workload("Deployment", "team", "web", 2, ""));
    let take_over = |berth: &str, round: i64| {
        // Only its record tells Berth that the last round's wait, taint and cordon are its own.
        set_pool_and_wait(&plane, round);
        until_eq(
            || {
                nodes
                    .taints("member")
                    .into_iter()
                    .filter(|taint| taint.starts_with("round"))
                    .collect::<Vec<_>>()
            },
            [format!("round-{round}=a:NoSchedule")],
        );
        program(&plane, berth, "sync -n team --yes").ok();
        for pod in plane.api.running("team", "web", 2) {
            assert_eq!(waits(&pod), [60, 20 + round]);
        }
        program(&plane, berth, "pool uncordon infra --yes").ok();
        assert!(!nodes.is_cordoned("member"));
        program(&plane, berth, "pool drain infra --yes").ok();
        assert!(nodes.is_cordoned("member"));
    };
    plane.api.running("team", "web", 2);
    take_over(&earlier, 0);

    replace(&plane, "the upgrade", || upgrade(&plane));
    take_over(BERTH, 1);

    replace(&plane, "the rollback", || {
        plane.helm(&format!("rollback berth 1 {FLAGS}"), "").ok();
    });
    take_over(&earlier, 2);
}

/// With the earlier program.
fn start() -> (Plane, String) {
    let plane = Plane::in_sandbox().with_controllers(600);
    start_runtime(&plane);
    start_proxy(&plane);
    plane.keep(start_kubelet(&plane, ""));
    let earlier = earlier_program(&plane);
    (plane, earlier)
}

/// As the docs say. It must grant no new right to write.
fn upgrade(plane: &Plane) {
    let rights = rights_to_write(plane);
    assert!(rights.contains("berth default patch /nodes"), "{rights:#?}");
    let crds = plane.berth("crds").ok().stdout;
    plane
        .kubectl("apply --server-side --force-conflicts -f -", &crds)
        .ok();
    plane
        .helm(
            &format!(
                "upgrade berth charts/berth {FLAGS} --reset-then-reuse-values --set image.tag=dev"
            ),
            "",
        )
        .ok();
    assert_eq!(
        Vec::from_iter(rights_to_write(plane).difference(&rights)),
        [""; 0]
    );
}

/// Also makes its image, as localhost/berth:earlier.
fn earlier_program(plane: &Plane) -> String {
    let Ok(path) = std::env::var("BERTH_EARLIER") else {
        run(
            &mut command(
                "ctr",
                "-n k8s.io images tag localhost/berth:dev localhost/berth:earlier",
            ),
            "",
        )
        .ok();
        return BERTH.into();
    };
    std::fs::create_dir(plane.file("build")).unwrap();
    std::fs::copy(&path, plane.file("build/berth")).unwrap();
    let context = format!("--build-context build={} .", plane.file("build").display());
    load_image(plane, "localhost/berth:earlier", &context);
    path
}

fn program(plane: &Plane, berth: &str, line: &str) -> Ran {
    run(&mut plane.command("admin", berth, line), "")
}

fn set_pool_and_wait(plane: &Plane, round: i64) {
    let spec = format!(
        "nodeSelector: {{pool: infra}}, enroll: {{matchLabels: {{group: infra}}}}, taints: [{{key: round-{round}, value: a, effect: NoSchedule}}]"
    );
    plane.api.apply(&pool("infra", &spec));
    let seconds = 20 + round;
    plane.api.apply(&policy(
        "team",
        &format!("namespaces: [team], defaults: {{unreachableSeconds: {seconds}}}"),
    ));
    until_eq(
        || waits(&plane.api.dry_run(&pod("team", "probe", "")).json()),
        [60, seconds],
    );
}

/// `change` must replace both replicas, miss no pod, and leave all that is stored as it is.
fn replace(plane: &Plane, what: &str, change: impl FnOnce()) {
    let stored = || {
        let node = plane.api.get(&nodes::path("member"));
        let pods = plane.api.running("team", "web", 2);
        json!({
            "node": [node["metadata"]["labels"], node["metadata"]["annotations"], node["spec"]["unschedulable"]],
            "pods": [each(&pods, "/metadata/uid"), pods.iter().map(applied).collect::<Vec<_>>()],
            "certificate": plane.api.get(SECRET)["data"],
        })
    };
    let (before, replicas) = (stored(), await_replicas(plane, &[]));
    under_traffic(plane, what, || {
        change();
        await_replicas(plane, &replicas);
    });
    assert_eq!(stored(), before);
    assert_eq!(bundle(plane), ca(plane));
}

/// As the API server lists them for each account of the release, in its own namespace and in another.
fn rights_to_write(plane: &Plane) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for account in each(
        &plane.api.list("/api/v1/namespaces/berth/serviceaccounts"),
        "/metadata/name",
    ) {
        let api = plane.api.impersonating(
            &format!("system:serviceaccount:berth:{account}"),
            "system:serviceaccounts",
        );
        for namespace in ["berth", "default"] {
            let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {"namespace": namespace}});
            let answer = api
                .call(
                    "POST",
                    "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
                    &review,
                )
                .json();
            for right in items(&answer["status"]["resourceRules"])
                .iter()
                .flat_map(writes_of)
            {
                rights.insert(format!("{account} {namespace} {right}"));
            }
        }
    }
    rights
}

fn writes_of(rule: &Value) -> Vec<String> {
    let all = |field: &str| items(&rule[field]).iter().map(text);
    let names: String = all("resourceNames")
        .map(|name| format!(" {name}"))
        .collect();
    let mut writes = Vec::new();
    for verb in all("verbs").filter(|verb| !["get", "list", "watch"].contains(verb)) {
        for group in all("apiGroups") {
            writes.extend(
                all("resources").map(|resource| format!("{verb} {group}/{resource}{names}")),
            );
        }
    }
    writes
}

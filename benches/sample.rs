//! The pod and the policy that are measured, and the review that a real API server makes of that pod.

use berth_scheduler::manifest::ManifestWorkload;

use crate::floor;
use crate::support::http::request;
use crate::support::objects::{INFRA, merged, policy, pool};
use crate::support::plane::Plane;
use crate::support::*;

pub const SETTINGS: &str = "notReadySeconds: 60, unreachableSeconds: 60, pool: infra";

pub fn one_policy() -> String {
    pool("infra", INFRA) + &policy("mesh", &format!("defaults: {{{SETTINGS}}}"))
}

/// That of benches/workload.yaml, or the last Deployment in the file that BENCH_WORKLOAD names.
pub fn deployment() -> Value {
    let file = std::env::var("BENCH_WORKLOAD").unwrap_or(format!("{ROOT}/benches/workload.yaml"));
    documents(&std::fs::read_to_string(file).unwrap())
        .into_iter()
        .rfind(|object| object["kind"] == "Deployment")
        .unwrap()
}

pub fn pod(namespace: &str) -> Value {
    let pod = ManifestWorkload::from_object(&deployment(), "", "")
        .unwrap()
        .unwrap()
        .pod
        .value();
    merged(
        pod,
        &format!(
            "metadata: {{namespace: {namespace}}}, spec: {{serviceAccountName: null, serviceAccount: null}}"
        ),
    )
}

/// Sends the pods of `namespace` to a webhook.
pub fn register(plane: &Plane, namespace: &str, client_config: Value) {
    let entry = format!(
        "name: floor.example.com, admissionReviewVersions: [v1], sideEffects: None, \
         namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}, \
         rules: [{{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}}]"
    );
    plane.api.namespace(namespace, "labels: null");
    plane.api.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": namespace}, "webhooks": [merged(json!({"clientConfig": client_config}), &entry)],
    }));
}

pub struct Review(String);

impl Review {
    pub fn record() -> Self {
        let (plane, floor) = (Plane::start(""), floor::start(&Value::Null, 1));
        register(&plane, "recorded", floor::client_config(&floor, "/record"));
        let review = || {
            (
                plane.api.dry_run(&pod("recorded")).json(),
                std::fs::read_to_string(floor.file("review.json")).ok(),
            )
                .1
        };
        let review = until(review, Option::is_some).unwrap();
        crate::figure("The review", format!("{} bytes", review.len()));
        // For h2load or a profiler.
        std::fs::write(
            concat!(env!("CARGO_TARGET_TMPDIR"), "/review.json"),
            &review,
        )
        .unwrap();
        Self(review)
    }

    pub fn request(&self, namespace: &str) -> Vec<u8> {
        request(
            "POST",
            "/mutate/pods",
            "Content-Type: application/json\r\n",
            self.0.replace("recorded", namespace).as_bytes(),
        )
    }
}

/// In milliseconds, for `count` copies of each pod. They take turns, so that all meet the same noise.
pub fn creation_times<const N: usize>(
    api: &api::Api,
    pods: [Value; N],
    count: usize,
) -> [Vec<f64>; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for round in 0..count {
        for turn in (0..N).map(|offset| (round + offset) % N) {
            let path = api::pods(text(&pods[turn]["metadata"]["namespace"]));
            let started = std::time::Instant::now();
            assert_eq!(api.call("POST", &path, &pods[turn]).code, 201);
            times[turn].push(started.elapsed().as_secs_f64() * 1e3);
        }
    }
    times
}

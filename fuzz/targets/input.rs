//! The targets for reviews and for users' files.

use std::sync::LazyLock;

use berth_admission::decide::Rules;
use berth_admission::decide::{self, AppliedRecord, DecisionContext, NodeFacts};
use berth_admission::import::Import;
use berth_admission::model::Node;
use berth_admission::model::labels::NamedLabels;
use berth_admission::model::{Labels, Pod};
use berth_admission::policy::{self, PolicySet};
use berth_admission::review::{self as admission, Operation, PodReview, Review, Verdict};
use berth_admission::review::{EvictionAnswer, EvictionRequest};
use berth_admission::yaml::SourceFile;
use berth_scheduler::manifest::{self, Manifests};
use serde_json::{Value, json};

pub static POLICIES: LazyLock<PolicySet> = LazyLock::new(|| {
    policy::check(&source(include_bytes!(
        "../seeds/policy/every-setting.yaml"
    )))
    .compile()
    .unwrap()
});
static OUTAGE: LazyLock<NodeFacts> = LazyLock::new(|| {
    let mut dead = Node {
        labels: Labels::from_iter([("zone", "a"), ("topology.kubernetes.io/zone", "a")]),
        ..Node::default()
    };
    dead.fall_silent();
    NodeFacts::default().with_outage([dead.into()].into_iter(), || jiff::Timestamp::MAX)
});

static STAMPED: LazyLock<Value> =
    LazyLock::new(|| object(include_bytes!("../seeds/review/stamped.json")).unwrap());

fn source(bytes: &[u8]) -> [SourceFile; 1] {
    [SourceFile {
        name: "input".into(),
        bytes: bytes.into(),
    }]
}

fn object(body: &[u8]) -> Option<Value> {
    serde_json::from_slice::<Value>(body)
        .ok()?
        .pointer_mut("/request/object")
        .map(Value::take)
}

fn in_context<R>(set: &PolicySet, run: impl FnOnce(DecisionContext<'_>) -> R) -> R {
    let covering = set.covering("mesh", &Labels::default());
    run(DecisionContext {
        set,
        covering: &covering,
        nodes: &OUTAGE,
        namespace: NamedLabels::new("mesh", None),
        cluster_default: Default::default(),
        running: false,
    })
}

/// What is read names one pod, with nothing that could change a request's path, and each answer is JSON.
pub fn eviction(body: &[u8]) {
    let Ok((uid, Some(request))) = EvictionRequest::parse(body) else {
        return;
    };
    let title = [request.namespace, request.name].concat();
    assert!(
        title
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
    );
    for answer in [
        EvictionAnswer::Pass,
        EvictionAnswer::Warn(request.pod_uid.clone()),
        EvictionAnswer::Hold(request.pod_uid),
    ] {
        let reply: Value = serde_json::from_slice(&answer.encode(&uid)).unwrap();
        assert_eq!(reply["response"]["uid"], uid);
    }
}

/// The answer is JSON, and its patch applies.
fn carry_out(verdict: &Verdict, body: &[u8]) -> Vec<u8> {
    serde_json::from_slice::<Value>(&verdict.encode("\"")).unwrap();
    if let Some(mut object) = object(body) {
        verdict.patch.apply_to(&mut object).unwrap();
    }
    verdict.encode("")
}

/// The patches of the webhook and of `sync` apply, and a second pass changes nothing.
fn settles(pod: &Value, set: &PolicySet) {
    let pass = |pod: &Value| {
        let text = pod.to_string();
        let mut admitted = pod.clone();
        let view: Pod<'_> = serde_json::from_str(&text).ok()?;
        in_context(set, |context| {
            let decision = decide::decide(view.whole()?, context);
            decide::update_in_place(&decision)
                .patch
                .apply_to(&mut pod.clone())
                .unwrap();
            decision.patch().apply_to(&mut admitted).unwrap();
            decision.refusal().is_none().then_some(admitted)
        })
    };
    if let Some(once) = pass(pod) {
        assert_eq!(pass(&once), Some(once));
    }
}

fn judge_pod(review: &PodReview<'_>) -> Verdict {
    match review.operation {
        Operation::Create => in_context(&POLICIES, |context| {
            admission::judge_create(review, context)
        }),
        _ => admission::judge_update(review),
    }
}

/// Whatever can be read gets a patch that applies, and that a second pass leaves as it is.
pub fn review(body: &[u8]) {
    if let Ok(review) = Review::parse(body, "Node") {
        carry_out(&admission::judge_node(&review, &POLICIES), body);
    }
    if let Ok(review) = PodReview::parse(body, "Pod") {
        carry_out(&judge_pod(&review), body);
        if let Some(pod) = object(body) {
            settles(&pod, &POLICIES);
        }
    }
}

pub fn applied(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Some(applied) = AppliedRecord::parse(&text) else {
        return;
    };
    assert_eq!(AppliedRecord::parse(&applied.encode()), Some(applied));
    let mut forged = STAMPED.clone();
    forged["metadata"]["annotations"][decide::applied_record::ANNOTATION] = text.into();
    settles(&forged, &POLICIES);
    for (old, new) in [(&forged, &*STAMPED), (&STAMPED, &forged)] {
        let request = json!({"uid": "u", "kind": {"kind": "Pod"}, "operation": "UPDATE", "object": new, "oldObject": old});
        review(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
                .to_string()
                .as_bytes(),
        );
    }
}

pub fn policy(input: &[u8]) {
    let checked = policy::check(&source(input));
    for finding in &checked.findings {
        assert!(finding.render().contains("input"));
    }
    if let Some(set) = checked.compile() {
        settles(&STAMPED, &set);
    }
}

pub fn manifest(input: &[u8]) {
    let manifests = Manifests::read(&source(input), "mesh");
    let rules = Rules {
        set: PolicySet::new(
            POLICIES.policies().cloned().map(Into::into),
            POLICIES.pools().cloned().map(Into::into),
        ),
        ..Rules::default()
    };
    for workload in &manifests.workloads {
        if let Ok(explained) = manifest::explain(workload, &manifests, &rules) {
            settles(&explained.pod.value(), &POLICIES);
        }
    }
    for resource in Import::read(&source(input), "mesh").resources {
        let written = berth_admission::yaml::write(&resource).unwrap();
        assert!(
            policy::check(&source(written.as_bytes()))
                .compile()
                .is_some(),
            "{written}"
        );
    }
}

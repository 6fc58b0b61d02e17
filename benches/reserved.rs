//! What reservations add to the creation of an ordinary pod.

use berth_admission::model::Node;
use berth_admission::policy::Mode;
use berth_admission::reserve::{AdmissionPolicy, Exclusions, ReservationRecord};

use crate::support::nodes::node;
use crate::support::objects::{merged, pod};
use crate::support::plane::Plane;
use crate::support::*;
use crate::{figure, quantile, sample, target};

const PODS: usize = 2_000;
/// A namespace, with the pools and their nodes that are reserved against it.
const WAYS: [(&str, usize, usize); 4] = [
    ("none", 0, 0),
    ("one", 1, 10),
    ("hundred", 100, 1_000),
    ("large", 1, 5_000),
];

fn reserve(plane: &Plane, namespace: &str, pools: usize, nodes: usize) {
    let mut only_here = Exclusions::default();
    only_here.others.match_labels = [("kubernetes.io/metadata.name", namespace)]
        .into_iter()
        .collect();
    let mut record = ReservationRecord::new(only_here);
    for name in (0..pools).map(|index| format!("p{index}")) {
        let spec = json!({"nodeSelector": {"pool": name}, "taints": [{"key": name, "effect": "NoSchedule"}], "reservedFor": {"namespaces": ["ml"]}});
        record.add(&name, &serde_json::from_str(&spec.to_string()).unwrap());
    }
    let member = |index: usize| {
        let labels = format!("metadata: {{labels: {{pool: p{}}}}}", index % pools);
        Node::parse(
            &node(
                &format!("ip-10-120-{index}.eu-central-1.compute.internal"),
                &labels,
            )
            .to_string(),
        )
        .unwrap()
    };
    let compiled = AdmissionPolicy::compile(
        &record,
        Mode::Enforce,
        &Vec::from_iter((0..nodes).map(member)),
        namespace,
        None,
    );
    plane.api.create(&compiled.policy);
    plane.api.create(&compiled.binding);
    let owner =
        "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: a, uid: a, controller: true}]";
    let stranger = pod(
        namespace,
        "stranger",
        &format!("metadata: {{{owner}}}, spec: {{tolerations: [{{operator: Exists}}]}}"),
    );
    until_eq(|| plane.api.dry_run(&stranger).code, 403);
}

pub fn an_ordinary_pod() {
    let plane = Plane::start("");
    for (namespace, pools, nodes) in WAYS {
        plane.api.namespace(namespace, "labels: null");
        if pools > 0 {
            reserve(&plane, namespace, pools, nodes);
        }
    }
    println!("A pod with only the default tolerations");
    let [one, hundred] = added_times(&plane, "spec: {tolerations: null}");
    target(
        "Time that 100 pools add, over one pool's",
        hundred / one,
        1.2,
    );
    println!("A pod with a toleration of its own, which each pool must weigh");
    added_times(&plane, "");
}

/// What one pool and a hundred add, for the sample pod with `fields`.
fn added_times(plane: &Plane, fields: &str) -> [f64; 2] {
    let pods = WAYS.map(|(namespace, ..)| merged(sample::pod(namespace), fields));
    let medians = sample::creation_times(&plane.api, pods, PODS).map(|times| quantile(&times, 0.5));
    for ((_, pools, nodes), median) in WAYS.iter().zip(medians) {
        figure(
            &format!("{pools} reserved pools, with {nodes} nodes"),
            format!("p50 {median:.2} ms, adds {:.2} ms", median - medians[0]),
        );
    }
    [medians[1] - medians[0], medians[2] - medians[0]]
}

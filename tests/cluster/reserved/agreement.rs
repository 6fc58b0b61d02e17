//! The rule in Rust against the rule in CEL, on a real API server.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_admission::decide::SchedulingFields;
use berth_admission::model::{Labels, Node, Pod};
use berth_admission::policy::{Mode, Pool};
use berth_admission::reserve::{
    AdmissionPolicy, Exclusions, ReservationRecord, Reservations, Sender, UseGrants, Violation,
};

use crate::support::dice::Dice;
use crate::support::nodes::node;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

const ROUNDS: u64 = 8;
const PODS: usize = 120;
const HOSTNAME: &str = "kubernetes.io/hostname";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const NAMESPACES: [(&str, &str); 5] = [
    ("ml", "team: ml"),
    ("shop", "team: shop, tier: gold"),
    ("plain", ""),
    ("left-out", ""),
    ("open-a", ""),
];

fn nodes() -> Vec<Node> {
    let labels = [
        "pool: a".into(),
        "pool: b, size: '4'".into(),
        format!("pool: a, {CONTROL_PLANE}: ''"),
        String::new(),
    ];
    let one = |(index, labels): (usize, &String)| {
        let fields = format!("metadata: {{labels: {{{HOSTNAME}: h{index}, {labels}}}}}");
        Node::parse(&node(&format!("n{index}"), &fields).to_string()).unwrap()
    };
    labels.iter().enumerate().map(one).collect()
}

fn some(dice: &mut Dice, most: usize, one: impl Fn(&mut Dice) -> String) -> String {
    Vec::from_iter((0..dice.below(most + 1)).map(|_| one(dice))).join(", ")
}

fn requirement(dice: &mut Dice, choices: &[(&str, &str)]) -> String {
    let (key, values) = dice.pick(choices);
    match dice.pick(&["In", "In", "NotIn", "Exists", "DoesNotExist"]) {
        operator @ ("In" | "NotIn") => {
            format!("{{key: {key}, operator: {operator}, values: [{values}]}}")
        }
        operator => format!("{{key: {key}, operator: {operator}}}"),
    }
}

fn random_pool(dice: &mut Dice, name: &str) -> Pool {
    let selector = dice.pick(&["pool: a", "pool: b", "pool: b, size: '4'"]);
    let taints = dice.pick(&[
        "{key: a, effect: NoSchedule}",
        "{key: a, value: x, effect: NoSchedule}, {key: a, value: x, effect: NoExecute}",
        "{key: b, effect: NoExecute}, {key: c, effect: PreferNoSchedule}",
    ]);
    let chosen = requirement(dice, &[("team", "ml"), ("tier", "gold, silver")]);
    let reserved = dice.pick(&[
        "namespaces: [ml]".to_owned(),
        "namespaces: [plain], namespaceSelector: {matchLabels: {team: shop}}".into(),
        format!("namespaceSelector: {{matchExpressions: [{chosen}]}}"),
    ]);
    let spec = yaml(&format!(
        "{{nodeSelector: {{{selector}}}, taints: [{taints}], reservedFor: {{{reserved}}}}}"
    ));
    Pool::new(
        name.into(),
        serde_json::from_str(&spec.to_string()).unwrap(),
    )
}

fn toleration(dice: &mut Dice) -> String {
    let effect = dice.pick(&["", "", "effect: NoSchedule", "effect: NoExecute"]);
    let target = dice.pick(&[
        "operator: Exists",
        "operator: Exists",
        "key: a",
        "key: a, value: x",
        "key: a, operator: Exists",
        "key: b, operator: Equal",
    ]);
    format!("{{{target}, {effect}}}")
}

fn term(dice: &mut Dice) -> String {
    let choices = [
        ("pool", "a"),
        ("pool", "b, c"),
        (HOSTNAME, "h0"),
        (HOSTNAME, "h2, h3"),
        (CONTROL_PLANE, "''"),
        ("disk", "ssd"),
    ];
    let expressions = some(dice, 2, |dice| match dice.below(8) {
        0 => "{key: size, operator: Gt, values: ['8']}".into(),
        _ => requirement(dice, &choices),
    });
    let fields = match dice.below(4) {
        0 => format!(
            "{{key: metadata.name, operator: {}, values: [n{}]}}",
            dice.pick(&["In", "NotIn"]),
            dice.below(4)
        ),
        _ => String::new(),
    };
    format!("{{matchExpressions: [{expressions}], matchFields: [{fields}]}}")
}

fn random_pod(dice: &mut Dice, name: &str) -> Value {
    let mut spec = format!("tolerations: [{}]", some(dice, 3, toleration));
    if dice.one_in(3) {
        let (key, value) = dice.pick(&[
            ("pool", "a"),
            ("pool", "b"),
            ("disk", "ssd"),
            (HOSTNAME, "h1"),
            (HOSTNAME, "n0"),
            (CONTROL_PLANE, "''"),
        ]);
        spec += &format!(", nodeSelector: {{{key}: {value}}}");
    }
    if dice.one_in(2) {
        let terms = format!("{}, {}", term(dice), some(dice, 1, term));
        spec += &format!(
            ", affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{terms}]}}}}}}"
        );
    }
    let mut metadata = match dice.pick(&["", "DaemonSet", "ReplicaSet"]) {
        "" => String::new(),
        kind => format!(
            "ownerReferences: [{{apiVersion: apps/v1, kind: {kind}, name: a, uid: a, controller: {}}}],",
            !dice.one_in(5)
        ),
    };
    if dice.one_in(4) {
        spec += &format!(", nodeName: n{}", dice.below(4));
        metadata += dice.pick(&["", "annotations: {kubernetes.io/config.mirror: a}"]);
    }
    let namespace = dice.pick(&[
        "ml", "shop", "shop", "plain", "plain", "plain", "left-out", "open-a",
    ]);
    pod(
        namespace,
        name,
        &format!("metadata: {{{metadata}}}, spec: {{{spec}}}"),
    )
}

/// Each with its user and group.
fn senders() -> [(Sender, &'static str, &'static str); 7] {
    let user = |all, pools: &[&str]| {
        Sender::User(UseGrants {
            all,
            pools: pools.iter().map(|name| name.to_string()).collect(),
        })
    };
    [
        (user(false, &[]), "stranger", "users"),
        (user(false, &[]), "stranger", "users"),
        (user(false, &["first"]), "tenant", "users"),
        (user(true, &[]), "boss", "system:masters"),
        (Sender::Kubelet, "kubelet", "system:nodes"),
        (
            Sender::DaemonSetController,
            "system:kube-controller-manager",
            "users",
        ),
        (
            Sender::DaemonSetController,
            "system:serviceaccount:kube-system:daemon-set-controller",
            "users",
        ),
    ]
}

fn prepare(plane: &Plane) {
    for (name, labels) in NAMESPACES {
        plane.api.namespace(name, &format!("labels: {{{labels}}}"));
    }
    plane.api.grant(
        "",
        "use-first",
        "{apiGroups: [berth.dev], resources: [berthpools], resourceNames: [first], verbs: [use]}",
    );
    plane
        .kubectl(
            "create clusterrole pods --verb=create,patch --resource=pods",
            "",
        )
        .ok();
    plane
        .kubectl(
            "create clusterrolebinding pods --clusterrole=pods --group=system:authenticated",
            "",
        )
        .ok();
}

fn exclusions() -> Exclusions {
    Exclusions {
        prefix: Some("open-".into()),
        ..Exclusions::named(&["left-out"])
    }
}

/// Returns once the API server goes by it, which a pool that only `marker` can enter shows.
fn enforce(plane: &Plane, pools: &[Arc<Pool>], nodes: &[Node], marker: &str) {
    let mut record = ReservationRecord::new(exclusions());
    pools
        .iter()
        .for_each(|pool| record.add(&pool.name, &pool.spec));
    let spec = json!({"nodeSelector": {"marker": "a"}, "taints": [{"key": marker, "effect": "NoSchedule"}],
        "reservedFor": {"namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}]}}});
    record.add("marker", &serde_json::from_str(&spec.to_string()).unwrap());
    let compiled = AdmissionPolicy::compile(&record, Mode::Enforce, nodes, "test", None);
    for object in [compiled.policy, compiled.binding] {
        plane
            .api
            .call(
                "PATCH",
                &format!("{}?fieldManager=test", api::path(&object)),
                &object,
            )
            .json();
    }
    plane.api.apply(
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default}}",
    );
    let probe = pod(
        "default",
        "probe",
        &format!("spec: {{tolerations: [{{key: {marker}}}]}}"),
    );
    let stranger = plane.api.impersonating("stranger", "users");
    until(
        || stranger.dry_run(&probe),
        |reply| reply.body.contains("the pool marker is reserved"),
    );
}

fn violations(reservations: &Reservations, pod: &Value) -> Vec<Violation> {
    let json = pod.to_string();
    let view: Pod<'_> = serde_json::from_str(&json).unwrap();
    let pod = view.whole().unwrap();
    reservations.violations(
        &pod.metadata.namespace,
        SchedulingFields::of(pod.spec).entry_fields(&pod.spec.node_name),
    )
}

fn refusal(sender: &Sender, pod: &Value, violations: &[Violation]) -> Option<String> {
    let json = pod["metadata"].to_string();
    let remaining = sender.remaining(&serde_json::from_str(&json).unwrap(), violations);
    remaining.first().map(|violation| violation.message.clone())
}

pub fn rust_and_cel_agree(plane: &Plane) {
    prepare(plane);
    let nodes = nodes();
    let labels = |(name, labels): (&str, &str)| {
        (
            name.to_owned(),
            serde_json::from_str::<Labels>(&yaml(&format!("{{{labels}}}")).to_string()).unwrap(),
        )
    };
    let namespaces = BTreeMap::from(NAMESPACES.map(labels));
    let mut dice = Dice::new(100);
    let stored: Vec<Value> = (0..40)
        .map(|index| {
            plane
                .api
                .create(&random_pod(&mut dice, &format!("old-{index}")))
        })
        .collect();
    let mut seen: BTreeMap<(&str, &str), usize> = BTreeMap::new();

    for seed in 0..ROUNDS {
        let mut dice = Dice::new(seed);
        // No pool can have such a name, but the API server must still take it as text.
        let names = ["first", "second \"'\\ + é\u{1f600}"];
        let pools = names.map(|name| Arc::new(random_pool(&mut dice, name)));
        enforce(plane, &pools, &nodes, &format!("marker-{seed}"));
        let reservations = Reservations::new(
            &pools,
            exclusions(),
            &namespaces,
            Some(&Vec::from_iter(&nodes)),
        );

        for index in 0..PODS + stored.len() {
            let (sender, user, group) = dice.pick(&senders());
            let api = plane.api.impersonating(user, group);
            let (operation, pod, barring, reply) = match stored.get(index) {
                None => {
                    let pod = random_pod(&mut dice, "new");
                    (
                        "create",
                        pod.clone(),
                        violations(&reservations, &pod),
                        api.dry_run(&pod),
                    )
                }
                Some(old) => {
                    let mut new = old.clone();
                    new["spec"]["tolerations"]
                        .as_array_mut()
                        .unwrap()
                        .push(yaml(&toleration(&mut dice)));
                    let mut added = violations(&reservations, &new);
                    added.retain(|violation| {
                        violations(&reservations, old)
                            .iter()
                            .all(|earlier| earlier.pool != violation.pool)
                    });
                    let patch = json!({"spec": {"tolerations": new["spec"]["tolerations"]}});
                    let reply =
                        api.call("PATCH", &format!("{}?dryRun=All", api::path(old)), &patch);
                    ("update", new, added, reply)
                }
            };
            let answer: Value = serde_json::from_str(&reply.body).unwrap();
            let real = (reply.code >= 300).then(|| {
                text(&answer["message"])
                    .split("denied request: ")
                    .last()
                    .unwrap()
                    .to_owned()
            });
            assert_eq!(
                real,
                refusal(&sender, &pod, &barring),
                "seed {seed}: {user} sends {pod} under {pools:?}"
            );
            let outcome = match (real, barring.is_empty()) {
                (Some(_), _) => "refused",
                (None, false) => "lifted",
                (None, true) => "can't enter",
            };
            *seen.entry((operation, outcome)).or_default() += 1;
        }
    }
    println!("{seen:?}");
    assert!(seen.len() == 6, "the cases are too alike: {seen:?}");
}

pub fn a_hundred_pools_and_five_thousand_nodes(plane: &Plane) {
    prepare(plane);
    let name = |index: usize| {
        format!(
            "ip-10-120-{}-{}.eu-central-1.compute.internal",
            index / 250,
            index % 250
        )
    };
    let member = |index| {
        Node::parse(&node(&name(index), "metadata: {labels: {pool: p0}}").to_string()).unwrap()
    };
    let nodes: Vec<Node> = (0..5_000).map(member).collect();
    let reserved = |index| {
        let spec = json!({"nodeSelector": {"pool": format!("p{index}")}, "taints": [{"key": format!("p{index}"), "effect": "NoSchedule"}], "reservedFor": {"namespaces": ["ml"]}});
        Arc::new(Pool::new(
            format!("p{index}"),
            serde_json::from_str(&spec.to_string()).unwrap(),
        ))
    };
    enforce(
        plane,
        &Vec::from_iter((0..100).map(reserved)),
        &nodes,
        "marker",
    );

    let stranger = plane.api.impersonating("stranger", "users");
    let wildcard = "tolerations: [{operator: Exists}]".to_owned();
    let padding = Vec::from_iter((0..5_000).map(|index| format!("{{key: k{index}}}"))).join(",");
    let padded = format!("tolerations: [{padding}, {{key: p99}}]");
    let rows = [
        (
            "the last member",
            &stranger,
            "shop",
            format!("nodeName: {}", name(4_999)),
            false,
        ),
        (
            "no member",
            &stranger,
            "shop",
            format!("nodeName: {}", name(5_000)),
            true,
        ),
        ("a wildcard", &stranger, "shop", wildcard.clone(), false),
        (
            "a wildcard with the verb on all pools",
            &plane.api,
            "shop",
            wildcard,
            true,
        ),
        (
            "padding, to run out the cost budget",
            &stranger,
            "shop",
            padded.clone(),
            false,
        ),
        (
            "the same from the pools' own team",
            &stranger,
            "ml",
            padded,
            true,
        ),
    ];
    for (name, api, namespace, spec, is_admitted) in rows {
        let reply = api.dry_run(&pod(namespace, "new", &format!("spec: {{{spec}}}")));
        assert_eq!(
            reply.code == 201,
            is_admitted,
            "{name}: {:.500}",
            reply.body
        );
    }
}

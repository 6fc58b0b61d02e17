//! A policy's `nodeAffinity`, on the real scheduler.

use std::collections::BTreeSet;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::api::{self, condition};
use crate::support::dice::Dice;
use crate::support::objects::*;
use crate::support::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const NOT_SPOT: &str = "nodeAffinity: {required: [{key: pool, operator: NotIn, values: [spot]}]}";
/// A node for every way to have or lack these labels, so that a pod with no node here has none anywhere.
const POOLS: [&str; 3] = ["spot", "gpu", "null"];
const CORES: [&str; 3] = ["'2'", "'8'", "null"];

pub fn register(suite: &mut Suite) {
    suite
        .shared_with_reset(|| Cluster::start(Cluster::LONG_GRACE, ""), Cluster::reset)
        .scenario(a_pod_may_use_just_the_nodes_that_both_allow)
        .scenario(every_command_goes_by_it)
        .scenario(a_bare_pod_can_be_applied_again)
        .scenario(the_api_server_gives_the_position_of_a_bad_expression);
}

fn expressions(dice: &mut Dice, at_most: usize) -> Vec<Value> {
    let choices = [
        "key: pool, operator: In, values: [spot]",
        "key: pool, operator: In, values: [spot, gpu]",
        "key: pool, operator: NotIn, values: [spot]",
        "key: pool, operator: NotIn, values: [gpu]",
        "key: pool, operator: DoesNotExist",
        "key: cores, operator: Exists",
        "key: cores, operator: Gt, values: ['4']",
        "key: cores, operator: Lt, values: ['4']",
    ];
    (0..=dice.below(at_most))
        .map(|_| merged(json!({}), dice.pick(&choices)))
        .collect()
}

fn requiring(terms: &[Value]) -> Value {
    json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
}

fn random_pod(dice: &mut Dice) -> Value {
    let selector = dice.pick(&["", "", "", "pool: spot", "cores: '8'"]);
    let mut pod = pod(
        "both",
        "web",
        &format!("spec: {{nodeSelector: {{{selector}}}}}"),
    );
    let terms: Vec<_> = (0..dice.below(4))
        .map(|_| match dice.below(8) {
            0 => json!({}),
            _ => json!({"matchExpressions": expressions(dice, 2)}),
        })
        .collect();
    if !terms.is_empty() {
        pod["spec"]["affinity"] = requiring(&terms);
    }
    pod
}

/// For each pod, the nodes that the scheduler binds a copy to, when offered no other.
fn usable_nodes(cluster: &Cluster, nodes: &[String], pods: &[Value]) -> Vec<BTreeSet<String>> {
    for (index, original) in pods.iter().enumerate() {
        for node in nodes {
            let mut copy = pod(
                "plain",
                &format!("p{index}-{node}"),
                &format!("metadata: {{labels: {{app: p{index}}}}}"),
            );
            copy["spec"]["affinity"] = original["spec"]["affinity"].clone();
            copy["spec"]["nodeSelector"] = original["spec"]["nodeSelector"].clone();
            copy["spec"]["nodeSelector"]["kubernetes.io/hostname"] = json!(node);
            cluster.api.create(&copy);
        }
    }
    let is_tried = |pod: &Value| condition(pod, "PodScheduled").is_object();
    let bound = |index| {
        let copies = until(
            || cluster.api.pods_of("plain", &format!("p{index}")),
            |copies| copies.iter().all(is_tried),
        );
        each(&copies, "/spec/nodeName")
            .into_iter()
            .filter(|name| !name.is_empty())
            .collect()
    };
    (0..pods.len()).map(bound).collect()
}

fn a_pod_may_use_just_the_nodes_that_both_allow(cluster: &Cluster) {
    let api = &cluster.api;
    let mut nodes = Vec::new();
    for (pool, cores) in POOLS
        .iter()
        .flat_map(|pool| CORES.map(|cores| (pool, cores)))
    {
        let name = format!("n{}", nodes.len());
        cluster.nodes.add(
            &[&name],
            &format!("metadata: {{labels: {{pool: {pool}, cores: {cores}}}}}"),
        );
        nodes.push(name);
    }
    api.namespace("both", "");
    api.namespace("plain", "labels: {berth.dev/enabled: null}");
    let mut trios = Vec::new();
    for seed in 0..24 {
        let mut dice = Dice::new(seed);
        let mut required = expressions(&mut dice, 2);
        let own = random_pod(&mut dice);
        let spec = |required: &[Value]| {
            policy(
                "both",
                &format!(
                    "defaults: {{nodeAffinity: {{required: {}}}}}",
                    json!(required)
                ),
            )
        };
        // Expressions that contradict each other make a policy invalid.
        required.truncate(if process::berth("check -", spec(&required)).code == 0 {
            2
        } else {
            1
        });
        api.enact(&spec(&required));
        let changed = api.dry_run(&own).json();
        let again = api
            .dry_run(&merged(changed.clone(), "metadata: {managedFields: null}"))
            .json();
        assert_eq!(
            (&again["spec"], applied(&again)),
            (&changed["spec"], applied(&changed)),
            "seed {seed}"
        );
        let policy_alone =
            json!({"spec": {"affinity": requiring(&[json!({"matchExpressions": required})])}});
        trios.extend([own, policy_alone, changed]);
    }
    let (mut narrowed, mut conflicts) = (0, 0);
    for (seed, usable) in usable_nodes(cluster, &nodes, &trios).chunks(3).enumerate() {
        let [own, by_policy, changed] = usable else {
            unreachable!()
        };
        let both = own & by_policy;
        // With no node in common it is a conflict, and the pod keeps its own.
        let wanted = if both.is_empty() { own } else { &both };
        assert_eq!(
            changed,
            wanted,
            "seed {seed}: {}",
            json!(trios[seed * 3..][..3])
        );
        narrowed += usize::from(wanted != own);
        conflicts += usize::from(both.is_empty() && !own.is_empty());
    }
    assert!(
        narrowed >= 6 && conflicts >= 3,
        "{narrowed} narrowed, {conflicts} conflicts"
    );
}

fn every_command_goes_by_it(cluster: &Cluster) {
    let api = &cluster.api;
    let placed = || each(&api.running("shop", "web", 2), "/spec/nodeName");
    let govern = |mode: &str| {
        api.enact(&policy(
            "steady",
            &format!("mode: {mode}, namespaces: [shop], defaults: {{{NOT_SPOT}}}"),
        ))
    };
    api.namespace("shop", "");
    cluster
        .nodes
        .add(&["spot"], "metadata: {labels: {pool: spot}}");
    cluster.launch("Deployment", "shop", "web", 2, "");
    govern("Audit");
    cluster
        .berth("explain deployment/web -n shop")
        .expect(0, &["audit", "pool NotIn (spot)"]);
    assert_eq!(
        api.dry_run(&pod("shop", "next", "")).json()["spec"]["affinity"],
        Value::Null
    );

    govern("Enforce");
    assert!(reports::has_check(
        &cluster.berth("doctor -o json").json(),
        ("pools", "warning", "which no node meets")
    ));
    cluster
        .berth("sync -n shop --restart --yes")
        .expect(1, &["policy steady requires pool NotIn (spot)"]);
    cluster
        .nodes
        .add(&["steady"], "metadata: {labels: {pool: general}}");
    let row = &cluster.berth("status -n shop -o json").json()["workloads"][0];
    assert_eq!(
        (&row["needsRestart"], &row["changes"]),
        (
            &json!(true),
            &json!(["add required node affinity pool NotIn (spot)"])
        )
    );
    cluster.berth("sync -n shop --restart --yes").ok();
    assert_eq!(placed(), ["steady", "steady"]);
    assert_eq!(cluster.status("-n shop", &[])["summary"]["outOfSync"], 0);

    cluster
        .berth("forecast --node steady")
        .expect(0, &["shop/web", "in policy steady, make the nodeAffinity"]);
    cluster
        .berth("pool drain -l pool=general --dry-run")
        .expect(0, &["policy steady requires pool NotIn (spot)"]);
    api.enact(
        &(pool("spot", "nodeSelector: {pool: spot}")
            + &policy("steady", &format!("defaults: {{pool: spot, {NOT_SPOT}}}"))),
    );
    cluster
        .berth("sync -n shop --restart --yes")
        .expect(1, &["nothing was changed, because no node can meet"]);
    api.delete("/apis/berth.dev/v1/berthpolicies/steady");
    until_eq(
        || api.dry_run(&pod("shop", "next", "")).json()["spec"]["affinity"].take(),
        Value::Null,
    );
    cluster.berth("pool drain -l pool=general --yes").ok();
    assert_eq!(placed(), ["spot", "spot"]);
}

fn a_bare_pod_can_be_applied_again(cluster: &Cluster) {
    cluster.api.namespace("bare", "");
    let preferred = "preferred: [{weight: 5, matchExpressions: [{key: a, operator: Exists}]}]";
    let settings = NOT_SPOT.replace("required", &format!("{preferred}, required"));
    cluster
        .api
        .enact(&policy("bare", &format!("defaults: {{{settings}}}")));
    let own = |key| json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
    for (name, affinity) in [
        ("none", json!({})),
        ("own", requiring(&[own("a"), own("b")])),
    ] {
        let manifest = pod("bare", name, &format!("spec: {{affinity: {affinity}}}"));
        let affinity = || cluster.api.get(&api::path(&manifest))["spec"]["affinity"].take();
        cluster.kubectl("apply -f -", &manifest.to_string()).ok();
        let stored = affinity();
        assert!(stored.to_string().contains("spot"));
        for line in ["apply -f -", "apply --server-side --force-conflicts -f -"] {
            cluster.kubectl(line, &manifest.to_string()).ok();
            assert_eq!(affinity(), stored);
        }
    }
}

fn the_api_server_gives_the_position_of_a_bad_expression(cluster: &Cluster) {
    let required = "{key: a, operator: Exists}, {key: b, operator: Gt, values: [many]}";
    let bad = policy(
        "bad",
        &format!("components: [{{name: a, nodeAffinity: {{required: [{required}]}}}}]"),
    );
    let words = ["spec.components[0].nodeAffinity.required[1]", "digits only"];
    cluster.kubectl("apply -f -", &bad).expect(1, &words);
    assert_has(&process::berth("check -o json -", &bad).stdout, &words);
}

//! Holds the model to the real kube-scheduler, on crowded clusters that are made from a seed.
//!
//! ORACLE_CLUSTERS sets how many, each with 100 pods to ask about.

mod extender;
mod generate;

use std::collections::{BTreeMap, BTreeSet};

use berth::cluster::Cluster;
use berth::snapshot::read::SnapshotReader;
use berth_admission::decide::Rules;
use berth_scheduler::{
    ClusterSnapshot, Filter, Filters, Replacement, SchedulingResult, preemption,
};

use self::extender::{Extender, Verdict};
use crate::harness::Suite;
use crate::support::dice::Dice;
use crate::support::judge::Judge;
use crate::support::plane::Plane;
use crate::support::*;

const PODS_PER_CLUSTER: usize = 100;
/// They would taint the nodes, and want controllers that don't run here.
const FLAGS: &str =
    "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount,StorageObjectInUseProtection";

const FILTERS: [Filter; 16] = [
    Filter::NodeAffinity,
    Filter::Cordon,
    Filter::Taint,
    Filter::MissingClaim,
    Filter::VolumeAffinity,
    Filter::VolumeZone,
    Filter::ClaimInUse,
    Filter::HostPort,
    Filter::SpreadKey,
    Filter::Spread,
    Filter::PodAffinity,
    Filter::AntiAffinity,
    Filter::OthersAntiAffinity,
    Filter::PodCount,
    Filter::Resource,
    Filter::AttachLimit,
];
const PARTS_OF_A_REQUEST: [&str; 3] = ["initContainers", "overhead", "resources"];

pub fn register(suite: &mut Suite) {
    suite.standalone(the_model_agrees_with_the_scheduler);
    suite.standalone(a_spread_by_policy_rules_out_no_node);
}

#[derive(Debug, Default)]
struct Score {
    answers: BTreeMap<&'static str, usize>,
    /// Nodes that one thing alone ruled out, by that thing.
    decided_against: BTreeMap<String, usize>,
    /// Nodes that were open to a pod which the same filter kept off another.
    decided_for: BTreeMap<String, usize>,
    preemptions: usize,
    futile_preemptions: usize,
    disagreements: Vec<String>,
}

fn the_model_agrees_with_the_scheduler() {
    let clusters = std::env::var("ORACLE_CLUSTERS").map_or(4, |count| count.parse().unwrap());
    let mut score = Score::default();
    let mut has_pod_level_requests = false;
    for seed in 0..clusters {
        let plane = Plane::start(FLAGS);
        has_pod_level_requests = plane.api.get("/version")["minor"] != "30";
        compare_on(&plane, seed, &mut score);
    }
    eprintln!("{score:#?}");
    assert!(score.disagreements.is_empty());
    assert!(score.preemptions > 0);
    for filter in FILTERS.map(|filter| format!("{filter:?}")) {
        assert!(
            score.decided_against.contains_key(&filter),
            "{filter} never decided against a node"
        );
        // These two rule out every node or none.
        let is_global = ["MissingClaim", "ClaimInUse"].contains(&filter.as_str());
        assert!(
            is_global || score.decided_for.contains_key(&filter),
            "{filter} never decided for a node"
        );
    }
    for part in PARTS_OF_A_REQUEST.into_iter().chain([generate::WIDGET]) {
        let is_known = part != "resources" || has_pod_level_requests;
        assert!(
            !is_known || score.decided_against.contains_key(part),
            "{part} never decided"
        );
    }
}

fn compare_on(plane: &Plane, seed: u64, score: &mut Score) {
    let mut dice = Dice::new(seed);
    generate::populate(&plane.api, &mut dice);
    let snapshot = read_snapshot(plane);
    let pods: Vec<Value> = (0..PODS_PER_CLUSTER)
        .map(|index| plane.api.create(&generate::asker(index, &mut dice)))
        .collect();
    let extender = start_scheduler(plane);
    for pod in pods {
        let tried = await_attempt(plane, &pod);
        let name = text(&pod["metadata"]["name"]);
        let next = Replacement::admitted(&pod.to_string()).unwrap();
        let scheduling = snapshot.ask(&next);
        *score.answers.entry(scheduling.label()).or_default() += 1;
        if matches!(scheduling, SchedulingResult::Unknown(_)) {
            continue;
        }
        let (ours, mut theirs) = (verdict(&snapshot, &next), extender.verdict(name));
        let offered = theirs.victims.len();
        theirs
            .victims
            .retain(|node, victims| !is_futile(&snapshot, &next, node, victims));
        score.futile_preemptions += usize::from(theirs.victims.len() < offered);
        let has_a_place = !theirs.nodes.is_empty() || !theirs.victims.is_empty();
        if ours != theirs || scheduling.is_no() == has_a_place {
            let message = &tried["message"];
            score.disagreements.push(format!(
                "seed {seed}, {name}: {scheduling}, {ours:?} against {theirs:?}, {message}"
            ));
        }
        score.preemptions += usize::from(!ours.victims.is_empty());
        count_deciders(&snapshot, &pod, score);
    }
}

/// It comes last, so that its caches are whole before it looks at any pod.
fn start_scheduler(plane: &Plane) -> Extender {
    let extender = Extender::start();
    let config = plane.write("scheduler.json", &extender.scheduler_config().to_string());
    plane.keep(plane.spawn(
        "kube-scheduler",
        &format!("--config={config} --secure-port=0"),
    ));
    extender
}

fn await_attempt(plane: &Plane, pod: &Value) -> Value {
    until(
        || api::condition(&plane.api.get(&api::path(pod)), "PodScheduled"),
        Value::is_object,
    )
}

/// Each pod is asked about twice: as it is, and as Berth admits it. No node has the key `rack`.
fn a_spread_by_policy_rules_out_no_node() {
    let plane = Plane::start(FLAGS);
    let mut dice = Dice::new(99);
    generate::populate(&plane.api, &mut dice);
    let keys = "topology.kubernetes.io/zone, kubernetes.io/hostname, rack";
    let judge = Judge::new(&objects::policy(
        "apart",
        &format!("defaults: {{spread: {{topologyKeys: [{keys}], labelKeys: [app]}}}}"),
    ));
    let owned = "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: any, uid: any, controller: true}]}";
    let mut pairs = Vec::new();
    for index in 0..2 * PODS_PER_CLUSTER {
        let plain = objects::merged(generate::asker(index, &mut dice), owned);
        let (mut spread, _) = judge.create(&plain);
        if spread != plain {
            spread["metadata"]["name"] = format!("spread-{index}").into();
            pairs.push([plain, spread].map(|pod| plane.api.create(&pod)));
        }
    }
    let extender = start_scheduler(&plane);
    let mut with_a_choice = 0;
    for pair in pairs {
        let [plain, spread] = pair.map(|pod| {
            await_attempt(&plane, &pod);
            extender.verdict(text(&pod["metadata"]["name"]))
        });
        assert_eq!(plain, spread);
        with_a_choice += usize::from(plain.nodes.len() > 1);
    }
    assert!(with_a_choice >= 20, "{with_a_choice}");
}

fn read_snapshot(plane: &Plane) -> ClusterSnapshot {
    let read = async {
        let cluster = Cluster::connect(&berth::cluster::ConnectionTarget {
            kubeconfig: Some(plane.file("admin.config")),
            ..Default::default()
        })
        .await
        .unwrap();
        let reader = SnapshotReader {
            cluster: &cluster,
            rules: Ok(&Rules::default()),
            focus: None,
        };
        reader.read().await.unwrap()
    };
    tokio::runtime::Runtime::new().unwrap().block_on(read)
}

fn open_nodes(snapshot: &ClusterSnapshot, pod: &Replacement) -> BTreeSet<String> {
    let filters = Filters::prepare(snapshot, &pod.requirements);
    let open = snapshot
        .node_infos()
        .filter(|(id, _)| filters.first_failure(*id, &[]).is_none());
    open.map(|(_, node_info)| node_info.node.name.clone())
        .collect()
}

fn verdict(snapshot: &ClusterSnapshot, pod: &Replacement) -> Verdict {
    let mut verdict = Verdict {
        nodes: open_nodes(snapshot, pod),
        ..Verdict::default()
    };
    let filters = Filters::prepare(snapshot, &pod.requirements);
    for (id, node_info) in snapshot.node_infos() {
        if verdict.nodes.is_empty()
            && let Some(victims) = preemption::victims(snapshot, &filters, &pod.requirements, id)
        {
            let uids = victims
                .iter()
                .map(|victim| snapshot.pod(*victim).uid.clone());
            verdict
                .victims
                .insert(node_info.node.name.clone(), uids.collect());
        }
    }
    verdict
}

/// When it weighs a preemption, the scheduler gives credit for victims that it never counted: one
/// with a claim of the same name in another namespace, and for a spread one that is terminating, or
/// any under an empty selector. With them gone, the pod would still not fit.
fn is_futile(
    snapshot: &ClusterSnapshot,
    pod: &Replacement,
    node: &str,
    uids: &BTreeSet<String>,
) -> bool {
    let (ids, victims): (Vec<_>, Vec<_>) = snapshot
        .pods()
        .filter(|(_, other)| uids.contains(&other.uid))
        .unzip();
    let requirements = &pod.requirements;
    let first_failure = Filters::prepare(snapshot, requirements)
        .first_failure(snapshot.node_named(node).unwrap(), &ids);
    match first_failure.map(|first_failure| (first_failure.filter, first_failure.about)) {
        Some((Filter::ClaimInUse, claim)) => victims.iter().any(|victim| {
            victim.requirements.namespace != requirements.namespace
                && victim.requirements.claims.iter().any(|name| name == claim)
        }),
        Some((Filter::Spread, _)) => {
            let mut selectors = requirements
                .spread
                .iter()
                .filter_map(|rule| rule.label_selector.as_ref());
            selectors.any(|selector| selector.is_empty())
                || victims.iter().any(|victim| victim.deletion.is_some())
        }
        _ => false,
    }
}

fn count_deciders(snapshot: &ClusterSnapshot, pod: &Value, score: &mut Score) {
    let next = Replacement::admitted(&pod.to_string()).unwrap();
    let open = open_nodes(snapshot, &next);
    let filters = Filters::prepare(snapshot, &next.requirements);
    let mut deciders = Vec::new();
    for (id, _) in snapshot.node_infos() {
        if let [only] = filters.failures(id, &[]).collect::<Vec<_>>()[..] {
            deciders.push(format!("{:?}", only.filter));
            deciders.extend((only.about == generate::WIDGET).then(|| only.about.into()));
        }
    }
    for part in PARTS_OF_A_REQUEST {
        let mut without = pod.clone();
        without["spec"].as_object_mut().unwrap().remove(part);
        if open_nodes(
            snapshot,
            &Replacement::admitted(&without.to_string()).unwrap(),
        ) != open
        {
            deciders.push(part.into());
        }
    }
    for decider in deciders {
        if !open.is_empty() {
            *score.decided_for.entry(decider.clone()).or_default() += 1;
        }
        *score.decided_against.entry(decider).or_default() += 1;
    }
}

//! What must always hold, on seeded histories of faults, rollouts, scaling and drains.
//! `HISTORIES` says how many to play.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berth_admission::decide::Rules;
use berth_admission::fixtures::{resources, viewed};
use berth_scheduler::fixtures::snapshot;
use berth_scheduler::{ClusterSnapshot, NodeInfo};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, from_value, json};

use super::world::{App, COST, Fault, Machine, OWN_COST, Pod, World, time};
use crate::DrainPod;
use crate::silent_node::{Answer, Detector, Findings, Probe, Replacer, Returns};
use crate::surge::ending::{Ending, Write};
use crate::surge::patch;
use crate::surge::reading::Reading;
use crate::surge::record::{SurgeCause, SurgeRecord};

const FAULTY_TIME: i64 = 500;
/// Longer than a surge may last on a live node.
const QUIET_TIME: i64 = 700;

/// What Berth reads. It is made anew only when it changes.
#[derive(Default)]
struct View {
    of: (Vec<Machine>, Vec<App>, Vec<Pod>),
    nodes: Vec<NodeInfo>,
    pods: Vec<Value>,
    surged: Vec<DrainPod>,
    snapshot: Option<ClusterSnapshot>,
}

#[derive(Default)]
struct Controller {
    detector: Detector,
    replacer: Replacer,
    returns: Returns,
    timing_out: Vec<Probe>,
    /// The Leases and the time, as last seen.
    leases: (Vec<i64>, i64),
}

struct History {
    world: World,
    rules: Rules,
    view: View,
    controller: Controller,
    has_firewall: bool,
    cut_off_until: i64,
    /// When each node's fault ends.
    mend_at: BTreeMap<usize, i64>,
    counts: BTreeMap<&'static str, usize>,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut dice = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let app = |name, replicas, min_ready, strategy, pod_spec| App {
            name,
            replicas,
            min_ready,
            strategy,
            pod_spec,
            wanted: vec![0],
        };
        let apps = vec![
            app("single", 1, 1, "RollingUpdate", ""),
            app("pair", 2, 1, "RollingUpdate", ""),
            app("quorum", 3, 2, "RollingUpdate", ""),
            app("important", 2, 1, "RollingUpdate", "priority: 100"),
            app("exclusive", 2, 1, "Recreate", ""),
            app(
                "anywhere",
                1,
                1,
                "RollingUpdate",
                "tolerations: [{operator: Exists}]",
            ),
        ];
        Self {
            world: World::new(dice.random_range(4..8), apps, dice),
            rules: Rules {
                set: resources("defaults: {replaceAfterSeconds: 15}", ""),
                ..Rules::default()
            },
            view: View::default(),
            controller: Controller::default(),
            has_firewall: false,
            cut_off_until: 0,
            mend_at: BTreeMap::new(),
            counts: BTreeMap::new(),
        }
    }

    fn play(&mut self) {
        for second in 0..FAULTY_TIME + QUIET_TIME {
            if (20..FAULTY_TIME).contains(&second) && self.world.dice.random_range(0..20) == 0 {
                self.disturb();
            }
            for (node, _) in self
                .mend_at
                .extract_if(.., |_, at| second >= *at || second >= FAULTY_TIME)
            {
                self.world.mend(node);
                self.world.machines[node].is_cordoned = false;
            }
            self.world.turn();
            self.control();
        }
        assert!(
            self.world
                .machines
                .iter()
                .all(|machine| machine.tainted.is_none())
        );
        for pod in &self.world.pods {
            assert!(!pod.is_detached(), "{}", pod.metadata);
            assert_eq!(pod.metadata["annotations"], json!({COST: OWN_COST}));
        }
    }

    fn disturb(&mut self) {
        let World {
            dice,
            machines,
            apps,
            pods,
            second,
            ..
        } = &mut self.world;
        let (node, app) = (
            dice.random_range(0..machines.len()),
            dice.random_range(0..4),
        );
        let length = [20, 40, 90, 400][dice.random_range(0..4)];
        match dice.random_range(0..14) {
            0..6 => {
                let fault = [Fault::CutOff, Fault::Off, Fault::Hung][dice.random_range(0..3)];
                for node in (node..machines.len()).take([1, 1, 2, 4][dice.random_range(0..4)]) {
                    machines[node].fault = fault;
                    self.mend_at.insert(node, *second + length);
                }
            }
            6 | 7 => apps[app].wanted.push(0),
            8 => apps[app].replicas = dice.random_range(0..4),
            9 => {
                machines[node].is_cordoned = true;
                self.mend_at.insert(node, *second + length);
                pods.iter_mut()
                    .filter(|pod| pod.node == Some(node) && !pod.is_detached())
                    .for_each(|pod| pod.is_terminating = true);
            }
            10 => self.has_firewall ^= true,
            11 => self.cut_off_until = *second + length.min(90),
            12 => (self.controller.replacer, self.controller.returns) = Default::default(),
            _ => self.controller = Controller::default(),
        }
    }

    fn refresh(&mut self) {
        let world = &self.world;
        let mut machines = world.machines.clone();
        machines.iter_mut().for_each(|machine| machine.renewed = 0);
        if (&machines, &world.apps, &world.pods)
            != (&self.view.of.0, &self.view.of.1, &self.view.of.2)
        {
            let node = |index| NodeInfo::parse(&world.node_json(index).to_string()).unwrap();
            let pods = Vec::from_iter(world.pods.iter().map(|pod| world.pod_json(pod)));
            let surged = pods.iter().map(|pod| viewed(pod, DrainPod::of));
            self.view = View {
                nodes: (0..machines.len()).map(node).collect(),
                of: (machines, world.apps.clone(), world.pods.clone()),
                surged: surged
                    .filter(|pod| pod.has_surge_cause() && pod.deletion.is_none())
                    .collect(),
                pods,
                snapshot: None,
            };
        }
    }

    fn answers(&self, node: usize) -> bool {
        let is_up = matches!(self.world.machines[node].fault, Fault::None | Fault::Hung);
        is_up && !self.has_firewall && self.world.second >= self.cut_off_until
    }

    fn control(&mut self) {
        self.refresh();
        let (second, is_connected) = (self.world.second, self.world.second >= self.cut_off_until);
        let now = time(second);
        for probe in std::mem::take(&mut self.controller.timing_out) {
            self.controller
                .detector
                .hear(&probe, Answer::No, time(second - 1), now);
        }
        if is_connected {
            self.controller.leases = (
                self.world
                    .machines
                    .iter()
                    .map(|machine| machine.renewed)
                    .collect(),
                second,
            );
        }
        let (renewals, seen) = &self.controller.leases;
        let nodes = Vec::from_iter(
            self.view
                .nodes
                .iter()
                .zip(renewals.iter().map(|at| Some(time(*at)))),
        );
        for probe in self
            .controller
            .detector
            .observe(&nodes, time(second.min(seen + 10)), now)
        {
            if self.answers(probe.node[1..].parse().unwrap()) {
                self.controller.detector.hear(&probe, Answer::Yes, now, now);
            } else {
                self.controller.timing_out.push(probe);
            }
        }
        if !is_connected {
            return self.controller.returns = Returns::default();
        }
        let findings = self.controller.detector.findings(now);
        for (index, machine) in self.world.machines.iter_mut().enumerate() {
            let added = machine.tainted.or(findings.are_firm().then_some(second));
            machine.tainted = added.filter(|_| findings.wants_taint(&format!("n{index}")));
        }
        self.refresh();
        self.replace(&findings);
        self.refresh();
        self.end_surges(&findings);
    }

    fn index_of(&self, uid: &str) -> usize {
        self.world
            .pods
            .iter()
            .position(|pod| pod.metadata["uid"] == uid)
            .unwrap()
    }

    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn silence_of(&self, pod: &Pod) -> i64 {
        pod.node.map_or(0, |node| {
            self.world.second - self.world.machines[node].renewed
        })
    }

    /// Whether its workload has its `min-ready` without it, on nodes that renew their Leases.
    fn can_do_without(&self, index: usize) -> bool {
        let app = self.world.pods[index].app;
        let serves = |pod: &Pod| {
            pod.app == app && pod.is_ready && !pod.is_terminating && self.silence_of(pod) <= 12
        };
        let others = self
            .world
            .pods
            .iter()
            .enumerate()
            .filter(|(other, pod)| *other != index && serves(pod));
        others.count()
            >= self.world.apps[app]
                .min_ready
                .min(self.world.apps[app].replicas)
    }

    fn apply(&mut self, index: usize, patch: &Value) {
        json_patch::merge(&mut self.world.pods[index].metadata, &patch["metadata"]);
    }

    fn replace(&mut self, findings: &Findings) {
        if findings.silent().next().is_none() {
            return;
        }
        let (world, now) = (&self.world, time(self.world.second));
        let made = self.view.snapshot.get_or_insert_with(|| {
            let nodes = (0..world.machines.len()).map(|index| world.node_json(index));
            let owners = (0..world.apps.len()).map(|app| world.deployment_json(app));
            snapshot(
                &Vec::from_iter(nodes.chain(owners).chain(self.view.pods.clone())),
                &self.rules,
            )
        });
        let mut snapshot = made.clone();
        let step = self
            .controller
            .replacer
            .step(&mut snapshot, findings, |_| true, now);
        for id in step.surge.iter().chain(&step.set_unready) {
            let pod = &self.world.pods[self.index_of(&snapshot.pod(*id).uid)];
            assert!(
                self.silence_of(pod) >= 15,
                "acted on a pod whose node renews"
            );
            assert!(self.world.machines[pod.node.unwrap()].tainted.is_some());
        }
        for id in step.set_unready {
            let index = self.index_of(&snapshot.pod(id).uid);
            let machine = &self.world.machines[self.world.pods[index].node.unwrap()];
            assert!(
                self.can_do_without(index),
                "took a needed pod out of traffic"
            );
            assert!(machine.tainted.is_some() && machine.fault != Fault::None);
            self.world.pods[index].is_ready = false;
            self.count("set unready");
        }
        for id in step.surge {
            let index = self.index_of(&snapshot.pod(id).uid);
            let app = self.world.pods[index].app;
            let App { name, pod_spec, .. } = self.world.apps[app];
            assert!(
                !["exclusive", "anywhere"].contains(&name),
                "surged a pod of {name}"
            );
            let has_victim = self.world.pods.iter().any(|pod| {
                pod.app != app
                    && !pod.is_terminating
                    && self.silence_of(pod) < 11
                    && pod.node.is_some_and(|node| {
                        !self.world.machines[node].is_cordoned
                            && self.world.machines[node].tainted.is_none()
                    })
            });
            assert!(
                name != "important" || !has_victim || !self.world.open_nodes(pod_spec).is_empty(),
                "its replacement must preempt"
            );
            let (pod, deployment) = (
                from_value(self.view.pods[index].clone()).unwrap(),
                from_value(self.world.deployment_json(app)).unwrap(),
            );
            self.apply(
                index,
                &patch::detach(
                    &pod,
                    &deployment,
                    SurgeRecord::of(SurgeCause::SilentNode, now),
                )
                .unwrap(),
            );
            self.count("surged");
        }
    }

    fn end_surges(&mut self, findings: &Findings) {
        let now = time(self.world.second);
        self.controller.returns.forget_all_but(&self.view.surged);
        let (mut endings, mut owners) = (HashMap::new(), BTreeSet::new());
        for pod in &self.view.surged {
            let node = self
                .view
                .nodes
                .iter()
                .map(|info| &info.node)
                .find(|node| node.name == pod.node);
            let ending = pod.is_surged().then(|| {
                self.controller
                    .returns
                    .ending(pod, node, 0, Some(findings), now)
            });
            let Pod { app, version, .. } = self.world.pods[self.index_of(&pod.uid)];
            endings.extend(ending.map(|ending| (pod.uid.clone(), ending)));
            if !matches!(ending, Some(Ending::NodeIsDown | Ending::Wait))
                || self.world.apps[app].wanted[version] == 0
            {
                owners.insert((app, version));
            }
        }
        for (app, version) in owners {
            self.refresh();
            let App {
                name,
                min_ready,
                ref wanted,
                ..
            } = self.world.apps[app];
            let (owner, wanted) = (format!("{name}-v{version}"), wanted[version]);
            let pods = self
                .view
                .pods
                .iter()
                .filter(|pod| pod["metadata"]["labels"]["app"] == name);
            let pods = Vec::from_iter(pods.map(|pod| from_value(pod.clone()).unwrap()));
            let live = self
                .view
                .nodes
                .iter()
                .map(|info| &info.node)
                .filter(|node| node.ready && !findings.doubts.contains_key(&node.name));
            let reading = Reading {
                deployment: from_value(self.world.deployment_json(app)).unwrap(),
                pods,
                live_nodes: live.map(|node| (node.name.clone(), node.clone())).collect(),
                min_ready,
                now,
            };
            let replica_set = from_value(
                json!({"metadata": {"uid": owner}, "spec": {"replicas": wanted, "selector": {}}}),
            )
            .unwrap();
            for (pod, write) in reading.writes(&owner, Some(&replica_set), &endings) {
                self.carry_out(
                    self.index_of(pod.metadata.uid.as_ref().unwrap()),
                    write,
                    wanted,
                );
            }
        }
    }

    fn carry_out(&mut self, index: usize, write: Write, wanted: usize) {
        let pod = self.world.pods[index].clone();
        let is_on_a_silent_node = self.silence_of(&pod) > 12;
        match write {
            Write::MarkSpare(patch) | Write::UnmarkSpare(patch) => self.apply(index, &patch),
            Write::GiveBack(patch) => {
                let is_stranded = |other: &&Pod| {
                    (other.app, other.version) == (pod.app, pod.version)
                        && !other.is_terminating
                        && self.silence_of(other) > 12
                };
                assert!(
                    !is_on_a_silent_node
                        && self
                            .world
                            .pods
                            .iter()
                            .filter(is_stranded)
                            .all(Pod::is_detached),
                    "the ReplicaSet would drop a pod of a silent node"
                );
                self.apply(index, &patch);
                self.count("given back");
            }
            Write::Evict | Write::Discard => {
                assert!(
                    !is_on_a_silent_node || wanted == 0,
                    "removed a pod from a silent node"
                );
                assert!(
                    is_on_a_silent_node
                        || self.world.machines[pod.node.unwrap()].tainted.is_some()
                        || !pod.is_ready
                        || self.can_do_without(index),
                    "removed a needed pod"
                );
                self.world.pods[index].is_terminating = true;
                self.count(if write == Write::Evict {
                    "evicted"
                } else {
                    "discarded"
                });
            }
        }
    }
}

#[test]
fn no_history_does_harm_or_leaves_anything_behind() {
    let count = option_env!("HISTORIES").map_or(16, |count| count.parse().unwrap());
    let mut seen = BTreeSet::new();
    for seed in 0..count {
        let mut history = History::new(seed);
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| history.play()));
        assert!(
            played.is_ok(),
            "seed {seed}, at second {}",
            history.world.second
        );
        seen.extend(history.counts.into_keys());
    }
    assert_eq!(
        Vec::from_iter(seen),
        [
            "discarded",
            "evicted",
            "given back",
            "set unready",
            "surged"
        ]
    );
}
